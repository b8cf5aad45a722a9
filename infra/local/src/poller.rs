//! What Lambda's event source does: hands each message to the handler, and deletes it unless that reports a failure.

use std::{panic::AssertUnwindSafe, sync::Arc};

use anyhow::Result;
use aws_config::SdkConfig;
use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use aws_sdk_sqs::{Client, types::MessageSystemAttributeName};
use futures::FutureExt;
use serde_json::{Value, json};
use slotkeeper_domain::ids::RunId;
use slotkeeper_handler as handler;
use slotkeeper_runtime::App;
use tokio::task::JoinSet;

/// How many providers are worked on at once.
const CONCURRENCY: usize = 20;

/// A reader of one queue.
#[derive(Clone)]
pub struct Poller {
    client: Client,
    url: String,
}

/// One message in flight.
#[derive(Clone, Debug)]
pub struct Message(pub SqsMessage);

impl Message {
    /// The message as the handler's event.
    pub fn payload(&self) -> Value {
        let mut event = SqsEvent::default();
        event.records.push(self.0.clone());
        json!(event)
    }

    /// The id of the run that it asks for.
    pub fn run(&self) -> Option<RunId> {
        self.0
            .attributes
            .get("MessageDeduplicationId")?
            .parse()
            .ok()
    }

    /// Invokes the handler with it, and says whether the message may be deleted.
    pub async fn hand_to(&self, app: &App) -> bool {
        let response = handler::handle(app, crate::event(app, self.payload())).await;
        let response = response
            .ok()
            .and_then(|response| serde_json::from_value::<SqsBatchResponse>(response).ok());
        response.is_some_and(|response| response.batch_item_failures.is_empty())
    }
}

impl Poller {
    pub(crate) fn new(aws: &SdkConfig, url: String) -> Self {
        Self {
            client: Client::new(aws),
            url,
        }
    }

    /// The next message of a group that has none in flight. It waits up to `wait_seconds` for one.
    pub async fn receive(&self, wait_seconds: i32) -> Result<Option<Message>> {
        let request = self
            .client
            .receive_message()
            .queue_url(&self.url)
            .wait_time_seconds(wait_seconds);
        let received = request
            .message_system_attribute_names(MessageSystemAttributeName::All)
            .send()
            .await?;
        Ok(received.messages.unwrap_or_default().pop().map(|received| {
            let mut message = SqsMessage::default();
            let attributes = received.attributes.into_iter().flatten();
            message.attributes = attributes
                .map(|(name, value)| (name.to_string(), value))
                .collect();
            (message.message_id, message.receipt_handle) =
                (received.message_id, received.receipt_handle);
            message.body = received.body;
            Message(message)
        }))
    }

    /// Deletes a message, which lets its group's next one through.
    pub async fn delete(&self, Message(message): &Message) -> Result<()> {
        let request = self.client.delete_message().queue_url(&self.url);
        Ok(request
            .set_receipt_handle(message.receipt_handle.clone())
            .send()
            .await
            .map(drop)?)
    }

    /// Sends a message as it is, as anyone who may write to the queue could.
    pub async fn send(&self, group: &str, body: &str) -> Result<()> {
        let request = self
            .client
            .send_message()
            .queue_url(&self.url)
            .message_group_id(group)
            .message_body(body);
        Ok(request
            .message_deduplication_id(uuid::Uuid::new_v4().to_string())
            .send()
            .await
            .map(drop)?)
    }

    /// Runs the handler until no message is available and none is in flight, calling `done` after each invocation.
    pub async fn drain(&self, app: &Arc<App>, done: impl AsyncFnMut(&Message)) -> Result<()> {
        self.work(app, 0, done).await
    }

    /// Runs the handler for ever.
    pub async fn serve(&self, app: &Arc<App>, done: impl AsyncFnMut(&Message)) -> Result<()> {
        self.work(app, 1, done).await
    }

    async fn work(
        &self,
        app: &Arc<App>,
        wait_seconds: i32,
        mut done: impl AsyncFnMut(&Message),
    ) -> Result<()> {
        let mut running = JoinSet::new();
        loop {
            if running.len() < CONCURRENCY
                && let Some(delivery) = self.receive(wait_seconds).await?
            {
                let (poller, app) = (self.clone(), app.clone());
                running.spawn(async move {
                    // A panic is a crash of one invocation, whose message comes back when its visibility ends.
                    if AssertUnwindSafe(delivery.hand_to(&app))
                        .catch_unwind()
                        .await
                        .unwrap_or_default()
                    {
                        poller.delete(&delivery).await?;
                    }
                    anyhow::Ok(delivery)
                });
            } else if wait_seconds == 0 || running.len() == CONCURRENCY {
                let Some(finished) = running.join_next().await else {
                    return Ok(());
                };
                done(&finished??).await;
            }
            while let Some(finished) = running.try_join_next() {
                done(&finished??).await;
            }
        }
    }
}
