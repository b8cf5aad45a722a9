//! The figures that alarms watch.

use serde::{Deserialize, Serialize};

use super::state::ProviderState;
use crate::{
    job::JobType,
    money::caps::utc_day,
    settings::Settings,
    slots::record::{SlotRecord, SlotState},
    time::{HOUR, Timestamp},
};

/// After this many failed attempts in a row, a slot is overdue however young its trouble is.
const STUCK_AFTER: u32 = 3;

/// Counts over the providers that are neither paused nor blocked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Gauges {
    /// Slots that are stuck, or have been unhealthy or unchecked for longer than the schedule explains.
    pub overdue_slots: usize,
    /// Sets that are billed and fill no slot.
    pub surplus_sets: usize,
    /// Providers at which a cap has held an action back today.
    pub capped_providers: usize,
    /// Providers that keep losing sets.
    pub losing_providers: usize,
}

impl Gauges {
    /// All but the surplus, which the providers' states do not show.
    pub fn of<'a>(
        states: impl Iterator<Item = &'a ProviderState>,
        settings: &Settings,
        now: Timestamp,
    ) -> Self {
        let mut gauges = Self::default();
        if !settings.enabled_jobs.contains(&JobType::DataSetCreation) {
            return gauges;
        }
        let longer_than =
            |runs: u32, since: Timestamp| now > since + settings.creation_interval * runs + HOUR;
        // A run takes one action, so filling every slot takes as many runs as there are slots.
        let overdue = |slot: &&SlotRecord| {
            let since = if slot.state == SlotState::Live {
                slot.remark.as_ref().map(|it| it.since)
            } else {
                slot.since
            };
            slot.failures >= STUCK_AFTER
                || since.is_some_and(|since| longer_than(settings.slot_count + 2, since))
        };
        for state in states {
            let has_run = state.runs.last.contains_key(&JobType::DataSetCreation);
            gauges.overdue_slots += match state
                .slots
                .checked_at
                .map_or(has_run, |at| longer_than(3, at))
            {
                true => settings.slot_count as usize,
                false => state.slots.records.iter().filter(overdue).count(),
            };
            gauges.capped_providers += usize::from(
                state
                    .money
                    .capped_at
                    .is_some_and(|at| utc_day(at) == utc_day(now)),
            );
            gauges.losing_providers += usize::from(state.slots.losses.backoff(now).is_some());
        }
        gauges
    }
}
