//! The scheduler: keeps the provider list and the schedules, and enqueues what is due.
//!
//! Ticks may overlap or repeat. Each run's id follows from its schedule and due time, so a copy is dropped by the
//! queue or, after five minutes, by the handler.

pub mod upkeep;

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use lambda_runtime::LambdaEvent;
use serde::Serialize;
use serde_json::Value;
use slotkeeper_aws::{queue::Queue, table::Single};
use slotkeeper_domain::{
    failure::Failure,
    fleet::{Fleet, controls::Controls},
    index::Cursor,
    runs::{health::Health, schedule::Schedule},
    time::Timestamp,
};
use slotkeeper_runtime::{
    App,
    lambda::{self, Response},
    registry,
};
use tracing::error;

/// The time for reading the registry, and again for looking after the wallet. Unfinished work goes on next time.
const PHASE: Duration = Duration::from_secs(45);
/// How many batches are sent at once.
const BATCHES_AT_ONCE: usize = 8;

/// What one tick did.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Tick {
    enqueued: usize,
    /// What could not be read. The last good list stays in use.
    problems: Vec<String>,
}

/// Takes any event as "tick now".
pub async fn handle(app: &App, event: LambdaEvent<Value>) -> Response {
    lambda::answer(
        &tick(app, lambda::deadline(&event.context))
            .await
            .map_err(lambda::diagnostic)?,
    )
}

async fn tick(app: &App, limit: Timestamp) -> Result<Tick, Failure> {
    let phase_end = || limit.min(app.now() + PHASE);
    let mut rows = app
        .table
        .fetch(&[
            Fleet::place(),
            Health::place(),
            Controls::place(),
            Cursor::place(),
        ])
        .await?;
    let (fleet, mut tick) = (rows.single::<Fleet>()?, Tick::default());
    if let Err(failure) = registry::refresh_if_due(app, fleet, phase_end()).await {
        error!(event = "providers_refresh_failed", fault = %failure.fault(), "{failure}");
        tick.problems.push(failure.message);
    }
    // The first look at the wallet may have paused everything.
    let first_look = !fleet.is_some_and(|fleet| fleet.serves(&app.settings));
    let controls: Option<Controls> = if first_look {
        app.table.single().await?
    } else {
        rows.single()?
    };

    tick.enqueued = enqueue_due(app, &controls.unwrap_or_default()).await?;
    // The first look uses up the node's rate limit. While it fails, the lack of gauges raises the silence alarm.
    if !first_look {
        let health = upkeep::upkeep_if_due(app, rows.single()?, phase_end()).await?;
        upkeep::emit_gauges(app, &health);
        upkeep::emit_lag(app, &rows.single()?.unwrap_or_default());
        tick.problems.extend(health.problem);
    }
    Ok(tick)
}

/// A schedule that is held stays due, so it runs once as soon as it is released.
async fn enqueue_due(app: &App, controls: &Controls) -> Result<usize, Failure> {
    if controls.pause_everything() {
        return Ok(0);
    }
    let mut due = app.table.due_schedules(app.now()).await?;
    due.retain(|Schedule { job, .. }| controls.hold_on(job.job_type, job.sp_address).is_none());
    let batches: Vec<_> = due
        .chunks(Queue::BATCH)
        .map(|batch| enqueue(app, batch))
        .collect();
    stream::iter(batches)
        .buffer_unordered(BATCHES_AT_ONCE)
        .try_fold(0, async |sum, sent| Ok(sum + sent))
        .await
}

/// Sends first and advances second, so a tick that dies in between repeats a message and never loses one.
async fn enqueue(app: &App, schedules: &[Schedule]) -> Result<usize, Failure> {
    let scope = app.settings.scope();
    let jobs: Vec<_> = schedules
        .iter()
        .map(|schedule| (schedule.run_id(scope), &schedule.job))
        .collect();
    let accepted = app.queue.send(&jobs).await?;
    let sent = schedules
        .iter()
        .zip(accepted)
        .filter_map(|(schedule, accepted)| accepted.then_some(schedule));
    let advances: Vec<_> = sent
        .map(|it| {
            app.table
                .reschedule(it, it.advanced(scope, app.now()).as_ref())
        })
        .collect();
    let count = advances.len();
    app.table.write_each(advances).await?;
    Ok(count)
}
