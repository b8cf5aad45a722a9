//! What keeps an unattended stack from spending or probing without bound.

use jiff::{civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::time::Timestamp;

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
        Self {
            day: Some(day),
            creations,
            terminations,
        }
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
        *self = Self::on(
            utc_day(now),
            after(Capped::Creations),
            after(Capped::Terminations),
        );
    }
}
