//! Runs: those that are queued, those that have just ended, and the history.

use slotkeeper_domain::runs::record::RunRecord;
use slotkeeper_reports::{lists::History, runs::Queued};

use super::text::{date_time, next_page_hint, one_line, table};

pub fn queued(answer: &Queued) -> String {
    let count = answer.queued.len();
    format!("Runs queued: {count}. `history` shows how they end.")
}

pub fn run_line(run: &RunRecord) -> String {
    let provider = provider_of(run);
    let outcome = run.report.outcome;
    let detail = detail_of(run);
    one_line(&format!("provider {provider:<3} {outcome:<9} {detail}"))
}

/// A line for each run, with each provider's runs together.
pub fn outcomes(runs: &[RunRecord]) -> String {
    if runs.is_empty() {
        return "No provider gets jobs. `status` says why.".to_owned();
    }
    let mut runs: Vec<_> = runs.iter().collect();
    runs.sort_by_key(|run| run.provider_id);
    let lines: Vec<_> = runs.into_iter().map(run_line).collect();
    lines.join("\n")
}

pub fn history(page: &History) -> String {
    let header = [
        "finished (UTC)",
        "provider",
        "job",
        "outcome",
        "took",
        "detail",
    ];
    let rows = page.runs.iter().map(history_row);
    table(header, rows, "No run is recorded.") + &next_page_hint(&page.next)
}

fn history_row(run: &RunRecord) -> [String; 6] {
    [
        date_time(run.finished_at),
        provider_of(run),
        run.job_type.to_string(),
        run.report.outcome.to_string(),
        format!("{:.1} s", run.duration().as_secs_f64()),
        detail_of(run),
    ]
}

fn provider_of(run: &RunRecord) -> String {
    match run.provider_id {
        Some(id) => id.to_string(),
        None => format!("{:#x}", run.sp_address),
    }
}

fn detail_of(run: &RunRecord) -> String {
    let detail = &run.report.detail;
    let step = &run.progress.step;
    match run.report.fault {
        Some(fault) => format!("{fault}'s fault, at the {step} step: {detail}"),
        None => detail.clone(),
    }
}
