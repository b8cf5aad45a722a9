//! The reasons for which a job is not begun although its provider is known and not paused.
//!
//! A guard that stops a run is no failure: the run is skipped or deferred, and counts against
//! nobody.

use slotkeeper_domain::{
    fleet::provider::Provider,
    job::JobType,
    runs::record::{Outcome, Report, RunRecord},
    settings::Settings,
    time::{self, Timestamp},
};
use tracing::info;

use super::delivery::Delivery;
use crate::run::skipped_by_guard;

/// What the guards decide by.
pub struct Guards<'a> {
    pub settings: &'a Settings,
    pub delivery: &'a Delivery,
    pub provider: &'a Provider,
    /// The provider's last run of the same job.
    pub last_run: Option<&'a RunRecord>,
    pub now: Timestamp,
    pub deadline: Timestamp,
}

impl Guards<'_> {
    /// The report of the first guard that stops the run, if one does.
    pub fn stop(&self) -> Option<Report> {
        self.not_wanted()
            .or_else(|| self.superseded())
            .or_else(|| self.maintenance())
    }

    fn not_wanted(&self) -> Option<Report> {
        let job = &self.delivery.job;
        // Retiring is for sets that are no longer wanted, so it is done at any provider.
        if job.job_type == JobType::Retire {
            return None;
        }
        if let Some(exclusion) = self.provider.exclusion(self.settings) {
            let why = format!("the provider gets no jobs: {exclusion}");
            return Some(skipped_by_guard(job, why));
        }
        if !self.settings.enabled_jobs.contains(&job.job_type) {
            let why = "ENABLED_JOBS, or a slot count of 0, turns this job off";
            return Some(skipped_by_guard(job, why));
        }
        None
    }

    /// Makes a backlog of scheduled runs count as one.
    fn superseded(&self) -> Option<Report> {
        let sent_at = self.delivery.sent_at?;
        let interval = self.delivery.job.interval()?;
        let is_late = time::between(sent_at, self.now) > interval;
        let another_has_run = self.last_run?.started_at > sent_at;
        if !(is_late && another_has_run) {
            return None;
        }
        let why = "it waited past its interval, and another run has stood in for it";
        Some(Outcome::Skipped.because(why))
    }

    /// No run begins that could reach into a maintenance window.
    fn maintenance(&self) -> Option<Report> {
        let longest_run = time::between(self.now, self.deadline);
        let end = self
            .settings
            .maintenance
            .blocks_until(self.now, longest_run)?;
        info!(
            event = "maintenance_window_active",
            resumeAt = %end,
            "Deferred to the end of the window"
        );
        let detail = format!("a maintenance window lasts until {}", time::in_words(end));
        Some(Outcome::Deferred.because(detail).retry_at(end))
    }
}
