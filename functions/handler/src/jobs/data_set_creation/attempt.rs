//! What the three actions on a slot share: where the intent is kept, and how an attempt ends.
//!
//! A slot is pending from the moment that its intent is stored until the chain shows the action or
//! the provider refuses it.

use slotkeeper_domain::{
    failure::Failure,
    ids::{DataSetId, SlotIndex},
    money::{caps::Capped, intent::Intent},
    runs::{record::Report, state::ProviderState},
    slots::{
        action::{Action, Obstacle},
        record::SlotState,
    },
};
use tracing::info;

use crate::{
    paid::{confirm::Unconfirmed, intent::PaidAction},
    run::Run,
};

/// How an attempt at an action has ended, if it did not fail.
pub enum Attempted {
    Done(Report),
    /// Nothing was signed.
    HeldBack(Obstacle),
}

impl PaidAction for Action {
    fn capped_as(self) -> Capped {
        self.cap()
    }

    fn earlier_intent(self, state: &ProviderState) -> Option<&Intent<Self>> {
        state.slots.record(self.slot())?.intent.as_ref()
    }

    fn keep(intent: Intent<Self>, state: &mut ProviderState) {
        let record = state.slots.record_mut(intent.action.slot());
        record.intent = Some(intent);
        record.state = SlotState::Pending;
    }
}

/// Leaves the slot pending or, if its action was refused, puts it back in the state it had
/// `before`.
pub fn give_up(run: &mut Run<'_>, slot: SlotIndex, before: SlotState, why: Unconfirmed) -> Failure {
    if let Unconfirmed::Refused(_) = why {
        let record = run.state.slots.record_mut(slot);
        record.state = before;
        if let Some(intent) = &mut record.intent {
            intent.under_way = false;
        }
    }
    why.failure()
}

/// Notes that `set` now fills `slot`, which is in `state` because of it.
pub fn fill(run: &mut Run<'_>, slot: SlotIndex, state: SlotState, set: DataSetId) {
    info!(
        event = "data_set_provisioning_progress",
        dataSetIndex = slot.0,
        dataSetId = %set,
        "The slot is {state}"
    );
    let now = run.now();
    run.progress.data_set_id = Some(set);
    run.state
        .slots
        .record_mut(slot)
        .enter(state, Some(set), now);
}
