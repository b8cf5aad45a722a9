//! The four cards above the grid, each with one figure for the whole stack.

use maud::{Markup, html};
use slotkeeper_domain::{checks::approval::Verdict, slots::record::SlotState};

use super::text::counted;
use crate::status::{ProviderStatus, Status};

/// The stack's alarm on the runway goes off below this too.
const LOW_RUNWAY_DAYS: f64 = 14.0;
/// A runway of this many days or more is shown in years.
const LONG_RUNWAY_DAYS: f64 = 1_000.0;
const DAYS_PER_YEAR: f64 = 365.25;

pub fn cards(status: &Status) -> Markup {
    html! {
        div.sk-cards {
            (live_slots_card(status))
            (approval_card(status))
            (runway_card(status))
            (surplus_card(status))
        }
    }
}

fn live_slots_card(status: &Status) -> Markup {
    let live = status.count(SlotState::Live);
    let wanted = status.providers.len() * status.slot_count as usize;
    let full = count_providers(status, has_every_slot_live) as u64;
    let note = format!("{} with every slot live", counted(full, "provider"));
    card("Live slots", out_of(live, wanted), &note)
}

fn approval_card(status: &Status) -> Markup {
    let meeting = count_providers(status, meets_every_criterion);
    card(
        "Providers that meet all three criteria",
        out_of(meeting, status.providers.len()),
        "storage, retrieval and proving",
    )
}

fn runway_card(status: &Status) -> Markup {
    let Some(funds) = &status.funds else {
        return card("Runway", html! { "?" }, "the funds have yet to be read");
    };
    let note = format!(
        "{} available, {} a month",
        funds.available, funds.monthly_cost
    );
    card("Runway", runway(funds.runway_days), &note)
}

fn surplus_card(status: &Status) -> Markup {
    let note = format!("{} a month", status.surplus_monthly_cost);
    card("Surplus sets", html! { (status.surplus_count) }, &note)
}

fn card(label: &str, figure: Markup, note: &str) -> Markup {
    html! {
        div.sk-card {
            p.sk-muted { (label) }
            p.sk-figure { (figure) }
            p.sk-muted { (note) }
        }
    }
}

fn out_of(part: usize, whole: usize) -> Markup {
    html! { (part) span.sk-muted { " of " (whole) } }
}

fn count_providers(status: &Status, counts: fn(&ProviderStatus) -> bool) -> usize {
    status.providers.iter().filter(|it| counts(it)).count()
}

fn has_every_slot_live(provider: &ProviderStatus) -> bool {
    provider
        .slots
        .iter()
        .all(|slot| slot.state == SlotState::Live)
}

fn meets_every_criterion(provider: &ProviderStatus) -> bool {
    let approval = &provider.approval;
    let scores = [approval.storage, approval.retrieval, approval.proving];
    scores.iter().all(|score| score.verdict == Verdict::Met)
}

fn runway(days: Option<f64>) -> Markup {
    let Some(days) = days else {
        return html! { "nothing to pay" };
    };
    if days < LOW_RUNWAY_DAYS {
        html! { span.sk-bad { (counted(days as u64, "day")) ", low" } }
    } else if days < LONG_RUNWAY_DAYS {
        html! { (counted(days as u64, "day")) }
    } else {
        let years = (days / DAYS_PER_YEAR).round();
        html! { (counted(years as u64, "year")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_runway_is_marked_and_a_long_one_is_in_years() {
        for (days, expected) in [
            (None, "nothing to pay"),
            (Some(13.9), r#"<span class="sk-bad">13 days, low</span>"#),
            (Some(14.0), "14 days"),
            (Some(1_000.0), "3 years"),
        ] {
            assert_eq!(runway(days).into_string(), expected);
        }
    }
}
