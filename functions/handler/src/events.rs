//! The events that the handler takes: a batch from SQS, a bare job, or an inquiry about its key.
//!
//! A run's id comes from the message or the invocation, so a redelivery is the same run and gives
//! the same record. A message is kept for another delivery only if its run could not be recorded.

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use lambda_runtime::{Diagnostic, LambdaEvent};
use serde::Deserialize;
use serde_json::Value;
use slotkeeper_domain::{ids::RunId, job::Job, time::Timestamp};
use slotkeeper_runtime::{
    App, KeyInquiry,
    lambda::{self, Response},
};
use tracing::error;

use crate::lifecycle::{self, Delivery};

const EXAMPLE_JOB: &str = r#"{"jobType":"data_set_creation","spAddress":"0x…"}"#;

/// Takes an SQS event and reports the messages to keep, or takes a bare job and returns the record
/// of its run.
pub async fn handle(app: &App, event: LambdaEvent<Value>) -> Response {
    let limit = lambda::deadline(&event.context);
    if let Ok(batch) = SqsEvent::deserialize(&event.payload) {
        let response = handle_messages(app, &batch.records, limit).await;
        return lambda::answer(&response);
    }
    if KeyInquiry::deserialize(&event.payload).is_ok() {
        let keys = app.keys().await.map_err(lambda::diagnostic)?;
        return lambda::answer(&keys.identity());
    }

    let job = Job::deserialize(&event.payload).map_err(|error| Diagnostic {
        error_type: "bad_event".to_owned(),
        error_message: format!("{error}. A job looks like {EXAMPLE_JOB}"),
    })?;
    let delivery = Delivery {
        // Lambda keeps the request id when it retries an asynchronous invocation.
        id: derived_run_id(app, "invocation", &event.context.request_id),
        job,
        sent_at: None,
        limit,
    };
    let record = lifecycle::execute(app, &delivery).await;
    lambda::answer(&record.map_err(lambda::diagnostic)?)
}

/// A FIFO batch stops at its first failure. The messages after it are kept too, so that their order
/// holds.
async fn handle_messages(app: &App, messages: &[SqsMessage], limit: Timestamp) -> SqsBatchResponse {
    let mut done = 0;
    while done < messages.len() && handle_message(app, &messages[done], limit).await {
        done += 1;
    }
    let mut response = SqsBatchResponse::default();
    for message in &messages[done..] {
        response.add_failure(message.message_id.clone().unwrap_or_default());
    }
    response
}

/// Says whether the message is done with. That of a failed run is, once the failure is recorded.
async fn handle_message(app: &App, message: &SqsMessage, limit: Timestamp) -> bool {
    let body = message.body.as_deref().unwrap_or_default();
    let job = match serde_json::from_str(body) {
        Ok(job) => job,
        Err(cause) => {
            reject_malformed(app, message, &cause).await;
            return false;
        }
    };
    let delivery = Delivery {
        id: run_id_of(app, message),
        job,
        sent_at: sent_at(message),
        limit,
    };
    if let Err(cause) = lifecycle::execute(app, &delivery).await {
        error!(
            event = "job_not_recorded",
            runId = %delivery.id,
            error = %cause,
            "It will be retried"
        );
        return false;
    }
    true
}

/// Gives the message back at once, since each receive counts towards the dead-letter queue.
async fn reject_malformed(app: &App, message: &SqsMessage, cause: &serde_json::Error) {
    error!(
        event = "job_message_malformed",
        messageId = message.message_id.as_deref().unwrap_or_default(),
        error = %cause,
        "The message is no job"
    );
    let receipt = message.receipt_handle.as_deref().unwrap_or_default();
    // Should this fail, the visibility timeout does the same later.
    let _ = app.queue.make_visible(receipt).await;
}

/// slotkeeper's own messages carry their run's id. One that was sent by hand gets an id made from
/// the message's.
fn run_id_of(app: &App, message: &SqsMessage) -> RunId {
    let deduplication_id = message.attributes.get("MessageDeduplicationId");
    if let Some(id) = deduplication_id.and_then(|id| id.parse().ok()) {
        return id;
    }
    let message_id = message.message_id.as_deref().unwrap_or_default();
    derived_run_id(app, "message", message_id)
}

fn derived_run_id(app: &App, kind: &str, name: &str) -> RunId {
    RunId(app.settings.scope().key(kind).part(name).uuid())
}

fn sent_at(message: &SqsMessage) -> Option<Timestamp> {
    let millis = message.attributes.get("SentTimestamp")?.parse().ok()?;
    Timestamp::from_millisecond(millis).ok()
}
