//! Repairing a slot: ending its dead set, and marking that set's Deal rows. A later run creates the replacement.

use alloy_primitives::U256;
use slotkeeper_domain::{
    failure::Step,
    ids::{DataSetId, SlotIndex},
    runs::record::{Outcome, Report},
    slots::{action::Action, record::SlotState},
};
use slotkeeper_runtime::inventory;
use tracing::{info, warn};

use super::{
    ObservedSlots,
    act::{commit, give_up},
};
use crate::{
    run::{Flow, Run},
    terminate,
};

pub async fn repair(
    run: &mut Run<'_>,
    observed: &ObservedSlots,
    slot: SlotIndex,
    id: DataSetId,
) -> Flow<Report> {
    let dead = observed.tracked(id);
    warn!(event = "dataset_terminated_detected", dataSetIndex = slot.0, dataSetId = %id, evidence = dead.cause(), "The set is dead");
    run.progress.data_set_id = Some(id);

    // Either way the set is saved as tracked before anything else, and so is owed its clean-up whatever happens next.
    let how = if observed.observation.is_unended(id) {
        commit(run, Action::Repair(slot, id), U256::from(id.0), Vec::new()).await?;
        let ended = terminate::end(run, &observed.head, &dead.set).await;
        ended.map_err(|why| give_up(run, slot, SlotState::Terminated, why))?
    } else {
        info!(event = "dataset_already_terminated", dataSetId = %id, "The set has ended already");
        run.save().await?;
        "had ended already"
    };

    run.step(Step::CleanUp);
    let (marked, now) = (
        inventory::record_end(run.app, id, dead.set.provider, dead.cause()).await?,
        run.now(),
    );
    run.state
        .tracked(id)
        .into_iter()
        .for_each(|tracked| tracked.marked = true);
    run.state.note_loss(id, slot, now);
    run.state.slot(slot).enter(SlotState::Missing, None, now);
    info!(event = "data_set_repair_completed", dataSetId = %id, dealsAffected = marked, "A later run replaces the set");
    Ok(Outcome::Repaired.because(format!(
        "slot {slot}: set {id} {how}; Deal rows marked: {marked}"
    )))
}
