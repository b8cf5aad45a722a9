//! JSON-RPC errors, with the codes that Lotus and Forest give them.

use serde::Serialize;
use serde_json::{Value, json};

use super::node::Software;
use crate::contracts::Failure;

/// Lotus gives this to every error that has no code of its own.
const LOTUS_OTHER: i64 = 1;
/// Forest does the same with this.
const FOREST_OTHER: i64 = -32603;
const REVERTED: i64 = 3;

#[derive(Serialize)]
pub struct Error {
    pub code: i64,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

impl Error {
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            data: None,
        }
    }

    /// An error with no code of its own.
    pub fn other(message: impl Into<String>) -> Self {
        Self::new(LOTUS_OTHER, message)
    }

    /// The error with the code that `software` would send.
    pub fn sent_by(self, software: Software) -> Self {
        match (software, self.code) {
            (Software::Forest, LOTUS_OTHER) => Self {
                code: FOREST_OTHER,
                ..self
            },
            _ => self,
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self {
            code: REVERTED,
            message: failure.to_string(),
            data: Some(json!(failure.data())),
        }
    }
}

/// The result of a JSON-RPC method, or of one of its steps.
pub(super) type Answer<T = Value> = Result<T, Error>;
