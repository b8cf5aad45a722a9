//! Why a request to an untrusted server brought no usable response.
//!
//! Each error says whether the request can have arrived and whether another try may go better. One
//! that is this machine's own fault is never blamed on the server.

use std::{error::Error, io};

use rustix::io::Errno;
use slotkeeper_domain::{
    failure::{Failure, Reason},
    text,
};

/// How much of the underlying error's text is kept.
const MAX_CAUSE_BYTES: usize = 300;
/// The errors by which the system says that it has run out of open files, buffers or memory.
const EXHAUSTED: [Errno; 4] = [Errno::MFILE, Errno::NFILE, Errno::NOBUFS, Errno::NOMEM];

/// Why there is no usable response. The words follow the name of the server, such as "the
/// provider".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HttpError {
    /// The URL is not one that may be called.
    #[error("has a URL that is refused: {0}")]
    Forbidden(&'static str),
    /// This machine could not open a connection to anyone, so nothing was sent.
    #[error("could not be called, since this machine failed: {0}")]
    Local(String),
    /// The connection could not be made, so nothing was sent.
    #[error("is unreachable: {0}")]
    Unreachable(String),
    /// The request may have arrived.
    #[error("gave no complete answer: {0}")]
    NoAnswer(String),
    /// The time for one request ran out.
    #[error("gave no complete answer: timed out")]
    TimedOut,
    /// The time for the whole work ran out.
    #[error("had not answered when the run's time ran out")]
    Deadline,
    /// The body is longer than the limit.
    #[error("gave an answer longer than {0} bytes")]
    TooLarge(usize),
    /// Curio has blocked this address for asking about sets that it has lost or given up.
    #[error("is throttling this address, for requests about sets that it has lost or given up")]
    Throttled,
    /// The response is not what the route prescribes.
    #[error("answered HTTP {0} with {1}")]
    Unexpected(u16, String),
}

impl HttpError {
    /// Whether another try may go better. The statuses are those on which the Synapse SDK tries
    /// again, without 413.
    pub fn is_retryable(&self) -> bool {
        match self {
            Self::Local(_) | Self::Unreachable(_) | Self::NoAnswer(_) | Self::TimedOut => true,
            Self::Unexpected(status, _) => matches!(status, 408 | 429 | 500 | 502..=504),
            Self::Forbidden(_) | Self::Deadline | Self::TooLarge(_) | Self::Throttled => false,
        }
    }

    /// Whether the request never left this machine.
    pub fn sent_nothing(&self) -> bool {
        matches!(
            self,
            Self::Forbidden(_) | Self::Local(_) | Self::Unreachable(_)
        )
    }

    /// Whether it is an answer with this status whose body has `phrase`, which must be in lower
    /// case.
    pub(crate) fn says(&self, status: u16, phrase: &str) -> bool {
        match self {
            Self::Unexpected(answered, body) => {
                *answered == status && body.to_lowercase().contains(phrase)
            }
            _ => false,
        }
    }

    /// This error, from a provider.
    pub fn from_provider(self) -> Failure {
        let reason = match self {
            Self::Forbidden(_) => Reason::ProviderUrl,
            Self::Local(_) => Reason::LocalResources,
            Self::Unreachable(_) => Reason::ProviderUnreachable,
            Self::NoAnswer(_) => Reason::ProviderNoAnswer,
            Self::TimedOut | Self::Deadline => Reason::ProviderTimedOut,
            Self::Throttled => Reason::ThrottleTripped,
            Self::Unexpected(400.., _) => Reason::ProviderRefused,
            Self::Unexpected(..) | Self::TooLarge(_) => Reason::ProviderBadAnswer,
        };
        self.into_failure(reason, "the provider")
    }

    /// This error, from the IPNI indexer.
    pub fn from_ipni(self) -> Failure {
        let reason = match self {
            Self::Forbidden(_) => Reason::Settings,
            Self::Local(_) => Reason::LocalResources,
            _ => Reason::IpniUnavailable,
        };
        self.into_failure(reason, "the IPNI indexer")
    }

    fn into_failure(self, reason: Reason, server: &str) -> Failure {
        let mut failure = Failure::new(reason, format!("{server} {self}"));
        failure.timed_out = self == Self::Deadline;
        failure.with_source(self)
    }
}

impl From<reqwest::Error> for HttpError {
    fn from(error: reqwest::Error) -> Self {
        let cause = text::shortened(&text::root_cause(&error), MAX_CAUSE_BYTES);
        if is_local(&error) {
            Self::Local(cause)
        } else if error.is_timeout() {
            Self::TimedOut
        } else if error.is_connect() {
            Self::Unreachable(cause)
        } else {
            Self::NoAnswer(cause)
        }
    }
}

/// Whether this machine has run out of open files, buffers or memory.
pub fn is_local(error: &reqwest::Error) -> bool {
    let mut cause: Option<&(dyn Error + 'static)> = Some(error);
    while let Some(error) = cause {
        if let Some(error) = error.downcast_ref::<io::Error>()
            && let Some(errno) = Errno::from_io_error(error)
            && EXHAUSTED.contains(&errno)
        {
            return true;
        }
        cause = error.source();
    }
    false
}
