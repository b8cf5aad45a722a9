//! The counts that alarms watch, worked out from what the providers' runs have stored.
//!
//! Work that is merely waiting its turn raises no alarm: a slot is overdue only once the schedule
//! can no longer explain the delay.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::state::ProviderState;
use crate::{
    job::JobType,
    money::caps::utc_day,
    settings::Settings,
    slots::record::{SlotRecord, SlotState},
    time::{HOUR, Timestamp},
};

/// The runs that a slot may take beyond one for each slot, since a repair and a wait come before a
/// creation.
const SPARE_RUNS: u32 = 2;
/// After this many intervals without a complete check, all of a provider's slots are overdue.
const UNCHECKED_RUNS: u32 = 3;

/// After this many failed attempts in a row, a slot is overdue however young its trouble is.
const STUCK_AFTER: u32 = 3;

/// Counts over the providers that are neither paused nor blocked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Gauges {
    /// Slots that are stuck, or have been unhealthy or unchecked for longer than the schedule
    /// explains.
    pub overdue_slots: usize,
    /// Sets that are billed and fill no slot.
    pub surplus_sets: usize,
    /// Providers at which a cap has held an action back today.
    pub capped_providers: usize,
    /// Providers that keep losing sets.
    pub losing_providers: usize,
}

impl Gauges {
    /// Every count but `surplus_sets`, which the providers' states do not show.
    pub fn of<'a>(
        states: impl Iterator<Item = &'a ProviderState>,
        settings: &Settings,
        now: Timestamp,
    ) -> Self {
        let mut gauges = Self::default();
        if !settings.enabled_jobs.contains(&JobType::DataSetCreation) {
            return gauges;
        }
        for state in states {
            gauges.overdue_slots += overdue_slots(state, settings, now);
            if state.money.capped_at.map(utc_day) == Some(utc_day(now)) {
                gauges.capped_providers += 1;
            }
            if state.slots.losses.backoff(now).is_some() {
                gauges.losing_providers += 1;
            }
        }
        gauges
    }
}

fn overdue_slots(state: &ProviderState, settings: &Settings, now: Timestamp) -> usize {
    let is_unchecked = match state.slots.checked_at {
        Some(checked_at) => now > checked_at + time_for(UNCHECKED_RUNS, settings),
        None => state.runs.last.contains_key(&JobType::DataSetCreation),
    };
    if is_unchecked {
        return settings.slot_count as usize;
    }
    state
        .slots
        .records
        .iter()
        .filter(|slot| is_overdue(slot, settings, now))
        .count()
}

fn is_overdue(slot: &SlotRecord, settings: &Settings, now: Timestamp) -> bool {
    if slot.failures >= STUCK_AFTER {
        return true;
    }
    let troubled_since = match slot.state {
        SlotState::Live => slot.remark.as_ref().map(|remark| remark.since),
        _ => slot.since,
    };
    // A run takes one action, so filling every slot takes as many runs as there are slots.
    let allowed = time_for(settings.slot_count + SPARE_RUNS, settings);
    troubled_since.is_some_and(|since| now > since + allowed)
}

/// How long this many scheduled runs take to come, with an hour to spare for deferrals.
fn time_for(runs: u32, settings: &Settings) -> Duration {
    settings.creation_interval * runs + HOUR
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    #[test]
    fn a_slot_is_overdue_at_its_third_failure_and_all_are_once_checks_stop() {
        let settings = Settings::example("MIN_NUM_DATASETS_FOR_CHECKS=5");
        let failed = |failures| SlotRecord {
            failures,
            ..SlotRecord::default()
        };
        let mut state = ProviderState::default();
        state.slots.records = vec![failed(2), failed(3)];
        state.slots.checked_at = Some(at(0));
        let overdue_after =
            |hours| Gauges::of([&state].into_iter(), &settings, at(0) + HOUR * hours).overdue_slots;
        assert_eq!(overdue_after(3), 1);
        assert_eq!(overdue_after(5), 5);
    }
}
