//! JSON-RPC errors.

use serde::Serialize;
use serde_json::{Value, json};

use super::Software;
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
