//! The error for a mistake that the user has to correct.

/// A mistake in the command line or the settings. It exits with 2, where other errors exit with 1.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

impl Usage {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}
