//! Daily windows in which providers are left alone.

use std::time::Duration;

use jiff::{civil::Time, tz::TimeZone};

use crate::time::{DAY, Timestamp};

/// Daily maintenance windows, in UTC. A window may cross midnight.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MaintenanceWindows {
    /// When each window opens. Empty when windows are off.
    pub starts: Vec<Time>,
    /// How long each stays open.
    pub length: Duration,
}

impl MaintenanceWindows {
    /// The end of the window that work starting at `now` would run into, if it took all of `duration`.
    pub fn blocks_until(&self, now: Timestamp, duration: Duration) -> Option<Timestamp> {
        let today = TimeZone::UTC.to_datetime(now).date();
        self.starts
            .iter()
            .filter_map(|&start| TimeZone::UTC.to_timestamp(today.to_datetime(start)).ok())
            .flat_map(|opens| [opens - DAY, opens, opens + DAY])
            .filter(|&opens| opens < now + duration && now < opens + self.length)
            .map(|opens| opens + self.length)
            .max()
    }
}
