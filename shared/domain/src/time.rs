//! Durations, and the [`Clock`] through which all other code learns the time.
//!
//! Callers supply the clock, so the same code runs on real time and on a test's simulated time.

use std::{pin::Pin, time::Duration};

pub use jiff::Timestamp;

/// One minute.
pub const MINUTE: Duration = Duration::from_secs(60);
/// One hour.
pub const HOUR: Duration = Duration::from_secs(60 * 60);
/// One day.
pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// A wait that a [`Clock`] has begun.
pub type Sleep = Pin<Box<dyn Future<Output = ()> + Send + Sync>>;

/// Tells the time and waits. Every lease, poll and retry goes through one, so a test can run days
/// in seconds.
pub trait Clock: Send + Sync {
    /// The present.
    fn now(&self) -> Timestamp;
    /// Ends once `duration` has passed.
    fn sleep(&self, duration: Duration) -> Sleep;
    /// Ends once it is `time`. It runs beside other work, so a simulated clock must not skip ahead
    /// to it.
    fn alarm(&self, time: Timestamp) -> Sleep;
}

/// The time from `earlier` to `later`, or zero if they are the other way round.
pub fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}

/// A time to the second, as people read it: `2027-01-04 12:00:05 UTC`.
pub fn in_words(time: Timestamp) -> String {
    time.strftime("%F %T UTC").to_string()
}
