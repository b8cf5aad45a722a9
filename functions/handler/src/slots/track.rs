//! Deciding which sets a provider's runs go on tracking.
//!
//! A set is tracked while it fills a slot, and afterwards for as long as a reorg could bring it
//! back. One that has ended is let go only after its end is recorded and its Deal rows are marked,
//! so a run that dies in between leaves that work to the next.

use std::collections::BTreeSet;

use slotkeeper_domain::{
    failure::Failure,
    ids::DataSetId,
    slots::{
        observation::{Candidate, Observation, SetStatus},
        tracked::TrackedSet,
    },
};
use slotkeeper_runtime::ended;

use crate::run::Run;

/// Records the end of each set that has ended for good and is none of the slots' `occupants`.
///
/// An occupant that has ended is left to the slot's repair.
pub async fn record_ended_sets(
    run: &Run<'_>,
    observation: &Observation,
    occupants: &BTreeSet<DataSetId>,
) -> Result<(), Failure> {
    for Candidate { tracked, status } in &observation.candidates {
        let set = &tracked.set;
        if *status == SetStatus::Ended && !occupants.contains(&set.id) {
            ended::record(run.app, set.id, set.provider, tracked.cause()).await?;
        }
    }
    Ok(())
}

/// The slots' `occupants`, and the sets that a reorg could still bring back.
pub fn sets_to_track(
    observation: &Observation,
    occupants: &BTreeSet<DataSetId>,
) -> Vec<TrackedSet> {
    let mut kept = Vec::new();
    for Candidate { tracked, status } in &observation.candidates {
        let may_come_back = matches!(status, SetStatus::Ending | SetStatus::Undoing);
        if may_come_back || occupants.contains(&tracked.set.id) {
            kept.push(tracked.clone());
        }
    }
    kept
}
