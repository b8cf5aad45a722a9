//! A stack on AWS, which is reached only by invoking its console function.

use anyhow::{Context, Result, anyhow};
use aws_config::{BehaviorVersion, retry::RetryConfig};
use serde::de::DeserializeOwned;
use slotkeeper_aws::functions::Function;
use slotkeeper_console::Command;

use super::error;

const ADVICE: &str = "Check the name that --stack gives, and your AWS region and credentials.";

pub struct Deployed {
    console: Function,
}

impl Deployed {
    pub async fn connect(stack_name: &str) -> Self {
        // A retry would be a new request, and would queue its runs a second time.
        let aws = aws_config::defaults(BehaviorVersion::latest())
            .retry_config(RetryConfig::disabled())
            .load()
            .await;
        let console = Function::new(&aws, format!("{stack_name}-console"));
        Self { console }
    }

    pub async fn ask<T: DeserializeOwned>(&self, command: Command) -> Result<T> {
        let invoked = self.console.invoke(&command).await;
        let response = invoked.map_err(|failure| anyhow!("{failure}\n{ADVICE}"))?;
        let answer = response.map_err(error::from_function)?;
        serde_json::from_value(answer).context("the stack runs another version of slotkeeper")
    }
}
