//! Backing off from a provider that keeps losing sets.
//!
//! A *loss* is a slot's set that died and has to be replaced. Every replacement costs the payer, so
//! repeated losses within a week pause creation at that provider. One outage that takes all of its
//! sets at once does not.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{
    ids::{DataSetId, SlotIndex},
    money::caps::utc_day,
    time::{DAY, HOUR, Timestamp},
};

/// How long a loss counts.
const MEMORY: Duration = DAY.saturating_mul(7);
/// Keeps the row small when every slot is lost again and again.
const MAX_LOSSES: usize = 300;
/// Losses on this many days start a pause.
const DAYS_TO_PAUSE: usize = 3;
/// So do this many losses in one slot, however close together.
const REPEATS_TO_PAUSE: usize = 5;
/// The first pause, counted from the latest loss.
const FIRST_PAUSE: Duration = HOUR.saturating_mul(6);
/// Bounds a pause at four days, so that a provider that has recovered gets its sets back.
const MAX_DOUBLINGS: usize = 4;

/// The sets that one provider has lost within the last week.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Losses(Vec<Loss>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Loss {
    set: DataSetId,
    slot: SlotIndex,
    at: Timestamp,
}

impl Losses {
    /// Notes a loss, once for each set.
    pub fn note(&mut self, set: DataSetId, slot: SlotIndex, at: Timestamp) {
        self.0.retain(|loss| at < loss.at + MEMORY);
        if self.0.iter().any(|loss| loss.set == set) {
            return;
        }
        self.0.push(Loss { set, slot, at });
        let excess = self.0.len().saturating_sub(MAX_LOSSES);
        self.0.drain(..excess);
    }

    /// Until when nothing is created, if the provider keeps losing sets.
    ///
    /// One outage that takes every set counts once. Losses on three days, or five in one slot,
    /// pause creation for six hours, and each further one doubles that, up to four days.
    pub fn backoff(&self, now: Timestamp) -> Option<Timestamp> {
        let further_days = self.days_with_a_loss().checked_sub(DAYS_TO_PAUSE);
        let further_repeats = self.most_in_one_slot().checked_sub(REPEATS_TO_PAUSE);
        let doublings = further_days.max(further_repeats)?;
        let pause = FIRST_PAUSE * (1 << doublings.min(MAX_DOUBLINGS));
        let latest = self.0.iter().map(|loss| loss.at).max()?;
        let until = latest + pause;
        (now < until).then_some(until)
    }

    fn days_with_a_loss(&self) -> usize {
        let days: BTreeSet<_> = self.0.iter().map(|loss| utc_day(loss.at)).collect();
        days.len()
    }

    fn most_in_one_slot(&self) -> usize {
        let mut counts = BTreeMap::new();
        for loss in &self.0 {
            *counts.entry(loss.slot).or_insert(0) += 1;
        }
        counts.into_values().max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{testing::at, time::between};

    /// The hours of the pause that follows losses in these slots on these days.
    fn pause_after(slots_and_days: impl IntoIterator<Item = (u32, u32)>) -> Option<u64> {
        let mut losses = Losses::default();
        let mut now = at(0);
        for (set, (slot, day)) in (1..).zip(slots_and_days) {
            now = at(0) + DAY * day;
            // A second delivery of the run notes the same loss again.
            losses.note(DataSetId(set), SlotIndex(slot), now);
            losses.note(DataSetId(set), SlotIndex(slot), now);
        }
        let until = losses.backoff(now)?;
        assert_eq!(losses.backoff(until), None);
        Some(between(now, until).as_secs() / 3_600)
    }

    #[test]
    fn one_outage_that_takes_every_set_pauses_nothing() {
        assert_eq!(pause_after((0..100).map(|slot| (slot, 0))), None);
    }

    #[test]
    fn a_third_day_with_a_loss_pauses_for_six_hours_and_each_further_one_doubles_that() {
        let after_days = |days| pause_after((0..days).map(|day| (day, day)));
        assert_eq!(
            [2, 3, 4, 5].map(after_days),
            [None, Some(6), Some(12), Some(24)]
        );
    }

    #[test]
    fn a_fifth_loss_in_one_slot_pauses_and_no_pause_passes_four_days() {
        let after_losses = |count| pause_after(vec![(0, 0); count]);
        assert_eq!(
            [4, 5, 6, 50].map(after_losses),
            [None, Some(6), Some(12), Some(96)]
        );
    }

    #[test]
    fn a_loss_is_forgotten_after_a_week() {
        assert_eq!(pause_after([(0, 0), (1, 1), (2, 6)]), Some(6));
        assert_eq!(pause_after([(0, 0), (1, 1), (2, 7)]), None);
    }
}
