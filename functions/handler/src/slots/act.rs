//! What every action on a slot goes through: its intent, the caps, and the record of how it went.

use alloy_primitives::U256;
use slotkeeper_aws::table::Write;
use slotkeeper_domain::{
    ids::SlotIndex,
    runs::record::{Outcome, Report},
    slots::{
        action::{Action, Obstacle},
        record::{Intent, SlotState},
    },
};

use super::{ObservedSlots, create, repair};
use crate::{
    run::{Flow, Run},
    submit::Unconfirmed,
};

pub async fn take(run: &mut Run<'_>, observed: &ObservedSlots, action: Action) -> Flow<Report> {
    let (slot, now) = (action.slot(), run.now());
    // A second delivery may finish what the first began, and nothing else.
    if let Some(begun) = run
        .state
        .last_action
        .as_ref()
        .filter(|it| it.run == run.id && it.action != action)
    {
        let detail = format!(
            "an earlier delivery of this run has acted on slot {}",
            begun.action.slot()
        );
        return Ok(Outcome::Waiting.because(detail));
    }
    run.progress.slot = Some(slot);
    run.state.begin(run.id, action, now);
    let result = match action {
        Action::Create(_) => create::create(run, observed, slot).await,
        Action::Seed(_, set) => create::seed(run, observed, slot, set).await,
        Action::Repair(_, set) => repair::repair(run, observed, slot, set).await,
    };
    let record = run.state.slot(slot);
    record.remark(
        result.as_ref().err().map(|report| report.detail.clone()),
        now,
    );
    if result.is_ok() {
        record.succeed();
    }
    result
}

/// Records that `action` is about to be signed under `number`, and counts it against the caps unless it was before.
/// `writes` are made with it.
///
/// Nothing is signed for a slot until this has returned, which it does only while the run holds the lease.
pub async fn commit(
    run: &mut Run<'_>,
    action: Action,
    number: U256,
    mut writes: Vec<Write>,
) -> Flow<()> {
    let (slot, kind, now) = (action.slot(), action.cap(), run.now());
    let cap = run.app.settings.cap(kind);
    let earlier = run
        .state
        .slot(slot)
        .intent
        .clone()
        .filter(|it| (it.action, it.number) == (action, number));
    let is_new = earlier.is_none();
    // The planner lets an action through that has an intent, which may turn out to be under an earlier number.
    if is_new && run.state.spending.today(kind, now) >= cap.per_provider.min(cap.fleet) {
        return Err(held_back(run, slot, &Obstacle::Cap(kind)));
    }
    writes.extend(is_new.then(|| run.app.table.count_against_fleet(kind, cap.fleet)));
    let saved = run.save_if(writes, |state| {
        if is_new {
            state.spending.count(kind, now);
        }
        let record = state.slot(slot);
        record.intent = Some(Intent {
            action,
            number,
            since: earlier.map_or(now, |it| it.since),
            under_way: true,
        });
        record.state = SlotState::Pending;
    });
    if saved.await? {
        Ok(())
    } else {
        Err(held_back(run, slot, &Obstacle::FleetCap(kind)))
    }
}

/// Leaves the slot pending or, when nobody is carrying its action out, puts it back in the state it had `before`.
pub fn give_up(run: &mut Run<'_>, slot: SlotIndex, before: SlotState, why: Unconfirmed) -> Report {
    if matches!(why, Unconfirmed::Refused(_)) {
        let record = run.state.slot(slot);
        record.state = before;
        record
            .intent
            .iter_mut()
            .for_each(|intent| intent.under_way = false);
    }
    why.failure().into()
}

/// The report of a run that `obstacle` has kept from acting on `slot`.
pub fn held_back(run: &mut Run<'_>, slot: SlotIndex, obstacle: &Obstacle) -> Report {
    let now = run.now();
    run.progress.slot = Some(slot);
    run.state.note_obstacle(slot, obstacle, now);
    let waiting = Outcome::Waiting.because(format!("slot {slot}: {obstacle}"));
    match obstacle {
        Obstacle::Payer(failure) => failure.clone().into(),
        Obstacle::Confirmations(_) => waiting.retry_at(run.confirmed_by()),
        Obstacle::Cap(_) | Obstacle::FleetCap(_) | Obstacle::Losses(_) => waiting,
    }
}
