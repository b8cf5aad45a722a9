//! Why work stopped, and whose fault that is.
//!
//! An error becomes a [`Failure`] where it arises, under one [`Reason`]. The reason alone decides
//! who is at fault, and only a provider's own faults count against it.

use std::{error::Error, fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use crate::text;

/// Keeps a provider's state row, which holds a message for each slot, far below DynamoDB's 400 KB.
const MAX_MESSAGE_BYTES: usize = 1_500;

/// Whose doing a failure was.
#[derive(Clone, Copy, Debug, Display, VariantArray, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Fault {
    /// Funds, approval or key.
    Payer,
    /// The node, or the chain and contracts behind it.
    Rpc,
    /// The IPNI indexer.
    Ipni,
    /// The storage provider.
    Provider,
    /// This stack: its settings, its table, its machine or its code.
    Slotkeeper,
}

/// The cause of a failure. These names are stored and shown.
#[derive(Clone, Copy, Debug, Display, VariantArray, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    /// The deposit, the approval or the wallet's FIL does not cover the action.
    PayerFunds,
    /// No key may sign for the action, or the key has changed.
    PayerKey,
    /// The wallet lists more sets than can be read.
    WalletTooLarge,

    /// The node gave no answer, or a server error.
    NodeUnavailable,
    /// The node did not answer in time.
    NodeTimedOut,
    /// The node's rate limit left no room in time.
    NodeThrottled,
    /// The node's head is old, or is not the block that was asked for.
    NodeStale,
    /// The node will not serve the request.
    NodeRefused,
    /// The node's answer is malformed, too large, or contradicts another.
    NodeBadAnswer,
    /// A contract lacks a function, reverts in it, or answers in another shape.
    ContractChanged,
    /// A reorg has undone what the run relied on.
    Reorg,
    /// The chain has not taken the payer's own transaction.
    NotMined,

    /// The indexer gave no usable answer.
    IpniUnavailable,
    /// The indexer lists nothing for the content, and has not shown that it would if it had been
    /// told.
    IpniUnreliable,

    /// The provider's registered URL may not be called.
    ProviderUrl,
    /// No connection to the provider could be made.
    ProviderUnreachable,
    /// The provider closed the connection without a whole answer.
    ProviderNoAnswer,
    /// The provider did not answer in time.
    ProviderTimedOut,
    /// The provider answered with an error status.
    ProviderRefused,
    /// The provider's answer is malformed or too large.
    ProviderBadAnswer,
    /// The provider took a piece and does not find it.
    PieceNotFound,
    /// The provider's transaction would revert, has reverted or was lost.
    TransactionFailed,
    /// A node that is in sync does not show what the provider agreed to send.
    NotConfirmed,
    /// The provider has not indexed the piece's blocks.
    NotIndexed,
    /// The provider has not advertised them.
    NotAdvertised,
    /// An indexer that works does not list the provider for them.
    NotListed,
    /// The provider served bytes that have another hash.
    WrongBytes,

    /// The table failed.
    Table,
    /// The queue, Secrets Manager or another of the stack's functions failed.
    Aws,
    /// A setting or a request cannot be used.
    Settings,
    /// One of slotkeeper's own limits was passed.
    Limit,
    /// This machine is out of open files or memory, or can connect to nobody.
    LocalResources,
    /// This machine's clock is behind the chain.
    ClockBehind,
    /// The provider's throttle is blocking this address, which slotkeeper's own requests can bring
    /// about.
    ThrottleTripped,
    /// The set is so new that its provider may not have seen it yet.
    SetTooNew,
    /// The run's time went on slotkeeper's own work.
    OutOfTime,
    /// The run's process died, or lost its lease.
    Interrupted,
    /// Something that should never happen did.
    Internal,
}

impl Reason {
    /// Whose doing it is.
    pub fn fault(self) -> Fault {
        use Reason::*;
        match self {
            PayerFunds | PayerKey | WalletTooLarge => Fault::Payer,
            NodeUnavailable | NodeTimedOut | NodeThrottled | NodeStale | NodeRefused
            | NodeBadAnswer | ContractChanged | Reorg | NotMined => Fault::Rpc,
            IpniUnavailable | IpniUnreliable => Fault::Ipni,
            ProviderUrl | ProviderUnreachable | ProviderNoAnswer | ProviderTimedOut
            | ProviderRefused | ProviderBadAnswer | PieceNotFound | TransactionFailed
            | NotConfirmed | NotIndexed | NotAdvertised | NotListed | WrongBytes => Fault::Provider,
            Table | Aws | Settings | Limit | LocalResources | ClockBehind | ThrottleTripped
            | SetTooNew | OutOfTime | Interrupted | Internal => Fault::Slotkeeper,
        }
    }

