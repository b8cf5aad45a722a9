//! Pauses and blocks, which operators set without a deploy. Either is called a *hold*.
//!
//! A pause delays jobs. A block says that a provider's sets are no longer wanted, so it stops every
//! job but `retire`, which ends them. Lifting a hold never lifts a wider one.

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
    /// Whether it is a pause or a block.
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
    /// For good. The provider's sets no longer fill slots, and can be retired.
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
        let covers_job = self.job_type.is_none() || self.job_type == job_type;
        let covers_provider = self.provider.is_none() || self.provider == provider;
        covers_job && covers_provider
    }
}

impl Controls {
    /// The hold that stops this job, a block before a pause.
    pub fn hold_on(&self, job_type: JobType, provider: Address) -> Option<&Hold> {
        let oldest = |kind| {
            self.holds.iter().find(|hold| {
                hold.target.kind == kind && hold.target.covers(Some(job_type), Some(provider))
            })
        };
        if job_type == JobType::Retire {
            // A blocked provider's sets are the very ones to retire.
            return oldest(HoldKind::Paused);
        }
        oldest(HoldKind::Blocked).or_else(|| oldest(HoldKind::Paused))
    }

    /// Whether the provider's slots are no longer wanted.
    pub fn blocks(&self, provider: Address) -> bool {
        self.hold_on(JobType::DataSetCreation, provider)
            .is_some_and(|hold| hold.target.kind == HoldKind::Blocked)
    }

    /// Whether no job at all may run.
    pub fn pauses_everything(&self) -> bool {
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
        let is_lifted =
            |held: Target| held.kind == target.kind && target.covers(held.job_type, held.provider);
        self.holds.retain(|hold| !is_lifted(hold.target));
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
        if let Some(reason) = &self.reason {
            write!(formatter, ": {reason}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::{HoldKind::*, *};
    use crate::testing::at;

    const PROVIDER: Address = Address::repeat_byte(1);

    fn hold(kind: HoldKind, job_type: Option<JobType>, provider: Option<Address>) -> Hold {
        Hold {
            target: Target {
                kind,
                job_type,
                provider,
            },
            reason: None,
            by: None,
            at: at(0),
        }
    }

    #[test]
    fn a_hold_stops_only_the_job_and_provider_that_it_names() {
        let controls = Controls {
            holds: vec![hold(Paused, Some(JobType::Deal), Some(PROVIDER))],
        };
        assert!(controls.hold_on(JobType::Deal, PROVIDER).is_some());
        assert_eq!(controls.hold_on(JobType::Retrieval, PROVIDER), None);
        assert_eq!(controls.hold_on(JobType::Deal, Address::ZERO), None);
    }

    #[test]
    fn a_block_outranks_a_pause_but_only_a_pause_stops_a_retirement() {
        let pause = hold(Paused, None, None);
        let block = hold(Blocked, None, Some(PROVIDER));
        let mut controls = Controls {
            holds: vec![pause.clone(), block.clone()],
        };
        assert_eq!(controls.hold_on(JobType::Deal, PROVIDER), Some(&block));
        assert_eq!(controls.hold_on(JobType::Retire, PROVIDER), Some(&pause));
        controls.lift(Target::EVERYTHING);
        assert_eq!(controls.hold_on(JobType::Retire, PROVIDER), None);
        assert!(controls.blocks(PROVIDER));
    }

    #[test]
    fn lifting_takes_narrower_holds_and_leaves_wider_ones() {
        let wide = hold(Paused, None, None);
        let narrow = hold(Paused, Some(JobType::Deal), Some(PROVIDER));
        let mut controls = Controls {
            holds: vec![wide.clone(), narrow],
        };
        controls.lift(hold(Paused, None, Some(PROVIDER)).target);
        assert_eq!(controls.holds, [wide]);
    }

    #[test]
    fn a_full_list_refuses_a_new_hold_and_still_replaces_an_old_one() {
        let block = |id: u64| {
            hold(
                Blocked,
                None,
                Some(Address::left_padding_from(&id.to_be_bytes())),
            )
        };
        let mut controls = Controls {
            holds: (0..500).map(block).collect(),
        };
        assert_eq!(controls.set(block(500)).unwrap_err().reason, Reason::Limit);
        assert_eq!(controls.set(block(7)), Ok(()));
        assert_eq!(controls.holds.len(), 500);
    }
}
