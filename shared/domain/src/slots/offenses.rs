//! Keeping under the throttle of Curio, the providers' server.
//!
//! Curio counts each request to add pieces to a dead or unknown set as an *offense*, and blocks an
//! IP for five minutes at the fifth within 60 seconds. Such a request is also the only way to learn
//! that a set is dead. So each one that might offend is counted here before it is sent, and no more
//! than three are risked in any minute.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::Timestamp;

/// When each request that a provider may have counted as an offense reached it, at the latest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offenses(Vec<Timestamp>);

impl Offenses {
    /// Curio tolerates four. One is left for another caller behind the same address.
    const BUDGET: usize = 3;
    /// Curio's window, and a little for clocks that differ.
    const WINDOW: Duration = Duration::from_secs(62);

    /// How many more can be risked at `now`.
    pub fn left(&self, now: Timestamp) -> usize {
        Self::BUDGET.saturating_sub(self.recent(now).count())
    }

    /// When the next can be risked, if none can at `now`.
    pub fn next_allowed(&self, now: Timestamp) -> Option<Timestamp> {
        if self.left(now) > 0 {
            return None;
        }
        let oldest = self.recent(now).min()?;
        Some(oldest + Self::WINDOW)
    }

    /// These and `count` more, which reach the provider no later than `by`.
    pub fn and(&self, count: usize, now: Timestamp, by: Timestamp) -> Self {
        let mut times: Vec<_> = self.recent(now).collect();
        times.extend(std::iter::repeat_n(by, count));
        Self(times)
    }

    /// Those that Curio may still be counting.
    fn recent(&self, now: Timestamp) -> impl Iterator<Item = Timestamp> {
        self.0
            .iter()
            .copied()
            .filter(move |&at| now < at + Self::WINDOW)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::testing::{at, seeded};

    #[test]
    fn a_spent_budget_reopens_when_its_oldest_offense_lapses() {
        let two = Offenses::default().and(2, at(0), at(10));
        assert_eq!(two.next_allowed(at(20)), None);
        let three = two.and(1, at(20), at(30));
        let reopens = three.next_allowed(at(30)).unwrap();
        assert_eq!(three.left(reopens - Duration::from_secs(1)), 0);
        assert_eq!(three.left(reopens), 2);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_minute_at_the_provider_has_four_offenses_however_they_are_delayed(
            runs in vec((0..40_i64, 0..=10_i64, 1..4_usize), 1..30),
        ) {
            let mut offenses = Offenses::default();
            let mut now = 0;
            let mut arrivals = Vec::new();
            for (pause, delay, wanted) in runs {
                now += pause;
                let sent = offenses.left(at(now)).min(wanted);
                offenses = offenses.and(sent, at(now), at(now + 10));
                arrivals.extend(vec![now + delay; sent]);
            }
            arrivals.sort();
            prop_assert!(arrivals.windows(4).all(|four| four[3] - four[0] > 60));
        }
    }
}
