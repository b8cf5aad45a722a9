//! What Lambda's event source does: hands each message to the handler, and deletes it unless the
//! handler reports a failure.

use std::{panic::AssertUnwindSafe, sync::Arc};

use anyhow::Result;
use aws_config::SdkConfig;
use aws_sdk_sqs::{Client, types::MessageSystemAttributeName};
use futures::FutureExt;
use slotkeeper_runtime::App;
use tokio::task::JoinSet;

use crate::message::Message;

/// How many providers are worked on at once.
const CONCURRENCY: usize = 20;

/// A reader of one queue.
#[derive(Clone)]
pub struct Poller {
    client: Client,
    url: String,
}

/// What to do when the queue has no message to give.
#[derive(Clone, Copy, PartialEq, Eq)]
enum WhenEmpty {
    Stop,
    Wait,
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
        let output = self
            .client
            .receive_message()
            .queue_url(&self.url)
            .wait_time_seconds(wait_seconds)
            .message_system_attribute_names(MessageSystemAttributeName::All)
            .send()
            .await?;
        let received = output.messages.unwrap_or_default().pop();
        Ok(received.map(Message::from_sdk))
    }

    /// Deletes a message, which lets its group's next one through.
    pub async fn delete(&self, Message(message): &Message) -> Result<()> {
        self.client
            .delete_message()
            .queue_url(&self.url)
            .set_receipt_handle(message.receipt_handle.clone())
            .send()
            .await?;
        Ok(())
    }

    /// Sends a message as it is, as anyone who may write to the queue could.
    pub async fn send(&self, group: &str, body: &str) -> Result<()> {
        self.client
            .send_message()
            .queue_url(&self.url)
            .message_group_id(group)
            .message_body(body)
            .message_deduplication_id(uuid::Uuid::new_v4().to_string())
            .send()
            .await?;
        Ok(())
    }

    /// Runs the handler until no message is available and no invocation is running. `done` is
    /// called after each invocation.
    pub async fn drain(&self, app: &Arc<App>, done: impl AsyncFnMut(&Message)) -> Result<()> {
        self.poll(app, WhenEmpty::Stop, done).await
    }

    /// Runs the handler for ever. `done` is called after each invocation.
    pub async fn serve(&self, app: &Arc<App>, done: impl AsyncFnMut(&Message)) -> Result<()> {
        self.poll(app, WhenEmpty::Wait, done).await
    }

    async fn poll(
        &self,
        app: &Arc<App>,
        when_empty: WhenEmpty,
        mut done: impl AsyncFnMut(&Message),
    ) -> Result<()> {
        let wait_seconds = match when_empty {
            WhenEmpty::Stop => 0,
            WhenEmpty::Wait => 1,
        };
        let mut running = JoinSet::new();
        loop {
            let has_room = running.len() < CONCURRENCY;
            if has_room && let Some(message) = self.receive(wait_seconds).await? {
                running.spawn(self.clone().deliver(app.clone(), message));
            } else if !has_room || when_empty == WhenEmpty::Stop {
                // An invocation that ends makes room, and lets its group's next message through.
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

    async fn deliver(self, app: Arc<App>, message: Message) -> Result<Message> {
        // A panic ends only this invocation, whose message comes back when its visibility ends.
        let handled = AssertUnwindSafe(message.hand_to(&app)).catch_unwind().await;
        if handled.unwrap_or(false) {
            self.delete(&message).await?;
        }
        Ok(message)
    }
}
