//! Runs, holds, retired sets and Deal rows.

use slotkeeper_domain::{
    checks::{deal::Deal, import::Imported},
    money::Usdfc,
    runs::record::RunRecord,
};
use slotkeeper_reports::{
    holds::Holds,
    lists::{Deals, History, Retired},
    runs::Retiring,
};

use super::{line, moment, or_dash, plain, status::surplus, table};
use crate::import::{self, Report};

pub fn run_line(run: &RunRecord) -> String {
    line(&format!(
        "provider {:<3} {:<9} {}",
        provider_of(run),
        run.report.outcome,
        detail_of(run)
    ))
}

pub fn outcomes(runs: &[RunRecord]) -> String {
    let mut runs: Vec<_> = runs.iter().collect();
    runs.sort_by_key(|run| run.provider_id);
    let lines: Vec<_> = runs.into_iter().map(run_line).collect();
    if lines.is_empty() {
        "No provider gets jobs. `status` says why.".to_owned()
    } else {
        lines.join("\n")
    }
}

pub fn history(History { runs, next }: &History) -> String {
    let row = |run: &RunRecord| {
        let (job, outcome, took) = (
            run.job_type.to_string(),
            run.report.outcome.to_string(),
            run.duration(),
        );
        [
            moment(run.finished_at),
            provider_of(run),
            job,
            outcome,
            format!("{:.1} s", took.as_secs_f64()),
            detail_of(run),
        ]
    };
    let header = [
        "finished (UTC)",
        "provider",
        "job",
        "outcome",
        "took",
        "detail",
    ];
    table(header, runs.iter().map(row), "No run is recorded.") + &more(next)
}

pub fn holds(
    Holds {
        holds,
        still_billed,
    }: &Holds,
) -> String {
    let mut lines: Vec<_> = holds.iter().map(|hold| line(&hold.to_string())).collect();
    lines.extend(
        still_billed
            .map(|cost| format!("Its sets go on costing {cost} a month until you retire them.")),
    );
    if lines.is_empty() {
        "Nothing is paused or blocked.".to_owned()
    } else {
        lines.join("\n")
    }
}

pub fn retiring(Retiring { sets, .. }: &Retiring) -> String {
    let saving: Usdfc = sets.iter().map(|set| set.monthly_cost).sum();
    format!(
        "{}\n\nEnding these saves {saving} a month, and cannot be undone. Add --confirm to end them.",
        surplus(sets)
    )
}

pub fn retired(Retired { retired, next }: &Retired) -> String {
    let rows = retired.iter().map(|it| {
        [
            it.data_set_id.to_string(),
            format!("{:#x}", it.sp_address),
            moment(it.retired_at),
            it.reason.clone(),
        ]
    });
    table(
        ["set", "provider", "retired (UTC)", "why"],
        rows,
        "No set is retired.",
    ) + &more(next)
}

pub fn deals(Deals { deals, next }: &Deals) -> String {
    let row = |deal: &Deal| {
        let (set, piece, cleaned_up) = (
            or_dash(deal.data_set_id),
            or_dash(deal.piece_id),
            deal.cleaned_up.to_string(),
        );
        [
            deal.id.to_string(),
            moment(deal.created_at),
            set,
            piece,
            deal.status.to_string(),
            cleaned_up,
        ]
    };
    let header = [
        "deal",
        "created (UTC)",
        "set",
        "piece",
        "status",
        "cleanedUp",
    ];
    table(header, deals.iter().map(row), "There is no Deal row.") + &more(next)
}

pub fn imported(
    Report {
        counts,
        bad,
        problems,
    }: &Report,
) -> String {
    let Imported {
        imported,
        merged,
        skipped,
        updated,
    } = counts;
    let left_out = if *bad > 0 {
        plain(&import::problems(*bad, problems))
    } else {
        String::new()
    };
    format!(
        "Imported {imported}, merged {merged} duplicates, skipped {skipped} of other networks and wallets. \
         Stored rows that changed: {updated}.\n{left_out}"
    )
}

fn provider_of(run: &RunRecord) -> String {
    run.provider_id
        .map_or_else(|| format!("{:#x}", run.sp_address), |id| id.to_string())
}

fn detail_of(
    RunRecord {
        report, progress, ..
    }: &RunRecord,
) -> String {
    match report.fault {
        Some(fault) => format!(
            "{fault}'s fault, at the {} step: {}",
            progress.step, report.detail
        ),
        None => report.detail.clone(),
    }
}

pub(super) fn more(next: &Option<String>) -> String {
    next.as_ref()
        .map(|next| format!("\n\nFor more, add --after '{next}'"))
        .unwrap_or_default()
}
