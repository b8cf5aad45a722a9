//! The FIFO queue that carries jobs from the scheduler to the handler.
//!
//! Each provider is one message group, so its jobs are delivered in order and one at a time, and a
//! slow provider holds up no other.

use aws_config::SdkConfig;
use aws_sdk_sqs::{Client, types::SendMessageBatchRequestEntry};
use slotkeeper_domain::{failure::Failure, ids::RunId, job::Job};

use crate::error::sdk_failure;

/// The sending side of the job queue. Lambda does the receiving.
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

    /// Sends up to [`Self::BATCH`] jobs, and says of each whether it was accepted, since a batch
    /// can fail in part.
    ///
    /// The run's id is the deduplication id. That is how the handler learns it, and SQS drops a
    /// copy for five minutes.
    pub async fn send(&self, jobs: &[(RunId, &Job)]) -> Result<Vec<bool>, Failure> {
        let mut entries = Vec::new();
        for (position, &(run, job)) in jobs.iter().enumerate() {
            entries.push(batch_entry(position, run, job));
        }
        let request = self.client.send_message_batch().queue_url(&self.url);
        let sent = request.set_entries(Some(entries)).send().await;
        let output = sent.map_err(|error| sdk_failure("send to the queue", error))?;

        let is_accepted = |position: usize| {
            let id = position.to_string();
            output.successful.iter().any(|entry| entry.id == id)
        };
        Ok((0..jobs.len()).map(is_accepted).collect())
    }

    /// Makes a message that is in flight visible again, so that it does not hold up its group for a
    /// whole timeout.
    pub async fn make_visible(&self, receipt: &str) -> Result<(), Failure> {
        let request = self
            .client
            .change_message_visibility()
            .queue_url(&self.url)
            .receipt_handle(receipt)
            .visibility_timeout(0);
        let sent = request.send().await;
        sent.map_err(|error| sdk_failure("give a message back", error))?;
        Ok(())
    }
}

/// The entry's id is its position, by which the answer says whether it was accepted.
fn batch_entry(position: usize, run: RunId, job: &Job) -> SendMessageBatchRequestEntry {
    let body = serde_json::to_string(job).expect("a job is plain data");
    SendMessageBatchRequestEntry::builder()
        .id(position.to_string())
        .message_body(body)
        .message_group_id(format!("{:#x}", job.sp_address))
        .message_deduplication_id(run.to_string())
        .build()
        .expect("an entry has its id and body")
}
