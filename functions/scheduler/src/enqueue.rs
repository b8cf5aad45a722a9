//! Sending the jobs that are due to the queue, and moving their schedules on.
//!
//! A message is sent before its schedule advances, so a tick that dies in between repeats a message
//! and never loses one. Each run's id follows from its schedule and due time, so the copy is
//! dropped by the queue or, after five minutes, by the handler.

use futures::{StreamExt, TryStreamExt, stream};
use slotkeeper_aws::queue::Queue;
use slotkeeper_domain::{failure::Failure, fleet::controls::Controls, runs::schedule::Schedule};
use slotkeeper_runtime::App;

/// How many requests to the queue are under way at once.
const BATCHES_AT_ONCE: usize = 8;

/// Enqueues every job that is due, and says how many the queue accepted.
///
/// A schedule that an operator has paused or blocked stays due, so it runs once as soon as it is
/// released.
pub async fn due_jobs(app: &App, controls: &Controls) -> Result<usize, Failure> {
    if controls.pauses_everything() {
        return Ok(0);
    }
    let mut due = app.table.due_schedules(app.now()).await?;
    due.retain(|Schedule { job, .. }| controls.hold_on(job.job_type, job.sp_address).is_none());

    let mut batches = Vec::new();
    for schedules in due.chunks(Queue::BATCH) {
        batches.push(send_batch(app, schedules));
    }
    let mut results = stream::iter(batches).buffer_unordered(BATCHES_AT_ONCE);
    let mut enqueued = 0;
    while let Some(accepted) = results.try_next().await? {
        enqueued += accepted;
    }
    Ok(enqueued)
}

/// Advances only the schedules whose messages the queue accepted, and says how many those are.
async fn send_batch(app: &App, schedules: &[Schedule]) -> Result<usize, Failure> {
    let scope = app.settings.scope();
    let mut jobs = Vec::new();
    for schedule in schedules {
        jobs.push((schedule.run_id(scope), &schedule.job));
    }
    let accepted = app.queue.send(&jobs).await?;

    let mut advances = Vec::new();
    for (schedule, is_accepted) in schedules.iter().zip(accepted) {
        if is_accepted {
            let next = schedule.advanced(scope, app.now());
            advances.push(app.table.reschedule(schedule, next.as_ref()));
        }
    }
    let count = advances.len();
    app.table.write_each(advances).await?;
    Ok(count)
}
