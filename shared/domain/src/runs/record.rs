//! How a run ends, and the record that it leaves.
//!
//! A job ends with a [`Report`]. That and the run's [`Progress`] make the [`RunRecord`], which is
//! stored. A failure that waiting cures can be reported as a deferral, which blames nobody.

use std::time::Duration;

use alloy_primitives::{Address, TxHash};
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{
    failure::{Failure, Fault, Reason, Step},
    ids::{DataSetId, ProviderId, RunId, SlotIndex},
    job::JobType,
    time::{self, Timestamp},
};

/// How a run ended.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    /// There was nothing to do.
    Settled,
    /// It created a slot's data set.
    Created,
    /// It gave an empty set its seed piece.
    Seeded,
    /// A slot's dead set is ended and its Deal rows are marked.
    Repaired,
    /// A set that fills no slot is ended.
    Retired,
    /// A new deal passed every check.
    Stored,
    /// An earlier deal was found and fetched.
    Retrieved,
    /// Old pieces are scheduled for removal.
    Trimmed,
    /// There is work, which may not be done yet.
    Waiting,
    /// It was put off until a maintenance window, a throttle or another run has ended.
    Deferred,
    /// It was not to run, for instance because it is paused or its provider gets no jobs.
    Skipped,
    /// It failed.
    Failed,
    /// Its time ran out.
    TimedOut,
    /// Its process died. Another delivery of its message replaces this outcome.
    Interrupted,
}

impl Outcome {
    /// Whether something went wrong.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut | Self::Interrupted)
    }

    /// A report of this outcome.
    pub fn because(self, detail: impl ToString) -> Report {
        Report {
            outcome: self,
            detail: detail.to_string(),
            fault: None,
            reason: None,
            retry_at: None,
        }
    }
}

/// What a job has to say when it ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// How it ended.
    pub outcome: Outcome,
    /// What happened, in words for an operator.
    pub detail: String,
    /// Whose doing a failure was.
    pub fault: Option<Fault>,
    /// The cause of a failure, or of a deferral for something that passes with time.
    pub reason: Option<Reason>,
    /// When the job is to run again, apart from its schedule.
    pub retry_at: Option<Timestamp>,
}

impl Report {
    /// The same report as a deferral, if it is of a failure that waiting cures.
    pub fn deferred_if_passing(self) -> Self {
        if !self.reason.is_some_and(Reason::passes_with_time) {
            return self;
        }
        Self {
            outcome: Outcome::Deferred,
            fault: None,
            ..self
        }
    }

    /// Asks for another run at `time`.
    pub fn retry_at(self, time: Timestamp) -> Self {
        Self {
            retry_at: Some(time),
            ..self
        }
    }
}

impl From<Failure> for Report {
    fn from(failure: Failure) -> Self {
        let outcome = if failure.timed_out {
            Outcome::TimedOut
        } else {
            Outcome::Failed
        };
        Self {
            fault: Some(failure.fault()),
            reason: Some(failure.reason),
            ..outcome.because(failure)
        }
    }
}

/// How far a run has come. It outlives a timeout, so the record can say where the run stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// What it is doing.
    pub step: Step,
    /// The slot that it acts on.
    pub slot: Option<SlotIndex>,
    /// The set that it acts on.
    pub data_set_id: Option<DataSetId>,
    /// The transaction that it has heard of. A re-priced transaction is mined under another hash.
    pub tx_hash: Option<TxHash>,
}

impl Progress {
    /// The report of `failure`. If that names the step where it arose, the run stops there.
    pub fn fail(&mut self, failure: Failure) -> Report {
        if let Some(step) = failure.step {
            self.step = step;
        }
        failure.into()
    }
}

impl Default for Progress {
    fn default() -> Self {
        Self {
            step: Step::Guard,
            slot: None,
            data_set_id: None,
            tx_hash: None,
        }
    }
}

/// One run, as `history` shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunRecord {
    /// The run's id, which every delivery of its message shares.
    pub id: RunId,
    /// The kind of work.
    pub job_type: JobType,
    /// The provider's address.
    pub sp_address: Address,
    /// The provider's id, if it is known.
    pub provider_id: Option<ProviderId>,
    /// When it began.
    pub started_at: Timestamp,
    /// When it ended.
    pub finished_at: Timestamp,
    /// How it ended.
    #[serde(flatten)]
    pub report: Report,
    /// Where it ended.
    #[serde(flatten)]
    pub progress: Progress,
}

impl RunRecord {
    /// How long it took.
    pub fn duration(&self) -> Duration {
        time::between(self.started_at, self.finished_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_failure_that_waiting_cures_is_deferred_and_it_blames_nobody() {
        let report = |reason| Report::from(Failure::new(reason, "")).deferred_if_passing();
        assert_eq!(report(Reason::ThrottleTripped).outcome, Outcome::Deferred);
        assert_eq!(report(Reason::ThrottleTripped).fault, None);
        assert_eq!(report(Reason::WrongBytes).outcome, Outcome::Failed);
        assert_eq!(report(Reason::WrongBytes).fault, Some(Fault::Provider));
    }
}
