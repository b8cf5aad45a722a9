//! The log lines and metrics that every run gives, under dealbot's names.
//!
//! As in dealbot, a deferred run is not counted, and a skipped one counts as a success. A run is
//! announced only after it is recorded, so one that is delivered again is announced once.

use slotkeeper_domain::{
    job::JobType,
    runs::record::{Outcome, RunRecord},
};
use slotkeeper_runtime::App;
use tracing::{error, info, warn};

/// Counts a run that has got past its guards.
pub fn started(app: &App, job_type: JobType) {
    let values = [("jobs_started_total", 1.0)];
    app.metrics
        .emit(app.now(), &[("job_type", &job_type)], &values);
}

/// Logs and counts a run that has been recorded.
pub fn finished(app: &App, record: &RunRecord) {
    let job_type = record.job_type;
    let report = &record.report;
    let (handler_result, ending) = match report.outcome {
        Outcome::Deferred => {
            if let Some(reason) = report.reason {
                warn!(event = format!("{job_type}_job_deferred"), %reason, "{}", report.detail);
            }
            return;
        }
        Outcome::TimedOut => ("aborted", "aborted"),
        Outcome::Failed => ("error", "failed"),
        _ => ("success", "completed"),
    };

    let event = format!("{job_type}_job_{ending}");
    let at = record.finished_at;
    if let Some((fault, reason)) = report.fault.zip(report.reason) {
        error!(event, %fault, %reason, step = %record.progress.step, "{}", report.detail);
        app.metrics
            .emit(at, &[("fault", &fault)], &[("jobs_failed_total", 1.0)]);
    } else {
        info!(event, outcome = %report.outcome, "{}", report.detail);
    }
    app.metrics.emit(
        at,
        &[("job_type", &job_type), ("handler_result", &handler_result)],
        &[("jobs_completed_total", 1.0)],
    );
    app.metrics.emit(
        at,
        &[("job_type", &job_type)],
        &[("job_duration_seconds", record.duration().as_secs_f64())],
    );
}
