//! Backing off from a provider that keeps losing sets.

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    ids::{DataSetId, SlotIndex},
    money::caps::utc_day,
    time::{DAY, HOUR, Timestamp},
};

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
    const MEMORY: Duration = DAY.saturating_mul(7);
    /// Keeps the row small when every slot is lost again and again.
    const MAX: usize = 300;

    /// Notes a loss, once for each set.
    pub fn note(&mut self, set: DataSetId, slot: SlotIndex, at: Timestamp) {
        self.0.retain(|loss| at < loss.at + Self::MEMORY);
        if self.0.iter().all(|loss| loss.set != set) {
            self.0.push(Loss { set, slot, at });
            self.0.drain(..self.0.len().saturating_sub(Self::MAX));
        }
    }

    /// Until when nothing is created, if the provider keeps losing sets.
    ///
    /// One outage that takes every set counts once. Losses on three days, or five in one slot, pause creation for six
    /// hours, and each further one doubles that, up to four days.
    pub fn backoff(&self, now: Timestamp) -> Option<Timestamp> {
        let days = self
            .0
            .iter()
            .map(|loss| utc_day(loss.at))
            .collect::<BTreeSet<_>>()
            .len();
        let in_one_slot = self
            .0
            .iter()
            .map(|loss| {
                self.0
                    .iter()
                    .filter(|other| other.slot == loss.slot)
                    .count()
            })
            .max()?;
        let doublings = days.max(in_one_slot.saturating_sub(2)).checked_sub(3)?;
        Some(self.0.iter().map(|loss| loss.at).max()? + HOUR * (6 << doublings.min(4)))
            .filter(|&until| now < until)
    }
}
