//! The variables that `template.yaml` gives a function, and what is built from them.

use std::{collections::BTreeMap, env, sync::Arc, time::Duration};

use aws_config::{BehaviorVersion, SdkConfig, timeout::TimeoutConfig};
use serde::Deserialize;
use slotkeeper_aws::{
    functions::Function, metrics::Metrics, queue::Queue, secrets::StoredSecret, table::Table,
};
use slotkeeper_domain::{
    failure::{Failure, Reason},
    settings::{Layer, Loaded, Settings},
};

use crate::app::{App, KeySource, Services, SystemClock};

/// The stack's parameter for every setting that has none of its own.
pub const OTHER_SETTINGS: &str = "OtherSettings";
/// The SDK sets no limit of its own, so a request that hangs would use up the invocation.
const AWS_ATTEMPT_TIMEOUT: Duration = Duration::from_secs(5);

/// A function's variables. An empty one counts as unset, which is how an optional parameter comes.
#[derive(Deserialize)]
pub struct Environment(BTreeMap<String, String>);

/// The AWS SDK's configuration, with a time limit on each request.
pub async fn aws() -> SdkConfig {
    let timeouts = TimeoutConfig::builder()
        .operation_attempt_timeout(AWS_ATTEMPT_TIMEOUT)
        .build();
    aws_config::defaults(BehaviorVersion::latest())
        .timeout_config(timeouts)
        .load()
        .await
}

impl Environment {
    /// The variables of this process.
    pub fn of_process() -> Self {
        Self(env::vars().collect())
    }

    /// The stack that these variables describe. Makes no request.
    pub fn app(&self, aws: &SdkConfig) -> Result<App, Failure> {
        let settings = self.settings()?.settings;
        let namespace = self.required("SLOTKEEPER_METRICS")?;
        let services = Services {
            table: self.table(aws, &settings)?,
            queue: Queue::new(aws, self.required("SLOTKEEPER_QUEUE_URL")?),
            metrics: Metrics::new(
                namespace,
                settings.network.name,
                Arc::new(|line| println!("{line}")),
            ),
            rpc_url: self.rpc_url_secret(aws),
            keys: match (self.key_secret(aws), self.optional("SLOTKEEPER_HANDLER")) {
                (Some(secret), _) => KeySource::Secret(secret),
                (None, Some(handler)) => KeySource::HeldBy(Function::new(aws, handler)),
                (None, None) => KeySource::Settings,
            },
        };
        Ok(App::new(settings, services, Arc::new(SystemClock)))
    }

    /// The settings. A parameter of the stack overrides the same name in `OtherSettings`.
    pub fn settings(&self) -> Result<Loaded, Failure> {
        let parameters = Layer {
            name: "the stack's parameters".to_owned(),
            values: self.0.clone(),
            strict: false,
        };
        Settings::load(&[self.other_settings()?, parameters]).map_err(unusable)
    }

    /// The `NAME=value` pairs of the `OtherSettings` parameter.
    pub fn other_settings(&self) -> Result<Layer, Failure> {
        Layer::from_pairs(
            OTHER_SETTINGS,
            &self.optional("SLOTKEEPER_SETTINGS").unwrap_or_default(),
        )
        .map_err(unusable)
    }

    /// The stack's table.
    pub fn table(&self, aws: &SdkConfig, settings: &Settings) -> Result<Table, Failure> {
        Ok(Table::new(
            aws,
            self.required("SLOTKEEPER_TABLE")?,
            settings.scope(),
            Arc::new(SystemClock),
        ))
    }

    /// The secret that holds the keys, if this function may read it.
    pub fn key_secret(&self, aws: &SdkConfig) -> Option<StoredSecret> {
        self.secret(aws, "SLOTKEEPER_KEY_SECRET")
    }

    /// The secret that holds the RPC URL, if the stack has one.
    pub fn rpc_url_secret(&self, aws: &SdkConfig) -> Option<StoredSecret> {
        self.secret(aws, "SLOTKEEPER_RPC_SECRET")
    }

    fn secret(&self, aws: &SdkConfig, name: &str) -> Option<StoredSecret> {
        self.optional(name)
            .map(|id| StoredSecret::new(aws, id, Arc::new(SystemClock)))
    }

    fn optional(&self, name: &str) -> Option<String> {
        self.0.get(name).filter(|value| !value.is_empty()).cloned()
    }

    fn required(&self, name: &str) -> Result<String, Failure> {
        self.optional(name)
            .ok_or_else(|| unusable(format!("the variable {name} is not set")))
    }
}

/// The failure for a setting or a variable that cannot be used.
pub fn unusable(why: impl ToString) -> Failure {
    Failure::new(Reason::Settings, why)
}
