//! The kinds of job, and the message that asks for one.
//!
//! A new job starts as a variant of [`JobType`]. The compiler then asks for its permissions here,
//! its timing in the settings, and the function that does its work in the handler's `jobs` module.
//! Schedules, commands, `history` and metrics take the new variant as it is.

use std::time::Duration;

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::{ids::DataSetId, money::account::Permission};

/// A kind of work that is done for one provider, under that provider's lease.
#[derive(
    Clone,
    Copy,
    Debug,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum JobType {
    /// Fills and repairs the provider's slots.
    DataSetCreation,
    /// Stores a new piece in a live slot and checks that it can be found and fetched.
    Deal,
    /// Checks an earlier deal again.
    Retrieval,
    /// Removes the oldest pieces above the provider's quota.
    PieceCleanup,
    /// Ends one surplus data set that an operator has named. It stays the last variant.
    Retire,
}

impl JobType {
    /// The job types that can run on a schedule: all but the last, which only an operator asks for.
    pub const SCHEDULED: &[Self] = match Self::VARIANTS {
        [scheduled @ .., Self::Retire] => scheduled,
        _ => panic!("`Retire` must be the last job type"),
    };

    /// What it may have to sign.
    pub fn permissions(self) -> &'static [Permission] {
        match self {
            Self::DataSetCreation => &[
                Permission::CreateDataSet,
                Permission::AddPieces,
                Permission::TerminateService,
            ],
            Self::Deal => &[Permission::AddPieces],
            Self::Retrieval => &[],
            Self::PieceCleanup => &[Permission::SchedulePieceRemovals],
            Self::Retire => &[Permission::TerminateService],
        }
    }
}

/// A request for one run. It says where to look and not what to do, so a late or repeated copy is
/// harmless.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    /// The kind of work.
    pub job_type: JobType,
    /// The provider.
    pub sp_address: Address,
    /// The interval of the schedule that asked for it, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval_seconds: Option<u64>,
    /// The set that a `retire` job ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data_set_id: Option<DataSetId>,
}

impl Job {
    /// A job outside any schedule.
    pub fn once(job_type: JobType, sp_address: Address) -> Self {
        Self {
            job_type,
            sp_address,
            interval_seconds: None,
            data_set_id: None,
        }
    }

    /// The interval of the schedule that asked for it, if one did.
    pub fn interval(&self) -> Option<Duration> {
        self.interval_seconds.map(Duration::from_secs)
    }
}
