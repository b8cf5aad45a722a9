//! Repairing a slot: ending its dead set, and marking that set's Deal rows as cleaned up.
//!
//! A later run creates the replacement. The set is saved as tracked before it is ended, so a run
//! that dies at any point here leaves the rest to the next.

use alloy_primitives::U256;
use slotkeeper_domain::{
    failure::{Failure, Step},
    ids::{DataSetId, SlotIndex},
    runs::record::Outcome,
    slots::{
        action::{Action, Obstacle},
        record::SlotState,
    },
};
use slotkeeper_runtime::ended;
use tracing::{info, warn};

use super::attempt::{self, Attempted};
use crate::{
    paid::{
        intent::{self, Clearance},
        terminate,
    },
    run::Run,
    slots::ObservedSlots,
};

/// Repairs `slot`, whose set `id` is dead.
pub async fn repair(
    run: &mut Run<'_>,
    observed: &ObservedSlots,
    slot: SlotIndex,
    id: DataSetId,
) -> Result<Attempted, Failure> {
    let dead = observed.tracked(id);
    warn!(
        event = "dataset_terminated_detected",
        dataSetIndex = slot.0,
        dataSetId = %id,
        evidence = dead.cause(),
        "The set is dead"
    );
    run.progress.data_set_id = Some(id);

    let how = if observed.observation.is_unended(id) {
        // A set ends once, so its id serves as the action's number.
        let number = U256::from(id.0);
        let clearance = intent::record(run, Action::Repair(slot, id), number, Vec::new()).await?;
        if let Clearance::Denied(cap) = clearance {
            return Ok(Attempted::HeldBack(Obstacle::Cap(cap)));
        }
        match terminate::end(run, &observed.payer, &dead.set).await {
            Ok(ended_by) => ended_by.to_string(),
            Err(why) => return Err(attempt::give_up(run, slot, SlotState::Terminated, why)),
        }
    } else {
        info!(event = "dataset_already_terminated", dataSetId = %id, "The set has ended already");
        run.save().await?;
        "had ended already".to_owned()
    };

    run.step(Step::CleanUp);
    let marked = ended::record(run.app, id, dead.set.provider, dead.cause()).await?;
    vacate(run, slot, id);
    info!(
        event = "data_set_repair_completed",
        dataSetId = %id,
        dealsAffected = marked,
        "A later run replaces the set"
    );
    let detail = format!("slot {slot}: set {id} {how}; Deal rows marked: {marked}");
    Ok(Attempted::Done(Outcome::Repaired.because(detail)))
}

fn vacate(run: &mut Run<'_>, slot: SlotIndex, id: DataSetId) {
    let now = run.now();
    let state = &mut run.state.slots;
    if let Some(tracked) = state.tracked_mut(id) {
        tracked.marked = true;
    }
    state.note_loss(id, slot, now);
    state.record_mut(slot).enter(SlotState::Missing, None, now);
}
