//! The answers to `run` and `retire`, which queue runs and do not wait for them.

use serde::{Deserialize, Serialize};
use slotkeeper_domain::{ids::RunId, job::Job};

use crate::status::SurplusSet;

/// Runs that are on the queue. `history` shows how they end.
#[derive(Debug, Serialize, Deserialize)]
pub struct Queued {
    /// In the order in which they were sent.
    pub queued: Vec<QueuedRun>,
}

/// One run on the queue.
#[derive(Debug, Serialize, Deserialize)]
pub struct QueuedRun {
    /// The id of its record.
    pub id: RunId,
    /// Its job.
    #[serde(flatten)]
    pub job: Job,
}

/// The sets that `retire` would end, or has queued for that.
#[derive(Debug, Serialize, Deserialize)]
pub struct Retiring {
    /// The sets.
    pub sets: Vec<SurplusSet>,
    /// Their runs, which are none in a preview.
    pub queued: Vec<QueuedRun>,
}
