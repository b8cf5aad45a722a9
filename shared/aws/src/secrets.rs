//! Values from Secrets Manager, cached briefly so that a rotation needs no deploy.

use std::{sync::Arc, time::Duration};

use aws_config::SdkConfig;
use aws_sdk_secretsmanager::Client;
use serde_json::{Map, Value};
use slotkeeper_domain::{
    failure::{Failure, Reason},
    settings::Secret,
    time::{Clock, MINUTE, Timestamp},
};
use tokio::sync::Mutex;

use crate::error::sdk_failure;

/// The longest that a rotated secret goes unnoticed.
const CACHED_FOR: Duration = MINUTE;

/// A secret in Secrets Manager, which is read when it is first needed.
pub struct StoredSecret {
    client: Client,
    id: String,
    clock: Arc<dyn Clock>,
    cached: Mutex<Option<Cached>>,
}

struct Cached {
    text: Secret<String>,
    read_at: Timestamp,
}

impl StoredSecret {
    /// The secret with this name or ARN.
    pub fn new(aws: &SdkConfig, id: String, clock: Arc<dyn Clock>) -> Self {
        Self {
            client: Client::new(aws),
            id,
            clock,
            cached: Mutex::default(),
        }
    }

    /// Its values: the text itself or, as the AWS console stores key/value pairs, those of a JSON
    /// object.
    pub async fn values(&self) -> Result<Vec<Secret<String>>, Failure> {
        let text = self.text().await?;
        let pairs = serde_json::from_str::<Map<String, Value>>(text.expose());
        let written: Vec<&str> = match &pairs {
            Ok(pairs) => pairs.values().filter_map(Value::as_str).collect(),
            Err(_) => vec![text.expose()],
        };
        let mut values = Vec::new();
        for value in written {
            let value = value.trim();
            if !value.is_empty() {
                values.push(Secret::new(value.to_owned()));
            }
        }
        Ok(values)
    }

    /// Checks that it exists and is not being deleted, which takes no permission to read it.
    pub async fn check_exists(&self) -> Result<(), Failure> {
        let id = &self.id;
        let sent = self.client.describe_secret().secret_id(id).send().await;
        let output = sent.map_err(|error| sdk_failure(&format!("find the secret {id}"), error))?;
        if output.deleted_date.is_some() {
            let message = format!("the secret {id} is being deleted");
            return Err(Failure::new(Reason::Settings, message));
        }
        Ok(())
    }

    /// The lock is held during the request, so callers that come together share one.
    async fn text(&self) -> Result<Secret<String>, Failure> {
        let mut cache = self.cached.lock().await;
        let now = self.clock.now();
        if let Some(cached) = cache.as_ref()
            && now < cached.read_at + CACHED_FOR
        {
            return Ok(cached.text.clone());
        }
        let text = self.fetch().await?;
        *cache = Some(Cached {
            text: text.clone(),
            read_at: now,
        });
        Ok(text)
    }

    async fn fetch(&self) -> Result<Secret<String>, Failure> {
        let id = &self.id;
        let sent = self.client.get_secret_value().secret_id(id).send().await;
        let output = sent.map_err(|error| sdk_failure(&format!("read the secret {id}"), error))?;
        let Some(text) = output.secret_string else {
            let message = format!("the secret {id} is binary, and must be text");
            return Err(Failure::new(Reason::Settings, message));
        };
        Ok(Secret::new(text))
    }
}
