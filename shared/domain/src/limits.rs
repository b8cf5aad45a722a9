//! What keeps an unattended stack from spending or probing without bound.

use std::{collections::BTreeSet, time::Duration};

use jiff::{civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::{
    ids::{DataSetId, SlotIndex},
    time::{DAY, HOUR, Timestamp},
};

/// The kinds of paid action that have a daily cap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Capped {
    /// Creating a set, or seeding an empty one.
    Creations,
    /// Ending a set.
    Terminations,
}

/// The day that caps are counted in.
pub fn utc_day(time: Timestamp) -> Date {
    TimeZone::UTC.to_datetime(time).date()
}

/// One provider's, or the fleet's, capped actions on the last day that had any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spending {
    day: Option<Date>,
    creations: u32,
    terminations: u32,
}

impl Spending {
    /// These counts, on `day`.
    pub fn on(day: Date, creations: u32, terminations: u32) -> Self {
        Self { day: Some(day), creations, terminations }
    }

    /// How many actions of this kind the day of `now` has had.
    pub fn today(&self, kind: Capped, now: Timestamp) -> u32 {
        match kind {
            _ if self.day != Some(utc_day(now)) => 0,
            Capped::Creations => self.creations,
            Capped::Terminations => self.terminations,
        }
    }

    /// Counts one more.
    pub fn count(&mut self, kind: Capped, now: Timestamp) {
        let after = |counted| self.today(counted, now) + u32::from(counted == kind);
        *self = Self::on(utc_day(now), after(Capped::Creations), after(Capped::Terminations));
    }
}

/// The probes that a provider may have counted against this caller.
///
/// Curio blocks an IP for five minutes at its fifth request about a dead or unknown set within 60 seconds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offenses(Vec<Timestamp>);

impl Offenses {
    /// Curio tolerates four. One is left for another caller behind the same address.
    const BUDGET: usize = 3;
    /// Curio's window, and a little for clocks that differ.
    const WINDOW: Duration = Duration::from_secs(62);

    /// How many more can be risked at `now`.
    pub fn left(&self, now: Timestamp) -> usize {
        Self::BUDGET.saturating_sub(self.0.iter().filter(|&&at| now < at + Self::WINDOW).count())
    }

    /// When the next can be risked, if none can at `now`.
    pub fn next_allowed(&self, now: Timestamp) -> Option<Timestamp> {
        let expiries = self.0.iter().map(|&at| at + Self::WINDOW).filter(|&expiry| now < expiry);
        expiries.min().filter(|_| self.left(now) == 0)
    }

    /// These and `count` more, which reach the provider no later than `by`.
    pub fn and(&self, count: usize, now: Timestamp, by: Timestamp) -> Self {
        let current = self.0.iter().copied().filter(|&at| now < at + Self::WINDOW);
        Self(current.chain(std::iter::repeat_n(by, count)).collect())
    }
}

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
        let days = self.0.iter().map(|loss| utc_day(loss.at)).collect::<BTreeSet<_>>().len();
        let in_one_slot =
            self.0.iter().map(|loss| self.0.iter().filter(|other| other.slot == loss.slot).count()).max()?;
        let doublings = days.max(in_one_slot.saturating_sub(2)).checked_sub(3)?;
        Some(self.0.iter().map(|loss| loss.at).max()? + HOUR * (6 << doublings.min(4))).filter(|&until| now < until)
    }
}
