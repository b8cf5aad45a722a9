//! The planner: from what was observed to at most one action.

use super::{
    action::{Action, Obstacle},
    observation::{Condition, Observation},
    record::SlotRecord,
};
use crate::{
    failure::Failure, ids::SlotIndex, money::caps::Spending, runs::state::ProviderState,
    settings::Settings, time::Timestamp,
};

/// What a run should do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Plan {
    /// Every slot is live.
    Settled,
    /// Take this action.
    Act(Action),
    /// No slot that needs an action can take one. This is the one to tell the operator about.
    Blocked(SlotIndex, Obstacle),
}

/// What limits one provider's actions, apart from the payer.
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    /// The caps.
    pub settings: &'a Settings,
    /// The provider's spending, losses and intents.
    pub state: &'a ProviderState,
    /// All providers' spending.
    pub fleet: &'a Spending,
    /// The present.
    pub now: Timestamp,
}

impl Limits<'_> {
    fn allow(self, action: Action) -> Result<(), Obstacle> {
        let Self {
            settings,
            state,
            fleet,
            now,
        } = self;
        let (kind, cap) = (action.cap(), settings.cap(action.cap()));
        let intent = state
            .slots
            .get(action.slot().0 as usize)
            .and_then(|slot| slot.intent.as_ref());
        match (action, state.losses.backoff(now)) {
            (Action::Create(_), Some(until)) => Err(Obstacle::Losses(until)),
            // It was counted when it was first signed.
            _ if intent.is_some_and(|intent| intent.action == action) => Ok(()),
            _ if state.spending.today(kind, now) >= cap.per_provider => Err(Obstacle::Cap(kind)),
            _ if fleet.today(kind, now) >= cap.fleet => Err(Obstacle::FleetCap(kind)),
            _ => Ok(()),
        }
    }
}

/// For each slot that is not live, its action or what holds that back. `payable` judges for the payer.
pub fn options(
    conditions: &[Condition],
    observation: &Observation,
    limits: Limits,
    payable: impl Fn(Action) -> Result<(), Failure>,
) -> Vec<Plan> {
    let allowed = |action| match action {
        // Marking the rows of a set that has ended signs nothing.
        Action::Repair(_, set) if !observation.is_unended(set) => Ok(action),
        _ => payable(action)
            .map_err(Obstacle::Payer)
            .and_then(|()| limits.allow(action))
            .map(|()| action),
    };
    let option = |(slot, condition): (SlotIndex, &Condition)| {
        Some(
            condition
                .need(slot)?
                .and_then(allowed)
                .map_or_else(|obstacle| Plan::Blocked(slot, obstacle), Plan::Act),
        )
    };
    (0..)
        .map(SlotIndex)
        .zip(conditions)
        .filter_map(option)
        .collect()
}

/// Chooses the lowest slot that can act. Slots that have failed twice in a row come last, and take turns.
pub fn choose(options: Vec<Plan>, records: &[SlotRecord]) -> Plan {
    let stuck_since = |slot: SlotIndex| {
        records
            .get(slot.0 as usize)
            .filter(|it| it.failures >= 2)?
            .attempted_at
    };
    let rank = |plan: &Plan| match plan {
        Plan::Act(action) => (0, stuck_since(action.slot())),
        Plan::Blocked(_, Obstacle::Payer(_)) => (1, None),
        _ => (2, None),
    };
    options
        .into_iter()
        .min_by_key(rank)
        .unwrap_or(Plan::Settled)
}
