//! Turning a failure that waiting cures, such as a rate limit, into a later run.
//!
//! The wait doubles for as long as the job keeps being deferred, from a minute up to an hour.

use std::time::Duration;

use slotkeeper_domain::{
    failure::Reason,
    runs::record::{Outcome, Report, RunRecord},
    time::{self, HOUR, MINUTE, Timestamp},
};
use slotkeeper_filecoin::curio::THROTTLE_BLOCK;

/// `report` as a deferral with a time to run again, if it is of a failure that waiting cures.
///
/// `last` is the provider's last run of the same job.
pub fn defer_if_passing(report: Report, last: Option<&RunRecord>, now: Timestamp) -> Report {
    let report = report.deferred_if_passing();
    if report.outcome != Outcome::Deferred {
        return report;
    }
    let shortest = match report.reason {
        Some(Reason::ThrottleTripped) => THROTTLE_BLOCK,
        _ => MINUTE,
    };
    let last_wait = last.and_then(deferred_for).unwrap_or_default();
    let wait = (last_wait * 2).clamp(shortest, HOUR);
    report.retry_at(now + wait)
}

fn deferred_for(run: &RunRecord) -> Option<Duration> {
    if run.report.outcome != Outcome::Deferred {
        return None;
    }
    Some(time::between(run.finished_at, run.report.retry_at?))
}
