//! Values from Secrets Manager, cached briefly so that a rotation needs no deploy.

use std::{sync::Arc, time::Duration};

use aws_config::SdkConfig;
use aws_sdk_secretsmanager::Client;
use slotkeeper_domain::{
    failure::{Failure, Reason},
    settings::Secret,
    time::{Clock, MINUTE, Timestamp},
};
use tokio::sync::Mutex;

use crate::sdk_failure;

const CACHED_FOR: Duration = MINUTE;

/// One secret.
pub struct StoredSecret {
    client: Client,
    id: String,
    clock: Arc<dyn Clock>,
    cached: Mutex<Option<(Timestamp, Secret<String>)>>,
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

    /// Its values: the text itself or, as the AWS console stores key/value pairs, those of a JSON object.
    pub async fn values(&self) -> Result<Vec<Secret<String>>, Failure> {
        let text = self.text().await?;
        let values = match serde_json::from_str::<serde_json::Map<_, _>>(text.expose()) {
            Ok(pairs) => pairs
                .values()
                .filter_map(|value| value.as_str())
                .map(str::to_owned)
                .collect(),
            Err(_) => vec![text.expose().clone()],
        };
        Ok(values
            .iter()
            .map(|it| it.trim())
            .filter(|it| !it.is_empty())
            .map(|it| Secret::new(it.to_owned()))
            .collect())
    }

    /// Checks that it exists and is not being deleted, which takes no permission to read it.
    pub async fn check_exists(&self) -> Result<(), Failure> {
        let output = self
            .client
            .describe_secret()
            .secret_id(&self.id)
            .send()
            .await;
        match output
            .map_err(|error| sdk_failure(&format!("find the secret {}", self.id), error))?
            .deleted_date
        {
            Some(_) => Err(Failure::new(
                Reason::Settings,
                format!("the secret {} is being deleted", self.id),
            )),
            None => Ok(()),
        }
    }

    async fn text(&self) -> Result<Secret<String>, Failure> {
        let (mut cached, now) = (self.cached.lock().await, self.clock.now());
        if let Some((_, text)) = cached
            .as_ref()
            .filter(|(read_at, _)| now < *read_at + CACHED_FOR)
        {
            return Ok(text.clone());
        }
        let output = self
            .client
            .get_secret_value()
            .secret_id(&self.id)
            .send()
            .await;
        let output =
            output.map_err(|error| sdk_failure(&format!("read the secret {}", self.id), error))?;
        let binary = || {
            Failure::new(
                Reason::Settings,
                format!("the secret {} is binary, and must be text", self.id),
            )
        };
        let text = Secret::new(output.secret_string.ok_or_else(binary)?);
        *cached = Some((now, text.clone()));
        Ok(text)
    }
}
