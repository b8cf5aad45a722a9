//! The planner: from the condition of a provider's slots to at most one action.
//!
//! It is pure, so a run and the `plan` command come to the same answer. [`options`] says for each
//! slot that is not live what it could do or why it cannot, and [`choose`] picks one of those.

use super::{
    action::{Action, Obstacle},
    observation::{Condition, Observation},
    record::SlotRecord,
    state::SlotsState,
};
use crate::{
    failure::Failure,
    ids::SlotIndex,
    money::caps::{CapReached, Spending},
    settings::Settings,
    time::Timestamp,
};

/// After this many failed attempts in a row, a slot lets the others go first.
const FAILURES_BEFORE_YIELDING: u32 = 2;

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
    /// The provider's losses and intents.
    pub slots: &'a SlotsState,
    /// This provider's capped actions.
    pub provider: &'a Spending,
    /// All providers' capped actions.
    pub fleet: &'a Spending,
    /// The present.
    pub now: Timestamp,
}

impl Limits<'_> {
    fn obstacle_to(self, action: Action) -> Option<Obstacle> {
        if let Action::Create(_) = action
            && let Some(until) = self.slots.losses.backoff(self.now)
        {
            return Some(Obstacle::Losses(until));
        }
        if self.was_counted(action) {
            return None;
        }
        let kind = action.cap();
        let cap = self.settings.cap(kind);
        if self.provider.today(kind, self.now) >= cap.per_provider {
            return Some(Obstacle::Cap(CapReached::Provider(kind)));
        }
        if self.fleet.today(kind, self.now) >= cap.fleet {
            return Some(Obstacle::Cap(CapReached::Fleet(kind)));
        }
        None
    }

    /// An action that has an intent was counted against the caps when it was first signed.
    fn was_counted(self, action: Action) -> bool {
        let record = self.slots.record(action.slot());
        let intent = record.and_then(|record| record.intent.as_ref());
        intent.is_some_and(|intent| intent.action == action)
    }
}

/// For each slot that is not live, its action or what holds that back.
///
/// `check_payer` fails for an action that the payer cannot pay for or that no key may sign.
pub fn options(
    conditions: &[Condition],
    observation: &Observation,
    limits: Limits,
    check_payer: impl Fn(Action) -> Result<(), Failure>,
) -> Vec<Plan> {
    let obstacle_to = |action| {
        // Marking the rows of a set that has ended signs nothing, so nothing holds it back.
        if let Action::Repair(_, set) = action
            && !observation.is_unended(set)
        {
            return None;
        }
        match check_payer(action) {
            Ok(()) => limits.obstacle_to(action),
            Err(failure) => Some(Obstacle::Payer(failure)),
        }
    };

    let mut options = Vec::new();
    for (index, condition) in (0..).zip(conditions) {
        let slot = SlotIndex(index);
        match condition.need(slot) {
            None => {}
            Some(Err(obstacle)) => options.push(Plan::Blocked(slot, obstacle)),
            Some(Ok(action)) => match obstacle_to(action) {
                Some(obstacle) => options.push(Plan::Blocked(slot, obstacle)),
                None => options.push(Plan::Act(action)),
            },
        }
    }
    options
}

/// The order in which options are preferred, the first variant most.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Preference {
    Act,
    /// Of the slots that keep failing, the one that has waited longest.
    ActAgain {
        last_attempt: Timestamp,
    },
    /// An operator can do something about this one, so it is the one to report.
    TellThePayer,
    Wait,
}

/// Chooses the lowest slot that can act. Slots that keep failing come last, and take turns.
pub fn choose(options: Vec<Plan>, records: &[SlotRecord]) -> Plan {
    let preferred = options
        .into_iter()
        .min_by_key(|option| preference(option, records));
    preferred.unwrap_or(Plan::Settled)
}

fn preference(option: &Plan, records: &[SlotRecord]) -> Preference {
    match option {
        Plan::Act(action) => {
            let record = records.get(action.slot().0 as usize);
            let failing = record.filter(|record| record.failures >= FAILURES_BEFORE_YIELDING);
            match failing.and_then(|record| record.attempted_at) {
                Some(last_attempt) => Preference::ActAgain { last_attempt },
                None => Preference::Act,
            }
        }
        Plan::Blocked(_, Obstacle::Payer(_)) => Preference::TellThePayer,
        Plan::Blocked(..) | Plan::Settled => Preference::Wait,
    }
}

#[cfg(test)]
mod tests;
