//! Why a command has no answer.

use slotkeeper_domain::failure::Failure;

/// Why a command has no answer.
#[derive(Debug, derive_more::Display)]
pub enum CommandError {
    /// The command itself is wrong, so sending it again will not help.
    BadRequest(String),
    /// Something that the command depends on has failed.
    Failed(Failure),
}

impl CommandError {
    pub(crate) fn bad_request(why: impl Into<String>) -> Self {
        Self::BadRequest(why.into())
    }
}

impl From<Failure> for CommandError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl std::error::Error for CommandError {}
