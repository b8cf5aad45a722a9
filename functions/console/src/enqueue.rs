//! Putting jobs on the queue.
//!
//! A command never does a provider's work itself. The queue runs one job at a time for each
//! provider, so a job that an operator asks for cannot race a scheduled one.

use slotkeeper_aws::queue::Queue;
use slotkeeper_domain::{
    failure::{Failure, Reason},
    ids::RunId,
    job::Job,
};
use slotkeeper_reports::runs::QueuedRun;

use crate::request::Request;

/// Queues `jobs` in order, and stops at the first batch that the queue does not take whole.
pub async fn enqueue(request: &Request<'_>, jobs: Vec<Job>) -> Result<Vec<QueuedRun>, Failure> {
    let runs = with_run_ids(request, jobs);
    let mut sent = 0;
    for batch in runs.chunks(Queue::BATCH) {
        let messages: Vec<_> = batch.iter().map(|run| (run.id, &run.job)).collect();
        let accepted = request.app.queue.send(&messages).await?;
        sent += accepted.iter().filter(|&&accepted| accepted).count();
        if accepted.contains(&false) {
            let message = format!("the queue took only {sent} of {} runs", runs.len());
            return Err(Failure::new(Reason::Aws, message));
        }
    }
    Ok(runs)
}

/// The ids derive from the request's, so Lambda's retry of one invocation queues nothing twice.
fn with_run_ids(request: &Request<'_>, jobs: Vec<Job>) -> Vec<QueuedRun> {
    let scope = request.app.settings.scope();
    let key = scope.key("request").part(request.id);
    let mut runs = Vec::new();
    for (position, job) in jobs.into_iter().enumerate() {
        let id = RunId(key.clone().part(position).uuid());
        runs.push(QueuedRun { id, job });
    }
    runs
}
