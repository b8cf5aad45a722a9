//! A message from the queue, in the form in which Lambda hands it to the handler.

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use serde_json::{Value, json};
use slotkeeper_domain::ids::RunId;
use slotkeeper_runtime::App;

use crate::invocation;

/// A message that has been received, and not yet deleted.
#[derive(Clone, Debug)]
pub struct Message(pub SqsMessage);

impl Message {
    pub(crate) fn from_sdk(received: aws_sdk_sqs::types::Message) -> Self {
        let mut message = SqsMessage::default();
        message.message_id = received.message_id;
        message.receipt_handle = received.receipt_handle;
        message.body = received.body;
        for (name, value) in received.attributes.unwrap_or_default() {
            message.attributes.insert(name.to_string(), value);
        }
        Self(message)
    }

    /// The message as the handler's event.
    pub fn payload(&self) -> Value {
        let mut event = SqsEvent::default();
        event.records.push(self.0.clone());
        json!(event)
    }

    /// The id of the run that it asks for.
    pub fn run(&self) -> Option<RunId> {
        let id = self.0.attributes.get("MessageDeduplicationId")?;
        id.parse().ok()
    }

    /// Invokes the handler with it, and says whether the message may be deleted.
    pub async fn hand_to(&self, app: &App) -> bool {
        let event = invocation::event(app, self.payload());
        let Ok(response) = slotkeeper_handler::handle(app, event).await else {
            return false;
        };
        let response = serde_json::from_value::<SqsBatchResponse>(response);
        response.is_ok_and(|response| response.batch_item_failures.is_empty())
    }
}
