//! Daily caps on paid actions, which keep an unattended stack from spending without bound.
//!
//! Each kind of action has one cap for a provider and one for all providers together, the fleet.
//! Both start afresh at midnight UTC. To cap a new kind of action, add it to [`Capped`].

use std::collections::BTreeMap;

use jiff::{civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::time::Timestamp;

/// The kinds of paid action that have a daily cap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Capped {
    /// Creating a set, or seeding an empty one.
    Creations,
    /// Ending a set.
    Terminations,
}

impl Capped {
    /// Every kind.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }
}

/// A daily limit on one kind of paid action.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DailyCap {
    /// At one provider.
    pub per_provider: u32,
    /// At all providers together.
    pub fleet: u32,
}

/// A cap that allows no more actions today.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
pub enum CapReached {
    /// The cap for one provider.
    #[display("the provider's daily cap on {_0} is reached")]
    Provider(Capped),
    /// The cap for all providers together.
    #[display("the fleet's daily cap on {_0} is reached")]
    Fleet(Capped),
}

/// The day that caps are counted in.
pub fn utc_day(time: Timestamp) -> Date {
    TimeZone::UTC.to_datetime(time).date()
}

/// One provider's, or the fleet's, capped actions on the last day that had any.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spending {
    day: Option<Date>,
    /// By the name of the kind, so that a row with a kind from a later release still opens.
    #[serde(flatten)]
    counts: BTreeMap<String, u32>,
}

impl Default for Spending {
    /// Every kind is written out even at zero, since earlier releases require each that they know.
    fn default() -> Self {
        let zeros = Capped::all().map(|kind| (kind.to_string(), 0));
        Self {
            day: None,
            counts: zeros.collect(),
        }
    }
}

impl Spending {
    /// How many actions of this kind the day of `now` has had.
    pub fn today(&self, kind: Capped, now: Timestamp) -> u32 {
        if self.day != Some(utc_day(now)) {
            return 0;
        }
        self.counts.get(&kind.to_string()).copied().unwrap_or(0)
    }

    /// Counts `actions` more on the day of `now`, and forgets any other day's.
    pub fn add(&mut self, kind: Capped, actions: u32, now: Timestamp) {
        let today = Some(utc_day(now));
        if self.day != today {
            *self = Self::default();
            self.day = today;
        }
        *self.counts.entry(kind.to_string()).or_default() += actions;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at(time: &str) -> Timestamp {
        time.parse().unwrap()
    }

    #[test]
    fn each_kind_is_counted_apart_and_starts_afresh_at_midnight_utc() {
        let evening = at("2027-01-01T23:59:59Z");
        let midnight = at("2027-01-02T00:00:00Z");
        let mut spending = Spending::default();
        spending.add(Capped::Creations, 2, evening);
        spending.add(Capped::Creations, 1, evening);
        spending.add(Capped::Terminations, 1, evening);
        assert_eq!(spending.today(Capped::Creations, evening), 3);
        assert_eq!(spending.today(Capped::Terminations, evening), 1);
        assert_eq!(spending.today(Capped::Creations, midnight), 0);

        spending.add(Capped::Terminations, 1, midnight);
        assert_eq!(spending.today(Capped::Creations, midnight), 0);
        assert_eq!(spending.today(Capped::Terminations, midnight), 1);
    }

    #[test]
    fn it_is_stored_with_both_counts_that_format_1_requires() {
        let mut spending = Spending::default();
        spending.add(Capped::Creations, 1, at("2027-01-01T12:00:00Z"));
        let stored = serde_json::to_value(spending).unwrap();
        assert_eq!(stored["day"], "2027-01-01");
        assert_eq!(stored["creations"], 1);
        assert_eq!(stored["terminations"], 0);
    }

    #[test]
    fn a_count_of_an_unknown_kind_is_kept() {
        let stored = json!({"day": "2027-01-01", "creations": 1, "terminations": 0, "pulls": 4});
        let spending: Spending = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(serde_json::to_value(spending).unwrap(), stored);
    }
}
