//! The handler: runs one job for one provider, from the queue or from the AWS console.

mod checks;
mod lifecycle;
mod register;
mod retire;
mod run;
mod slots;
mod submit;
mod terminate;
mod wait;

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

use self::lifecycle::Delivery;

/// Takes an SQS event and reports the messages to keep, or takes a bare job and returns the record of its run.
pub async fn handle(
    app: &App,
    LambdaEvent {
        payload, context, ..
    }: LambdaEvent<Value>,
) -> Response {
    let limit = lambda::deadline(&context);
    if let Ok(event) = SqsEvent::deserialize(&payload) {
        return lambda::answer(&handle_messages(app, &event.records, limit).await);
    }
    if KeyInquiry::deserialize(&payload).is_ok() {
        return lambda::answer(&app.keys().await.map_err(lambda::diagnostic)?.identity());
    }
    let job = Job::deserialize(&payload).map_err(|error| Diagnostic {
        error_type: "bad_event".to_owned(),
        error_message: format!(
            r#"{error}. A job looks like {{"jobType":"data_set_creation","spAddress":"0x…"}}"#
        ),
    })?;
    // Lambda keeps the request id when it retries an asynchronous invocation.
    let id = RunId(
        app.settings
            .scope()
            .key("invocation")
            .part(&context.request_id)
            .uuid(),
    );
    let record = lifecycle::execute(
        app,
        &Delivery {
            id,
            job,
            sent_at: None,
            limit,
        },
    )
    .await;
    lambda::answer(&record.map_err(lambda::diagnostic)?)
}

/// A FIFO batch stops at its first failure, and the messages after it are kept too, so that their order holds.
async fn handle_messages(app: &App, messages: &[SqsMessage], limit: Timestamp) -> SqsBatchResponse {
    let mut response = SqsBatchResponse::default();
    for message in messages {
        if !response.batch_item_failures.is_empty() || !handle_message(app, message, limit).await {
            response.add_failure(message.message_id.clone().unwrap_or_default());
        }
    }
    response
}

/// Says whether the message is done with. A run that failed is, once that is recorded.
async fn handle_message(app: &App, message: &SqsMessage, limit: Timestamp) -> bool {
    let message_id = message.message_id.as_deref().unwrap_or_default();
    let job = match serde_json::from_str(message.body.as_deref().unwrap_or_default()) {
        Ok(job) => job,
        Err(cause) => {
            error!(event = "job_message_malformed", messageId = message_id, error = %cause, "The message is no job");
            // Each receive counts towards the dead-letter queue. Should this fail, the timeout does the same later.
            let _ = app
                .queue
                .give_back(message.receipt_handle.as_deref().unwrap_or_default())
                .await;
            return false;
        }
    };
    let attribute = |name: &str| message.attributes.get(name);
    let id = attribute("MessageDeduplicationId").and_then(|id| id.parse().ok());
    let id =
        id.unwrap_or_else(|| RunId(app.settings.scope().key("message").part(message_id).uuid()));
    let sent_at = attribute("SentTimestamp")
        .and_then(|at| Timestamp::from_millisecond(at.parse().ok()?).ok());
    let recorded = lifecycle::execute(
        app,
        &Delivery {
            id,
            job,
            sent_at,
            limit,
        },
    )
    .await;
    recorded
        .inspect_err(|cause| error!(event = "job_not_recorded", runId = %id, error = %cause, "It will be retried"))
        .is_ok()
}
