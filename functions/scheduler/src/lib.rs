//! The scheduler: keeps the provider list and the schedules, and enqueues what is due.
//!
//! One invocation is a *tick*. It takes these steps:
//!
//! 1. It reads the provider registry again, if that is due.
//! 2. `enqueue` sends a message for each job that is due.
//! 3. [`upkeep`] reads the whole wallet and sums up all slots, if that is due.
//! 4. `metrics` emits the figures that the alarms watch.
//!
//! Ticks may overlap or repeat. A node that is down stops neither the jobs nor the metrics.

mod enqueue;
mod metrics;
pub mod upkeep;

use std::time::Duration;

use lambda_runtime::LambdaEvent;
use serde::Serialize;
use serde_json::Value;
use slotkeeper_aws::table::Single;
use slotkeeper_domain::{
    failure::Failure,
    fleet::{Fleet, controls::Controls},
    index::Cursor,
    runs::health::Health,
    time::Timestamp,
};
use slotkeeper_runtime::{
    App,
    lambda::{self, Response},
    registry,
};
use tracing::error;

/// The time for reading the registry, and again for reading the wallet. Unfinished work goes on in
/// the next tick.
const TIME_PER_STEP: Duration = Duration::from_secs(45);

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
    let deadline = lambda::deadline(&event.context);
    let report = tick(app, deadline).await.map_err(lambda::diagnostic)?;
    lambda::answer(&report)
}

async fn tick(app: &App, deadline: Timestamp) -> Result<Tick, Failure> {
    let step_deadline = || deadline.min(app.now() + TIME_PER_STEP);
    let keys = [
        Fleet::single_key(),
        Health::single_key(),
        Controls::single_key(),
        Cursor::single_key(),
    ];
    let mut rows = app.table.fetch(&keys).await?;
    let mut report = Tick::default();

    let fleet = rows.single::<Fleet>()?;
    if let Err(failure) = registry::refresh_if_due(app, fleet, step_deadline()).await {
        error!(event = "providers_refresh_failed", fault = %failure.fault(), "{failure}");
        report.problems.push(failure.message);
    }

    // The first refresh under these settings reads the wallet too, and may have paused everything.
    let is_first_refresh = !fleet.is_some_and(|fleet| fleet.serves(&app.settings));
    let controls: Option<Controls> = if is_first_refresh {
        app.table.single().await?
    } else {
        rows.single()?
    };
    report.enqueued = enqueue::due_jobs(app, &controls.unwrap_or_default()).await?;

    // The first refresh uses up the node's rate limit. While it fails, the lack of metrics raises
    // the alarm for a silent scheduler.
    if is_first_refresh {
        return Ok(report);
    }
    let health = upkeep::upkeep_if_due(app, rows.single()?, step_deadline()).await?;
    metrics::emit_health(app, &health);
    let cursor = rows.single::<Cursor>()?.unwrap_or_default();
    metrics::emit_index_lag(app, &cursor);
    report.problems.extend(health.problem);
    Ok(report)
}
