//! Daily maintenance windows, in which providers are left alone.
//!
//! A run does not start if it could still be going when a window opens. It waits for that window's
//! end instead.

use std::time::Duration;

use jiff::{civil::Time, tz::TimeZone};

use crate::time::{DAY, Timestamp};

/// Daily maintenance windows, in UTC. A window may cross midnight.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MaintenanceWindows {
    /// When each window opens, earliest first. Empty when windows are off.
    pub starts: Vec<Time>,
    /// How long each stays open.
    pub length: Duration,
}

impl MaintenanceWindows {
    /// The end of the window that work starting at `now` would run into, if it took all of
    /// `duration`.
    pub fn blocks_until(&self, now: Timestamp, duration: Duration) -> Option<Timestamp> {
        let mut latest_end = None;
        for opens in self.openings_around(now) {
            let closes = opens + self.length;
            if opens < now + duration && now < closes {
                latest_end = latest_end.max(Some(closes));
            }
        }
        latest_end
    }

    /// Whether a run of `duration` fits between two windows at some time of the day.
    pub(super) fn leave_time_for(&self, duration: Duration) -> bool {
        let Some((first, last)) = self.starts.first().zip(self.starts.last()) else {
            return true;
        };
        let overnight = DAY - first.duration_until(*last).unsigned_abs();
        let mut longest = overnight;
        for pair in self.starts.windows(2) {
            longest = longest.max(pair[0].duration_until(pair[1]).unsigned_abs());
        }
        longest > self.length + duration
    }

    /// The openings of yesterday, today and tomorrow, since both a window and a run can cross
    /// midnight.
    fn openings_around(&self, now: Timestamp) -> Vec<Timestamp> {
        let today = TimeZone::UTC.to_datetime(now).date();
        let mut openings = Vec::new();
        for &start in &self.starts {
            if let Ok(opens) = TimeZone::UTC.to_timestamp(today.to_datetime(start)) {
                openings.extend([opens - DAY, opens, opens + DAY]);
            }
        }
        openings
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{
        testing::{at, seeded},
        time::MINUTE,
    };

    fn twenty_minutes_from(minute: i64) -> MaintenanceWindows {
        MaintenanceWindows {
            starts: vec![Time::constant(
                (minute / 60) as i8,
                (minute % 60) as i8,
                0,
                0,
            )],
            length: MINUTE * 20,
        }
    }

    #[test]
    fn a_run_may_end_as_a_window_opens_and_start_as_it_closes() {
        let windows = twenty_minutes_from(0);
        let blocked_until = |second| windows.blocks_until(at(second), MINUTE);
        assert_eq!(blocked_until(-60), None);
        assert_eq!(blocked_until(-59), Some(at(1_200)));
        assert_eq!(blocked_until(1_199), Some(at(1_200)));
        assert_eq!(blocked_until(1_200), None);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_run_is_held_just_when_one_of_its_minutes_is_in_a_window_even_across_midnight(
            opens in -30..30_i64,
            starts in -60..60_i64,
            minutes in 1..15_i64,
        ) {
            let windows = twenty_minutes_from(opens.rem_euclid(24 * 60));
            let meets = (starts..starts + minutes).any(|it| (opens..opens + 20).contains(&it));
            let until = windows.blocks_until(at(starts * 60), MINUTE * minutes as u32);
            prop_assert_eq!(until, meets.then(|| at((opens + 20) * 60)));
        }
    }
}
