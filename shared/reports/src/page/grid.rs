//! The grid: a row for each provider, with its slots, its last run and its scores for approval.

use maud::{Markup, html};
use slotkeeper_domain::{
    checks::approval::{CHECKS, Criterion, PROVING, Proving, Score, Verdict},
    runs::record::RunRecord,
    slots::record::SlotState,
    time::{self, Timestamp},
};
use strum::VariantArray;

use super::text::{clipped, counted, provider_label};
use crate::status::{ProviderStatus, SlotStatus, Status};

/// With more rows than this, providers in trouble come first, so that they are on the screen.
const ROWS_PER_SCREEN: usize = 20;
const MAX_ROWS: usize = 500;
const MAX_CELLS: usize = 10_000;
const DETAIL_CHARS: usize = 200;

pub fn grid(status: &Status) -> Markup {
    let total = status.providers.len();
    let cells_per_row = (status.slot_count as usize).max(1);
    let max_rows = MAX_ROWS.min(MAX_CELLS / cells_per_row);
    let is_reordered = total > ROWS_PER_SCREEN;

    let mut shown: Vec<_> = status.providers.iter().collect();
    if is_reordered {
        shown.sort_by_key(|provider| !needs_attention(provider));
        shown.truncate(max_rows);
    }
    html! {
        div.sk-bar {
            h2 {
                "Slots"
                @if is_reordered { span.sk-muted { " · providers that need attention first" } }
            }
            (legend(status))
        }
        @if total > max_rows {
            p.sk-notice {
                "Showing " (max_rows) " of " (total) " providers, those that need attention first. "
                code { "status --json" } " has them all."
            }
        }
        div.sk-scroll {
            table.sk-grid {
                thead { (headings(status.slot_count)) }
                tbody { @for provider in shown { (row(provider, status.generated_at)) } }
            }
        }
        (approval_note(status))
    }
}

fn needs_attention(provider: &ProviderStatus) -> bool {
    let is_troubled = |slot: &SlotStatus| slot.state != SlotState::Live || slot.remark.is_some();
    let has_failed = |run: &RunRecord| run.report.outcome.is_failure();
    provider.slots.iter().any(is_troubled)
        || provider.last_run.as_ref().is_some_and(has_failed)
        || provider.proving.periods_overdue > 0
        || provider.held.is_some()
}

fn legend(status: &Status) -> Markup {
    html! {
        p.sk-legend {
            @for &state in SlotState::VARIANTS {
                span {
                    span class={ "sk-cell sk-" (state) } { (state.sign()) }
                    " " (status.count(state)) " " (state)
                }
            }
            span { span.sk-cell { "*" } " has a remark" }
        }
    }
}

fn headings(slot_count: u32) -> Markup {
    html! {
        tr {
            th scope="col" { "Provider" }
            @for index in 0..slot_count { th.sk-slot scope="col" { (index) } }
            @for heading in ["Last run", "Storage", "Retrieval", "Proving"] {
                th scope="col" { (heading) }
            }
        }
    }
}

fn approval_note(status: &Status) -> Markup {
    html! {
        p.sk-muted {
            "Approval takes " (CHECKS.samples) " storage checks and "
            (CHECKS.samples) " retrieval checks, of which at most "
            (allowed_failures(CHECKS)) " fail, and "
            (PROVING.samples) " challenges, of which at most "
            (allowed_failures(PROVING)) " are faults. These figures cover this payer's sets only."
            @for caveat in status.indexer.caveats() { " " (caveat) }
        }
    }
}

fn allowed_failures(criterion: Criterion) -> String {
    format!("{}%", criterion.failures_per_mille as f64 / 10.0)
}

fn row(provider: &ProviderStatus, now: Timestamp) -> Markup {
    let scores = &provider.approval;
    html! {
        tr {
            th scope="row" title=(provider.address) {
                (provider_label(provider.id, &provider.name))
                @if let Some(held) = &provider.held { " " span.sk-tag { (held) } }
            }
            @for slot in &provider.slots { td.sk-slot { (cell(slot)) } }
            @match &provider.last_run {
                Some(run) => (last_run(run, now)),
                None => td.sk-muted { "none yet" },
            }
            td { (score(scores.storage, CHECKS, "failure")) }
            td { (score(scores.retrieval, CHECKS, "failure")) }
            td {
                (score(scores.proving, PROVING, "fault"))
                (proving_notes(scores.proving, &provider.proving))
            }
        }
    }
}

fn cell(slot: &SlotStatus) -> Markup {
    let title = match slot.since {
        Some(since) => format!("{} since {}", slot.state, time::in_words(since)),
        None => slot.state.to_string(),
    };
    html! {
        span class={ "sk-cell sk-" (slot.state) } title=(title) {
            (slot.state.sign())
            @if let Some(id) = slot.data_set_id { " " (id) }
            @if slot.remark.is_some() { "*" }
        }
    }
}

fn last_run(run: &RunRecord, now: Timestamp) -> Markup {
    let report = &run.report;
    let minutes = time::between(run.finished_at, now).as_secs() / 60;
    html! {
        td title=(clipped(&report.detail, DETAIL_CHARS)) {
            span.sk-bad[report.outcome.is_failure()] {
                (report.outcome.to_string().replace('_', " "))
                @if let Some(fault) = report.fault { ": " (fault) }
            }
            span.sk-under { (age(minutes)) }
        }
    }
}

fn age(minutes: u64) -> String {
    let hours = minutes / 60;
    if minutes == 0 {
        "just now".to_owned()
    } else if hours < 2 {
        format!("{minutes} min ago")
    } else if hours < 48 {
        format!("{hours} h ago")
    } else {
        format!("{} days ago", hours / 24)
    }
}

fn score(score: Score, criterion: Criterion, failure_noun: &str) -> Markup {
    let samples = score.samples;
    html! {
        @match score.verdict {
            Verdict::Sampling => {
                span.sk-muted[samples == 0] { (samples) " of " (criterion.samples) }
            }
            Verdict::Met => span.sk-good { "✓ met" },
            Verdict::Missed => span.sk-bad { "✗ missed" },
        }
        @if samples > 0 {
            span.sk-under {
                (counted(score.failures, failure_noun))
                @if score.verdict != Verdict::Sampling { " in " (samples) }
            }
        }
    }
}

/// The proving periods that are overdue, and the days until there are enough challenges to judge.
fn proving_notes(score: Score, proving: &Proving) -> Markup {
    let is_sampling = score.verdict == Verdict::Sampling;
    let days_to_go = proving.days_until_enough.filter(|_| is_sampling);
    html! {
        @if proving.periods_overdue > 0 {
            span.sk-under.sk-bad { (counted(proving.periods_overdue, "period")) " overdue" }
        }
        @if let Some(days) = days_to_go {
            span.sk-under { (counted(days.ceil() as u64, "day")) " to go" }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_moves_to_the_next_unit_at_two_of_them() {
        for (minutes, expected) in [
            (0, "just now"),
            (119, "119 min ago"),
            (120, "2 h ago"),
            (2_879, "47 h ago"),
            (2_880, "2 days ago"),
        ] {
            assert_eq!(age(minutes), expected);
        }
    }
}
