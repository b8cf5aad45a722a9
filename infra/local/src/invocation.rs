//! What Lambda gives each invocation: an id and a time limit.

use std::time::Duration;

use lambda_runtime::{Context, LambdaEvent};
use serde_json::Value;
use slotkeeper_domain::time::Timestamp;
use slotkeeper_runtime::{App, lambda};

/// The longest that Lambda lets an invocation run.
pub const INVOCATION_TIMEOUT: Duration = Duration::from_secs(900);

/// `payload` as Lambda would hand it to a function now.
pub fn event(app: &App, payload: Value) -> LambdaEvent<Value> {
    LambdaEvent::new(payload, context(app))
}

/// An id that no other invocation has.
pub fn request_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// When the work of an invocation that starts now must stop.
pub fn deadline(app: &App) -> Timestamp {
    lambda::deadline(&context(app))
}

fn context(app: &App) -> Context {
    let timeout_at = app.now() + INVOCATION_TIMEOUT;
    let mut context = Context::default();
    context.request_id = request_id();
    context.deadline = timeout_at.as_millisecond().unsigned_abs();
    context
}