    /// Whether waiting cures it, so that the run is put off instead of failing.
    pub fn passes_with_time(self) -> bool {
        matches!(
            self,
            Self::NodeThrottled | Self::ThrottleTripped | Self::SetTooNew
        )
    }
}

/// What a run was doing. It tells an operator where to look, and has no part in deciding whose
/// fault a failure was.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Step {
    /// Deciding whether to run at all.
    Guard,
    /// Reading the chain.
    Observe,
    /// Asking the provider about its sets.
    Probe,
    /// Checking funds, permissions and caps.
    Plan,
    /// Making a deal's content and its CIDs.
    Pack,
    /// Giving the provider a piece.
    Upload,
    /// Handing the provider a signed request.
    Submit,
    /// Waiting for the chain to show what the provider was asked to do.
    Confirm,
    /// Waiting for the provider to index a piece's blocks.
    Index,
    /// Waiting for the provider to advertise them.
    Advertise,
    /// Asking the IPNI indexer whether it lists the provider.
    Discover,
    /// Fetching blocks from the provider.
    Retrieve,
    /// Having the provider relay a termination.
    Relay,
    /// Sending a termination from the payer's wallet.
    Terminate,
    /// Marking Deal rows.
    CleanUp,
    /// Reading or writing the table.
    Record,
}

/// Why work stopped.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The cause, which decides whose fault it is.
    pub reason: Reason,
    /// The cause in words for an operator, free of secrets.
    pub message: String,
    /// Where it arose, if that differs from how far the run had come.
    pub step: Option<Step>,
    /// Whether the run's time ran out.
    pub timed_out: bool,
    source: Option<Arc<dyn Error + Send + Sync>>,
}

impl Failure {
    /// A failure that no other error lies behind.
    pub fn new(reason: Reason, message: impl ToString) -> Self {
        let message = text::shortened(&message.to_string(), MAX_MESSAGE_BYTES);
        Self {
            reason,
            message,
            step: None,
            timed_out: false,
            source: None,
        }
    }

    /// A failure in the words of `source`, which must hold no secret.
    pub fn caused_by(reason: Reason, source: impl Error + Send + Sync + 'static) -> Self {
        Self::new(reason, &source).with_source(source)
    }

    /// The same failure, with the error that lies behind it.
    pub fn with_source(self, source: impl Error + Send + Sync + 'static) -> Self {
        Self {
            source: Some(Arc::new(source)),
            ..self
        }
    }

    /// Whose doing it was.
    pub fn fault(&self) -> Fault {
        self.reason.fault()
    }

    /// The same failure at `step`, unless it has named its step already.
    pub fn at(self, step: Step) -> Self {
        Self {
            step: self.step.or(Some(step)),
            ..self
        }
    }

    /// The same failure, marked as what the run was waiting on when its time ran out.
    pub fn at_deadline(self) -> Self {
        Self {
            timed_out: true,
            ..self
        }
    }

    /// The same failure in other words.
    pub fn reworded(self, message: impl ToString) -> Self {
        Self {
            message: text::shortened(&message.to_string(), MAX_MESSAGE_BYTES),
            ..self
        }
    }

    /// Moves the blame to `cause`, which has turned out to lie behind this failure. The step and
    /// the timeout are kept, and the message tells of both.
    pub fn explained_by(self, cause: Self) -> Self {
        let message = format!("{cause}. So this counts against no provider: {self}");
        Self {
            step: self.step,
            timed_out: self.timed_out,
            ..cause.reworded(message)
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl Error for Failure {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

impl PartialEq for Failure {
    fn eq(&self, other: &Self) -> bool {
        self.reason == other.reason && self.message == other.message
    }
}

impl Eq for Failure {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_keeps_the_step_at_which_it_arose() {
        let failure = Failure::new(Reason::Table, "lost").at(Step::Record);
        assert_eq!(failure.at(Step::Upload).step, Some(Step::Record));
    }

    #[test]
    fn an_explained_failure_blames_its_cause_and_keeps_its_step_and_timeout() {
        let symptom = Failure::new(Reason::NotConfirmed, "no set")
            .at(Step::Confirm)
            .at_deadline();
        let explained = symptom.explained_by(Failure::new(Reason::NodeStale, "old head"));
        assert_eq!(explained.fault(), Fault::Rpc);
        assert_eq!(explained.step, Some(Step::Confirm));
        assert!(explained.timed_out);
    }
}
