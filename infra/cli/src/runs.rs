//! Carrying out queued runs on the embedded stack, where no Lambda reads the queue.

use std::{collections::HashMap, time::Duration};

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use slotkeeper_domain::runs::record::RunRecord;
use slotkeeper_local::Message;
use slotkeeper_reports::runs::QueuedRun;

use crate::{render, stack::Embedded};

/// How often a spinner or a progress bar is redrawn.
pub const REDRAW_INTERVAL: Duration = Duration::from_millis(120);

/// Runs jobs until the queue is empty, and returns the records of `queued` in order.
pub async fn finish(stack: &Embedded, queued: &[QueuedRun]) -> Result<Vec<RunRecord>> {
    let style = ProgressStyle::with_template("{spinner} {pos}/{len} runs {wide_msg}")?;
    let bar = ProgressBar::new(queued.len() as u64).with_style(style);
    bar.enable_steady_tick(REDRAW_INTERVAL);

    let mut by_id = HashMap::new();
    let collect = async |message: &Message| {
        bar.inc(1);
        if let Some(record) = stack.record_of(message).await {
            bar.set_message(render::run_line(&record));
            by_id.insert(record.id, record);
        }
    };
    stack.emulators.jobs().drain(&stack.app, collect).await?;
    bar.finish_and_clear();

    let records: Vec<_> = queued
        .iter()
        .filter_map(|run| by_id.remove(&run.id))
        .collect();
    let missing = queued.len() - records.len();
    ensure!(
        missing == 0,
        "{missing} runs could not be recorded; --verbose shows why"
    );
    Ok(records)
}
