//! Pauses and blocks, which operators set without a deploy.

use std::fmt;

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};

use crate::{
    failure::{Failure, Reason},
    job::JobType,
    time::{self, Timestamp},
};

/// Keeps the holds within one row.
const MAX_HOLDS: usize = 500;

/// Every pause and block in force.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Controls {
    /// Oldest first.
    pub holds: Vec<Hold>,
}

/// One pause or block.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hold {
    /// What it stops.
    #[serde(flatten)]
    pub target: Target,
    /// Why it was set.
    pub reason: Option<String>,
    /// Who set it, in their own words.
    pub by: Option<String>,
    /// When it was set.
    pub at: Timestamp,
}

/// What a hold stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    /// For how long it is meant.
    pub kind: HoldKind,
    /// One job type, or all.
    pub job_type: Option<JobType>,
    /// One provider, or all.
    pub provider: Option<Address>,
}

/// The two ways to stop work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum HoldKind {
    /// For now. The provider's sets are still wanted.
    Paused,
    /// For good. The provider's sets become surplus, and can be retired.
    Blocked,
}

impl Target {
    /// The pause that stops every job.
    pub const EVERYTHING: Self = Self {
        kind: HoldKind::Paused,
        job_type: None,
        provider: None,
    };

    fn covers(self, job_type: Option<JobType>, provider: Option<Address>) -> bool {
        (self.job_type.is_none() || self.job_type == job_type)
            && (self.provider.is_none() || self.provider == provider)
    }
}

impl Controls {
    /// The hold that stops this job, a block before a pause.
    pub fn hold_on(&self, job_type: JobType, provider: Address) -> Option<&Hold> {
        self.holds
            .iter()
            .filter(|hold| hold.target.covers(Some(job_type), Some(provider)))
            .filter(|hold| !(hold.target.kind == HoldKind::Blocked && job_type == JobType::Retire))
            .min_by_key(|hold| hold.target.kind == HoldKind::Paused)
    }

    /// Whether the provider's slots are no longer wanted.
    pub fn blocks(&self, provider: Address) -> bool {
        self.hold_on(JobType::DataSetCreation, provider)
            .is_some_and(|hold| hold.target.kind == HoldKind::Blocked)
    }

    /// Whether no job at all may run.
    pub fn pause_everything(&self) -> bool {
        self.holds
            .iter()
            .any(|hold| hold.target == Target::EVERYTHING)
    }

    /// Sets a hold, in place of any with the same target.
    pub fn set(&mut self, hold: Hold) -> Result<(), Failure> {
        self.holds.retain(|other| other.target != hold.target);
        if self.holds.len() >= MAX_HOLDS {
            let message = format!(
                "there can be {MAX_HOLDS} pauses and blocks; BLOCKED_SP_IDS holds longer lists"
            );
            return Err(Failure::new(Reason::Limit, message));
        }
        self.holds.push(hold);
        Ok(())
    }

    /// Lifts every hold of that kind which lies within `target`. A wider one stays.
    pub fn lift(&mut self, target: Target) {
        self.holds.retain(|Hold { target: held, .. }| {
            held.kind != target.kind || !target.covers(held.job_type, held.provider)
        });
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.job_type, self.provider) {
            (None, None) => write!(formatter, "everything"),
            (Some(job), None) => write!(formatter, "{job}"),
            (None, Some(provider)) => write!(formatter, "provider {provider:#x}"),
            (Some(job), Some(provider)) => write!(formatter, "{job} at {provider:#x}"),
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{} is {} since {}",
            self.target,
            self.target.kind,
            time::in_words(self.at)
        )?;
        if let Some(by) = &self.by {
            write!(formatter, " by {by}")?;
        }
        self.reason
            .iter()
            .try_for_each(|reason| write!(formatter, ": {reason}"))
    }
}
