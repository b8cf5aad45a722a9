//! The AWS side of slotkeeper in one process: DynamoDB and SQS emulators, and what Lambda does around them.
//!
//! The functions reach the emulators through the real SDK clients, so they cannot tell that they are not on AWS.

mod emulators;
mod poller;

use std::time::Duration;

use lambda_runtime::{Context, LambdaEvent};
use serde_json::Value;
use slotkeeper_runtime::App;

pub use self::{
    emulators::{Emulators, MAX_RECEIVES},
    poller::{Message, Poller},
};

/// The longest that Lambda lets an invocation run.
const INVOCATION_TIMEOUT: Duration = Duration::from_secs(900);

/// `payload` as Lambda would hand it to a function now.
pub fn event(app: &App, payload: Value) -> LambdaEvent<Value> {
    let mut context = Context::default();
    context.request_id = uuid::Uuid::new_v4().to_string();
    context.deadline = (app.now() + INVOCATION_TIMEOUT)
        .as_millisecond()
        .unsigned_abs();
    LambdaEvent::new(payload, context)
}
