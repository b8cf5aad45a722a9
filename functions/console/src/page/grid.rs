//! The grid: a row for each provider, with its slots, its last run and its way to approval.

use maud::{Markup, html};
use slotkeeper_domain::{
    checks::approval::{CHECKS, Criterion, PROVING, Proving, Score, Verdict},
    runs::record::RunRecord,
    slots::record::SlotState,
    time::{self, Timestamp},
};
use strum::VariantArray;

use super::{clipped, counted, foreign};
use crate::status::{ProviderStatus, SlotStatus, Status};

/// With more rows than fill a screen, trouble would be out of sight if they stayed in order of id.
const SCREENFUL: usize = 20;
const MAX_ROWS: usize = 500;
const MAX_CELLS: usize = 10_000;
pub const NAME_CHARS: usize = 48;
const DETAIL_CHARS: usize = 200;

pub fn grid(status: &Status) -> Markup {
    let (all, room) = (
        status.providers.len(),
        MAX_ROWS.min(MAX_CELLS / (status.slot_count as usize).max(1)),
    );
    let mut shown: Vec<_> = status.providers.iter().collect();
    if all > SCREENFUL {
        shown.sort_by_key(|provider| !needs_attention(provider));
        shown.truncate(room);
    }
    html! {
        div.sk-bar {
            h2 { "Slots" @if all > SCREENFUL { span.sk-muted { " · providers that need attention first" } } }
            p.sk-legend {
                @for &state in SlotState::VARIANTS {
                    span { span class={ "sk-cell sk-" (state) } { (state.sign()) } " " (status.count(state)) " " (state) }
                }
                span { span.sk-cell { "*" } " has a remark" }
            }
        }
        @if all > room {
            p.sk-notice {
                "Showing " (room) " of " (all) " providers, those that need attention first. "
                code { "status --json" } " has them all."
            }
        }
        div.sk-scroll {
            table.sk-grid {
                thead { tr {
                    th scope="col" { "Provider" }
                    @for index in 0..status.slot_count { th.sk-slot scope="col" { (index) } }
                    @for heading in ["Last run", "Storage", "Retrieval", "Proving"] { th scope="col" { (heading) } }
                } }
                tbody { @for provider in shown { (row(provider, status.generated_at)) } }
            }
        }
        p.sk-muted {
            "Approval takes " (CHECKS.samples) " storage checks and " (CHECKS.samples) " retrieval checks, of which at most "
            (allowance(CHECKS)) " fail, and " (PROVING.samples) " challenges, of which at most " (allowance(PROVING))
            " are faults. These figures cover this payer's sets only."
            @for caveat in status.indexer.caveats() { " " (caveat) }
        }
    }
}

fn allowance(criterion: Criterion) -> String {
    format!("{}%", criterion.failures_per_mille as f64 / 10.0)
}

fn needs_attention(provider: &ProviderStatus) -> bool {
    provider
        .slots
        .iter()
        .any(|slot| slot.state != SlotState::Live || slot.remark.is_some())
        || provider
            .last_run
            .as_ref()
            .is_some_and(|run| run.report.outcome.is_failure())
        || provider.proving.periods_overdue > 0
        || provider.held.is_some()
}

fn row(provider: &ProviderStatus, now: Timestamp) -> Markup {
    let scores = &provider.approval;
    html! {
        tr {
            th scope="row" title=(provider.address) {
                span.sk-id { (provider.id) } " " (foreign(&provider.name, NAME_CHARS))
                @if let Some(held) = &provider.held { " " span.sk-tag { (held) } }
            }
            @for slot in &provider.slots { td.sk-slot { (cell(slot)) } }
            @match &provider.last_run {
                Some(run) => (last_run(run, now)),
                None => td.sk-muted { "none yet" },
            }
            td { (score(scores.storage, CHECKS, "failure")) }
            td { (score(scores.retrieval, CHECKS, "failure")) }
            td { (score(scores.proving, PROVING, "fault")) (outlook(scores.proving, &provider.proving)) }
        }
    }
}

fn cell(slot: &SlotStatus) -> Markup {
    let since = slot
        .since
        .map(|since| format!(" since {}", time::in_words(since)));
    html! {
        span class={ "sk-cell sk-" (slot.state) } title={ (slot.state) (since.unwrap_or_default()) } {
            (slot.state.sign())
            @if let Some(id) = slot.data_set_id { " " (id) }
            @if slot.remark.is_some() { "*" }
        }
    }
}

fn last_run(
    RunRecord {
        report,
        finished_at,
        ..
    }: &RunRecord,
    now: Timestamp,
) -> Markup {
    let age = match time::between(*finished_at, now).as_secs() / 60 {
        0 => "just now".to_owned(),
        minutes @ ..120 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    };
    html! {
        td title=(clipped(&report.detail, DETAIL_CHARS)) {
            span.sk-bad[report.outcome.is_failure()] {
                (report.outcome.to_string().replace('_', " "))
                @if let Some(fault) = report.fault { ": " (fault) }
            }
            span.sk-under { (age) }
        }
    }
}

fn score(
    Score {
        samples,
        failures,
        verdict,
    }: Score,
    criterion: Criterion,
    failure: &str,
) -> Markup {
    html! {
        @match verdict {
            Verdict::Sampling => span.sk-muted[samples == 0] { (samples) " of " (criterion.samples) },
            Verdict::Met => span.sk-good { "✓ met" },
            Verdict::Missed => span.sk-bad { "✗ missed" },
        }
        @if samples > 0 {
            span.sk-under { (counted(failures, failure)) @if verdict != Verdict::Sampling { " in " (samples) } }
        }
    }
}

fn outlook(score: Score, proving: &Proving) -> Markup {
    html! {
        @if proving.periods_overdue > 0 {
            span.sk-under.sk-bad { (counted(proving.periods_overdue, "period")) " overdue" }
        }
        @if let Some(days) = proving.days_until_enough.filter(|_| score.verdict == Verdict::Sampling) {
            span.sk-under { (counted(days.ceil() as u64, "day")) " to go" }
        }
    }
}
