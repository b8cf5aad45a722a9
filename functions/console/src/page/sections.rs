//! What stands above and below the grid.

use maud::{Markup, html};
use slotkeeper_domain::{checks::approval::Verdict, slots::record::SlotState, time};

use super::{counted, foreign, grid::NAME_CHARS};
use crate::status::{ProviderStatus, SlotStatus, Status};

const MAX_LISTED: usize = 100;
/// Enough for a remark that ends in the calldata of a termination.
const TEXT_CHARS: usize = 1_000;
/// Where the runway's alarm goes off.
const LOW_RUNWAY_DAYS: f64 = 14.0;

pub fn notices(
    Status {
        problems, holds, ..
    }: &Status,
) -> Markup {
    html! {
        @for problem in problems.iter().take(MAX_LISTED) {
            p.sk-notice.sk-problem { b { "Problem: " } (foreign(problem, TEXT_CHARS)) }
        }
        @for hold in holds.iter().take(MAX_LISTED) {
            p.sk-notice { b { "Held: " } (foreign(&hold.to_string(), TEXT_CHARS)) }
        }
        (more(holds.len()))
    }
}

pub fn summary(status: &Status) -> Markup {
    let (live, providers) = (status.count(SlotState::Live), &status.providers);
    let full = providers
        .iter()
        .filter(|it| it.slots.iter().all(|slot| slot.state == SlotState::Live))
        .count();
    let meets_all = |ProviderStatus { approval: it, .. }: &&ProviderStatus| {
        [it.storage, it.retrieval, it.proving]
            .iter()
            .all(|score| score.verdict == Verdict::Met)
    };
    let card = |label: &str, figure: Markup, note: String| {
        html! { div.sk-card { p.sk-muted { (label) } p.sk-figure { (figure) } p.sk-muted { (note) } } }
    };
    let out_of = |part: usize, whole: usize| html! { (part) span.sk-muted { " of " (whole) } };
    html! {
        div.sk-cards {
            (card("Live slots", out_of(live, providers.len() * status.slot_count as usize),
                format!("{} with every slot live", counted(full as u64, "provider"))))
            (card("Providers that meet all three criteria", out_of(providers.iter().filter(meets_all).count(), providers.len()),
                "storage, retrieval and proving".to_owned()))
            @match &status.funds {
                Some(funds) => (card("Runway", runway(funds.runway_days),
                    format!("{} available, {} a month", funds.available, funds.monthly_cost))),
                None => (card("Runway", html! { "?" }, "the funds have yet to be read".to_owned())),
            }
            (card("Surplus sets", html! { (status.surplus_count) }, format!("{} a month", status.surplus_monthly_cost)))
        }
    }
}

fn runway(days: Option<f64>) -> Markup {
    html! {
        @match days {
            None => "nothing to pay",
            Some(days) if days < LOW_RUNWAY_DAYS => span.sk-bad { (counted(days as u64, "day")) ", low" },
            Some(days) if days < 1_000.0 => (counted(days as u64, "day")),
            Some(days) => (counted((days / 365.25).round() as u64, "year")),
        }
    }
}

/// One row for each run of slots that have the same remark.
pub fn remarks(status: &Status) -> Markup {
    let same = |one: &SlotStatus, next: &SlotStatus| {
        one.remark.as_ref().map(|it| &it.text) == next.remark.as_ref().map(|it| &it.text)
    };
    let runs = status
        .providers
        .iter()
        .flat_map(|provider| provider.slots.chunk_by(same).map(move |it| (provider, it)));
    let runs: Vec<_> = runs
        .filter_map(|(provider, slots)| Some((provider, slots, slots[0].remark.as_ref()?)))
        .collect();
    let rows = runs.iter().map(|(provider, slots, remark)| {
        html! {
            td { span.sk-id { (provider.id) } " " (foreign(&provider.name, NAME_CHARS)) }
            td { (slots[0].index) @if let [_, .., last] = slots { " to " (last.index) } }
            td { (time::in_words(remark.since)) }
            td.sk-text { (foreign(&remark.text, TEXT_CHARS)) }
        }
    });
    list(
        "Remarks",
        &["Provider", "Slot", "Since", "Remark"],
        rows,
        runs.len(),
    )
}

pub fn surplus(status: &Status) -> Markup {
    let rows = status.surplus.iter().map(|set| {
        html! {
            td { (set.data_set_id) } td { (set.provider_id) } td { (set.monthly_cost) }
            td.sk-text { (foreign(&set.reason, TEXT_CHARS)) }
        }
    });
    list(
        "Surplus sets, billed until retired",
        &["Set", "Provider", "Per month", "Why"],
        rows,
        status.surplus_count,
    )
}

pub fn set_aside(status: &Status) -> Markup {
    let rows = status.set_aside.iter().map(|provider| {
        html! {
            td { span.sk-id { (provider.id) } " " (foreign(&provider.name, NAME_CHARS)) }
            td.sk-text { (foreign(&provider.reason, TEXT_CHARS)) }
        }
    });
    list(
        "Providers that get no jobs",
        &["Provider", "Why"],
        rows,
        status.set_aside.len(),
    )
}

/// Nothing, when `count` is 0.
fn list(
    title: &str,
    headings: &[&str],
    rows: impl Iterator<Item = Markup>,
    count: usize,
) -> Markup {
    html! {
        @if count > 0 {
            h2 { (title) }
            div.sk-scroll {
                table {
                    thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
                    tbody { @for row in rows.take(MAX_LISTED) { tr { (row) } } }
                }
            }
            (more(count))
        }
    }
}

fn more(count: usize) -> Markup {
    html! {
        @if count > MAX_LISTED {
            p.sk-muted { "And " (count - MAX_LISTED) " more, which " code { "status --json" } " shows." }
        }
    }
}
