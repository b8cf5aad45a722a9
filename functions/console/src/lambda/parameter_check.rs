//! The stack's custom resource, which fails a deploy whose parameters would fail its first run.
//!
//! CloudFormation waits until it gets a response, so one is sent whatever the check finds.

use std::time::Duration;

use aws_config::SdkConfig;
use backon::{ExponentialBuilder, Retryable};
use serde::Deserialize;
use serde_json::{Value, json};
use slotkeeper_domain::{
    failure::Failure,
    fleet::controls::Controls,
    settings::{Settings, TABLE},
    text,
};
use slotkeeper_runtime::lambda::environment::{Environment, OTHER_SETTINGS, unusable};
use url::Url;

/// A whole response may have 4,096 bytes, and JSON may double what it escapes.
const MAX_REASON_BYTES: usize = 1_500;
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(10);
/// 15 seconds in all, since a permission that this deploy has granted may not be in effect yet.
const RETRIES: ExponentialBuilder = ExponentialBuilder::new().with_max_times(4);

/// What CloudFormation sends when the resource is created, changed or deleted.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ResourceEvent {
    request_type: String,
    #[serde(rename = "ResponseURL")]
    response_url: Url,
    stack_id: String,
    request_id: String,
    logical_resource_id: String,
    physical_resource_id: Option<String>,
    /// Untyped, so that properties of any shape get a response.
    #[serde(default)]
    resource_properties: Value,
}

impl ResourceEvent {
    /// Sends CloudFormation the result of the check. An error means that it was not delivered.
    pub async fn serve(&self, aws: &SdkConfig) -> Result<(), Failure> {
        let checked = match self.request_type.as_str() {
            "Delete" => Ok(()),
            _ => check(&self.resource_properties["Variables"], aws).await,
        };
        let response = self.response(&checked);
        let send = async || self.send(&response).await;
        send.retry(RETRIES).await.map_err(|error| {
            // The URL holds a signature, which must stay out of the logs.
            let cause = text::root_cause(&error.without_url());
            unusable(format!("could not answer CloudFormation: {cause}"))
        })
    }

    fn response(&self, checked: &Result<(), Failure>) -> Value {
        let status = if checked.is_ok() { "SUCCESS" } else { "FAILED" };
        let reason = match checked {
            Ok(()) => "",
            Err(failure) => &failure.message,
        };
        let reason = &reason[..reason.floor_char_boundary(MAX_REASON_BYTES)];
        // CloudFormation would take another id to mean that the resource was replaced.
        let physical_id = self
            .physical_resource_id
            .as_ref()
            .unwrap_or(&self.logical_resource_id);
        json!({
            "Status": status,
            "Reason": reason.replace(char::is_control, " "),
            "PhysicalResourceId": physical_id,
            "StackId": self.stack_id,
            "RequestId": self.request_id,
            "LogicalResourceId": self.logical_resource_id,
        })
    }

    async fn send(&self, response: &Value) -> reqwest::Result<()> {
        let http = reqwest::Client::builder()
            .timeout(RESPONSE_TIMEOUT)
            .build()?;
        // The URL is signed for a request with no content type.
        let request = http
            .put(self.response_url.clone())
            .body(response.to_string());
        request.send().await?.error_for_status()?;
        Ok(())
    }
}

/// Checks that the settings load, and that the table and the secrets can be reached.
///
/// It uses the event's variables and not this function's own, which differ during a rollback.
async fn check(variables: &Value, aws: &SdkConfig) -> Result<(), Failure> {
    let environment = Environment::deserialize(variables).map_err(unusable)?;
    let settings = load_settings(&environment)?;
    let table = environment.table(aws, &settings)?;
    let key = environment.key_secret(aws);
    let rpc_url = environment.rpc_url_secret(aws);
    let reach_all = async || {
        table.single::<Controls>().await?;
        if let Some(secret) = &key {
            secret.check_exists().await?;
        }
        if let Some(secret) = &rpc_url {
            secret.values().await?;
        }
        Ok(())
    };
    reach_all.retry(RETRIES).await
}

/// Also refuses a setting that has no effect. In an env file that is harmless, but here someone
/// has typed it on purpose.
fn load_settings(environment: &Environment) -> Result<Settings, Failure> {
    for name in environment.other_settings()?.values.keys() {
        if let Some(parameter) = own_parameter(name) {
            let why = format!("{name} in {OTHER_SETTINGS} belongs in the parameter {parameter}");
            return Err(unusable(why));
        }
    }
    let loaded = environment.settings()?;
    for ignored in &loaded.report.ignored {
        if ignored.source.layer == OTHER_SETTINGS {
            let why = format!("{} has no effect: {}", ignored.source, ignored.reason);
            return Err(unusable(why));
        }
    }
    Ok(loaded.settings)
}

/// The stack's parameter for the setting `name`, which may have a network's prefix.
fn own_parameter(name: &str) -> Option<&'static str> {
    TABLE
        .iter()
        .filter(|setting| name.ends_with(setting.name))
        .find_map(|setting| setting.parameter)
}
