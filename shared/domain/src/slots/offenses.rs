//! Keeping under Curio's throttle.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::Timestamp;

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
        let expiries = self
            .0
            .iter()
            .map(|&at| at + Self::WINDOW)
            .filter(|&expiry| now < expiry);
        expiries.min().filter(|_| self.left(now) == 0)
    }

    /// These and `count` more, which reach the provider no later than `by`.
    pub fn and(&self, count: usize, now: Timestamp, by: Timestamp) -> Self {
        let current = self.0.iter().copied().filter(|&at| now < at + Self::WINDOW);
        Self(current.chain(std::iter::repeat_n(by, count)).collect())
    }
}
