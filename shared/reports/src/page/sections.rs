//! The notices above the grid and the tables below it. An empty one is left out.

use maud::{Markup, html};
use slotkeeper_domain::time;

use super::text::{provider_label, untrusted};
use crate::status::{ProviderStatus, SharedRemark, Status};

const MAX_LISTED: usize = 100;
/// Enough for a remark that ends in the calldata of a termination.
const TEXT_CHARS: usize = 1_000;

pub fn notices(status: &Status) -> Markup {
    html! {
        @for problem in status.problems.iter().take(MAX_LISTED) {
            p.sk-notice.sk-problem { b { "Problem: " } (untrusted(problem, TEXT_CHARS)) }
        }
        @for hold in status.holds.iter().take(MAX_LISTED) {
            p.sk-notice { b { "Held: " } (untrusted(&hold.to_string(), TEXT_CHARS)) }
        }
        (left_out(status.holds.len()))
    }
}

pub fn remarks(status: &Status) -> Markup {
    let mut remarks = Vec::new();
    for provider in &status.providers {
        for shared in provider.remarks() {
            remarks.push((provider, shared));
        }
    }
    let rows = remarks
        .iter()
        .map(|(provider, shared)| remark_row(provider, shared));
    let headings = ["Provider", "Slot", "Since", "Remark"];
    table("Remarks", &headings, rows, remarks.len())
}

fn remark_row(provider: &ProviderStatus, shared: &SharedRemark) -> Markup {
    html! {
        td { (provider_label(provider.id, &provider.name)) }
        td { (shared.first) @if shared.last != shared.first { " to " (shared.last) } }
        td { (time::in_words(shared.remark.since)) }
        td.sk-text { (untrusted(&shared.remark.text, TEXT_CHARS)) }
    }
}

pub fn surplus(status: &Status) -> Markup {
    let rows = status.surplus.iter().map(|set| {
        html! {
            td { (set.data_set_id) }
            td { (set.provider_id) }
            td { (set.monthly_cost) }
            td.sk-text { (untrusted(&set.reason, TEXT_CHARS)) }
        }
    });
    let title = "Surplus sets, billed until retired";
    let headings = ["Set", "Provider", "Per month", "Why"];
    table(title, &headings, rows, status.surplus_count)
}

pub fn set_aside(status: &Status) -> Markup {
    let rows = status.set_aside.iter().map(|provider| {
        html! {
            td { (provider_label(provider.id, &provider.name)) }
            td.sk-text { (untrusted(&provider.reason, TEXT_CHARS)) }
        }
    });
    let title = "Providers that get no jobs";
    table(title, &["Provider", "Why"], rows, status.set_aside.len())
}

/// The first rows of `total`, or nothing if there are none.
fn table(
    title: &str,
    headings: &[&str],
    rows: impl Iterator<Item = Markup>,
    total: usize,
) -> Markup {
    html! {
        @if total > 0 {
            h2 { (title) }
            div.sk-scroll {
                table {
                    thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
                    tbody { @for row in rows.take(MAX_LISTED) { tr { (row) } } }
                }
            }
            (left_out(total))
        }
    }
}

/// Says how many of `total` rows are not shown, if any.
fn left_out(total: usize) -> Markup {
    html! {
        @if total > MAX_LISTED {
            p.sk-muted {
                "And " (total - MAX_LISTED) " more, which " code { "status --json" } " shows."
            }
        }
    }
}
