//! The FIFO queue that carries jobs, with one message group for each provider.

use aws_config::SdkConfig;
use aws_sdk_sqs::{Client, types::SendMessageBatchRequestEntry};
use slotkeeper_domain::{failure::Failure, ids::RunId, job::Job};

use crate::sdk_failure;

/// The job queue.
#[derive(Clone)]
pub struct Queue {
    client: Client,
    url: String,
}

impl Queue {
    /// The most messages that one request sends.
    pub const BATCH: usize = 10;

    /// The queue at `url`.
    pub fn new(aws: &SdkConfig, url: String) -> Self {
        Self {
            client: Client::new(aws),
            url,
        }
    }

    /// Sends up to [`Self::BATCH`] jobs, and says of each whether it was accepted, since a batch can fail in part.
    ///
    /// The run's id is the deduplication id. That is how the handler learns it, and SQS drops a copy for five minutes.
    pub async fn send(&self, jobs: &[(RunId, &Job)]) -> Result<Vec<bool>, Failure> {
        let entry = |(position, (run, job)): (usize, &(RunId, &Job))| {
            SendMessageBatchRequestEntry::builder()
                .id(position.to_string())
                .message_body(serde_json::to_string(job).expect("a job is plain data"))
                .message_group_id(format!("{:#x}", job.sp_address))
                .message_deduplication_id(run.to_string())
                .build()
                .expect("an entry has its id and body")
        };
        let entries = jobs.iter().enumerate().map(entry).collect();
        let request = self
            .client
            .send_message_batch()
            .queue_url(&self.url)
            .set_entries(Some(entries));
        let sent = request
            .send()
            .await
            .map_err(|error| sdk_failure("send to the queue", error))?
            .successful;
        Ok((0..jobs.len())
            .map(|position| sent.iter().any(|entry| entry.id == position.to_string()))
            .collect())
    }

    /// Makes a message that is in flight visible again, so that it does not hold up its group for a whole timeout.
    pub async fn give_back(&self, receipt: &str) -> Result<(), Failure> {
        let request = self
            .client
            .change_message_visibility()
            .queue_url(&self.url)
            .receipt_handle(receipt);
        request
            .visibility_timeout(0)
            .send()
            .await
            .map(drop)
            .map_err(|it| sdk_failure("give a message back", it))
    }
}
