//! The stack's custom resource, which fails a deploy on parameters that would otherwise fail its first run.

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
/// For 15 seconds in all, since a permission that this deploy has granted may not be in effect yet.
const RETRIES: ExponentialBuilder = ExponentialBuilder::new().with_max_times(4);

/// What CloudFormation sends when the resource is created, changed or deleted.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Request {
    request_type: String,
    #[serde(rename = "ResponseURL")]
    response_url: Url,
    stack_id: String,
    request_id: String,
    logical_resource_id: String,
    physical_resource_id: Option<String>,
    /// Untyped, so that properties of any shape get an answer.
    #[serde(default)]
    resource_properties: Value,
}

impl Request {
    /// Sends CloudFormation the verdict. An error means that it could not be delivered.
    pub async fn serve(&self, aws: &SdkConfig) -> Result<(), Failure> {
        let verdict = match self.request_type.as_str() {
            "Delete" => Ok(()),
            _ => check(&self.resource_properties["Variables"], aws).await,
        };
        let reason = verdict
            .as_ref()
            .err()
            .map_or("", |failure| &failure.message);
        let response = json!({
            "Status": if verdict.is_ok() { "SUCCESS" } else { "FAILED" },
            "Reason": reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].replace(char::is_control, " "),
            // Another id would count as a replacement.
            "PhysicalResourceId": self.physical_resource_id.as_ref().unwrap_or(&self.logical_resource_id),
            "StackId": self.stack_id,
            "RequestId": self.request_id,
            "LogicalResourceId": self.logical_resource_id,
        });
        // The URL is signed for a request with no content type.
        let send = async || {
            let http = reqwest::Client::builder()
                .timeout(RESPONSE_TIMEOUT)
                .build()?;
            http.put(self.response_url.clone())
                .body(response.to_string())
                .send()
                .await?
                .error_for_status()
        };
        let sent = send
            .retry(RETRIES)
            .await
            .map_err(reqwest::Error::without_url);
        sent.map(drop).map_err(|error| {
            unusable(format!(
                "could not answer CloudFormation: {}",
                text::root_cause(&error)
            ))
        })
    }
}

/// It goes by the request's variables, which are right for a rollback too, and not by this function's own.
async fn check(variables: &Value, aws: &SdkConfig) -> Result<(), Failure> {
    let environment = Environment::deserialize(variables).map_err(unusable)?;
    let table = environment.table(aws, &effective_settings(&environment)?)?;
    let (key, rpc_url) = (environment.key_secret(aws), environment.rpc_url_secret(aws));
    let reach = async || {
        table.single::<Controls>().await?;
        if let Some(secret) = &key {
            secret.check_exists().await?;
        }
        if let Some(secret) = &rpc_url {
            secret.values().await?;
        }
        Ok(())
    };
    reach.retry(RETRIES).await
}

/// Also refuses a pair that has no effect. In a file that is harmless, but here someone has typed it on purpose.
fn effective_settings(environment: &Environment) -> Result<Settings, Failure> {
    for name in environment.other_settings()?.values.keys() {
        if let Some(parameter) = TABLE
            .iter()
            .find_map(|it| it.parameter.filter(|_| name.ends_with(it.name)))
        {
            return Err(unusable(format!(
                "{name} in {OTHER_SETTINGS} belongs in the parameter {parameter}"
            )));
        }
    }
    let loaded = environment.settings()?;
    match loaded
        .report
        .ignored
        .iter()
        .find(|ignored| ignored.source.layer == OTHER_SETTINGS)
    {
        Some(ignored) => Err(unusable(format!(
            "{} has no effect: {}",
            ignored.source, ignored.reason
        ))),
        None => Ok(loaded.settings),
    }
}
