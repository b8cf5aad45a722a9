//! Invoking one of the stack's Lambda functions and waiting for its answer.
//!
//! A failure to reach the function is kept apart from an error that the function itself returned.

use aws_config::SdkConfig;
use aws_sdk_lambda::{Client, primitives::Blob};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use slotkeeper_domain::failure::{Failure, Reason};

use crate::error::sdk_failure;

/// A deployed Lambda function that can be invoked.
pub struct Function {
    client: Client,
    name: String,
}

/// What a function has failed with, as Lambda reports it.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct FunctionError {
    /// The kind of error.
    pub error_type: String,
    /// What went wrong.
    pub error_message: String,
}

impl Function {
    /// The function with this name or ARN.
    pub fn new(aws: &SdkConfig, name: String) -> Self {
        Self {
            client: Client::new(aws),
            name,
        }
    }

    /// Invokes it. Lambda reports a function's own error under HTTP 200, and that is the inner one.
    pub async fn invoke(
        &self,
        event: &impl Serialize,
    ) -> Result<Result<Value, FunctionError>, Failure> {
        let event = serde_json::to_vec(event).expect("an event is plain data");
        let request = self.client.invoke().function_name(&self.name);
        let sent = request.payload(Blob::new(event)).send().await;
        let output = sent.map_err(|error| sdk_failure(&format!("invoke {}", self.name), error))?;

        let payload = output.payload.map(Blob::into_inner).unwrap_or_default();
        let answer = match output.function_error {
            Some(_) => serde_json::from_slice(&payload).map(Err),
            None => serde_json::from_slice(&payload).map(Ok),
        };
        answer.map_err(|error| {
            let message = format!("{} gave no JSON: {error}", self.name);
            Failure::new(Reason::Aws, message)
        })
    }
}
