//! What a node's errors mean, in the words of Lotus, its gateway and Forest.
//!
//! An error is classified once, here, so callers match on a variant or ask
//! [`NodeError::is_retryable`]. Any part of the node's URL is removed from its text first.

use std::time::Duration;

use alloy::rpc::json_rpc::ErrorPayload;
use reqwest::StatusCode;
use slotkeeper_domain::{
    failure::{Failure, Reason},
    text,
};

use super::secrets::Secrets;
use crate::{http, revert::Revert};

/// What nodes say when a call needs too much gas.
const OUT_OF_GAS: &[&str] = &["out of gas", "outofgas"];
/// What Lotus says of too wide a log range. It gives that the code that other nodes give a rate
/// limit.
const RANGE_TOO_WIDE: &[&str] = &["block range"];
/// What a rate limit says when it has no code of its own.
const BUSY: &[&str] = &["server busy", "connection limited"];
/// What nodes say of a block above their head.
const NO_SUCH_BLOCK: &[&str] = &[
    "future epoch",
    "in future",
    "not yet available",
    "blockoutofrange",
];

/// Why a request to the node failed. It holds no part of the node's URL.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NodeError {
    /// The endpoint's rate limit was hit. It may have said for how long.
    #[error("the node is rate limiting: {0}")]
    Throttled(String, Option<Duration>),
    /// No answer came, or a server error, and another try may go better.
    #[error("{0}")]
    Unavailable(String),
    /// The time for one request ran out.
    #[error("no answer from the node: timed out")]
    TimedOut,
    /// The time for the whole work ran out.
    #[error("the node had not answered when the time ran out")]
    Deadline,
    /// The answer is longer than this many bytes.
    #[error("the node's answer is longer than {0} bytes")]
    TooLarge(usize),
    /// The answer is not what was asked for. Another node of a pool may do better.
    #[error("{0}")]
    BadAnswer(String),
    /// The node does not have the block yet. Another node of a pool may.
    #[error("{0}")]
    NoSuchBlock(String),
    /// The node's head is old, or it has answered from another block.
    #[error("the node is stale: {0}")]
    Stale(String),
    /// The node's head was mined this long after what this machine takes for the present.
    #[error(
        "this machine's clock is {} s behind the node's newest block; set the clock",
        .0.as_secs()
    )]
    ClockBehind(Duration),
    /// This machine could not open a connection to anyone.
    #[error("the node could not be called, since this machine failed: {0}")]
    Local(String),
    /// The call needs more gas than a block has.
    #[error("a read ran out of gas")]
    OutOfGas,
    /// The call reverted.
    #[error(transparent)]
    Reverted(Revert),
    /// The node understood the request and will not serve it.
    #[error("{0}")]
    Refused(String),
}

impl From<NodeError> for Failure {
    fn from(error: NodeError) -> Self {
        let reason = match error {
            NodeError::Throttled(..) => Reason::NodeThrottled,
            NodeError::Unavailable(_) => Reason::NodeUnavailable,
            NodeError::TimedOut | NodeError::Deadline => Reason::NodeTimedOut,
            NodeError::TooLarge(_) | NodeError::BadAnswer(_) => Reason::NodeBadAnswer,
            NodeError::NoSuchBlock(_) | NodeError::Stale(_) => Reason::NodeStale,
            NodeError::ClockBehind(_) => Reason::ClockBehind,
            NodeError::Local(_) => Reason::LocalResources,
            NodeError::OutOfGas | NodeError::Refused(_) => Reason::NodeRefused,
            NodeError::Reverted(_) => Reason::ContractChanged,
        };
        let timed_out = matches!(error, NodeError::Deadline);
        let mut failure = Self::caused_by(reason, error);
        failure.timed_out = timed_out;
        failure
    }
}

impl NodeError {
    /// Whether another try, a moment later, may go better.
    pub fn is_retryable(&self) -> bool {
        matches!(
            self,
            Self::Unavailable(_)
                | Self::TimedOut
                | Self::BadAnswer(_)
                | Self::NoSuchBlock(_)
                | Self::Stale(_)
                | Self::Local(_)
        )
    }

    pub(super) fn of_transport(error: &reqwest::Error, secrets: &Secrets) -> Self {
        let cause = text::quoted(&secrets.hide(&text::root_cause(error)));
        if http::is_local(error) {
            Self::Local(cause)
        } else if error.is_timeout() {
            Self::TimedOut
        } else {
            Self::Unavailable(format!("no answer from the node: {cause}"))
        }
    }

    /// The body is left out, since it may be a proxy's page that echoes the request.
    pub(super) fn of_status(status: StatusCode, retry_after: Option<Duration>) -> Self {
        match status.as_u16() {
            429 => Self::Throttled("HTTP 429".to_owned(), retry_after),
            status @ (408 | 500..) => Self::Unavailable(format!("the node answered HTTP {status}")),
            status => Self::Refused(format!("the node answered HTTP {status}; check RPC_URL")),
        }
    }

    pub(super) fn of_refusal(method: &str, payload: &ErrorPayload, secrets: &Secrets) -> Self {
        let message = secrets.hide(&payload.message);
        if let Some(revert) = revert_in(payload, &message) {
            return Self::Reverted(revert);
        }
        let lower_case = payload.message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower_case.contains(phrase));
        let answer = format!("the node answered {method} with {}", text::quoted(&message));
        if says(OUT_OF_GAS) {
            Self::OutOfGas
        } else if says(RANGE_TOO_WIDE) {
            Self::Refused(answer)
        } else if payload.is_retry_err() || says(BUSY) {
            Self::Throttled(text::quoted(&message), None)
        } else if says(NO_SUCH_BLOCK) {
            Self::NoSuchBlock(answer)
        } else {
            Self::Refused(answer)
        }
    }
}

/// The revert in the error's data or, failing that, in its message.
fn revert_in(payload: &ErrorPayload, message: &str) -> Option<Revert> {
    if let Some(data) = payload.as_revert_data()
        && let Some(revert) = Revert::decode(&data)
    {
        return Some(revert);
    }
    Revert::find_in(message)
}
