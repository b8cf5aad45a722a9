//! The status, with its grid of providers by slot.

use console::{Alignment, Style, pad_str};
use slotkeeper_domain::{slots::record::SlotState, time};
use slotkeeper_reports::status::{Funds, ProviderStatus, SlotStatus, Status, SurplusSet};
use strum::VariantArray;

use super::{index, line, table};

const NAME_WIDTH: usize = 24;
/// How many remarks and surplus sets are listed. `--json` has the rest.
const LISTED: usize = 30;

pub fn status(status: &Status) -> String {
    let mut parts = vec![format!("{}, paid by {}", status.network, status.payer)];
    parts.extend(
        status
            .problems
            .iter()
            .map(|problem| format!("Problem: {}", line(problem))),
    );
    parts.extend(
        status
            .holds
            .iter()
            .map(|hold| format!("Held: {}", line(&hold.to_string()))),
    );
    parts.push(grid(status));

    let remarks: Vec<_> = status.providers.iter().flat_map(remarks).collect();
    let set_aside = status.set_aside.iter().map(|it| {
        format!(
            "provider {} ({}) is set aside: {}",
            it.id, it.name, it.reason
        )
    });
    parts.extend(listed(remarks));
    parts.extend(listed(set_aside.collect()));
    if status.surplus_count > 0 {
        let (count, cost) = (status.surplus_count, status.surplus_monthly_cost);
        let sets = surplus(&status.surplus[..status.surplus.len().min(LISTED)]);
        parts.push(format!(
            "Surplus sets: {count}, which cost {cost} a month. `retire` ends them.\n{sets}"
        ));
    }
    parts.extend(index::approval(status));
    parts.extend(status.funds.as_ref().map(funds));
    parts.join("\n\n")
}

/// A row for each provider. Each cell has a sign for the slot's state, so it needs no colour, and the set's id.
pub fn grid(status: &Status) -> String {
    let slots = || status.providers.iter().flat_map(|provider| &provider.slots);
    let width = slots()
        .map(|slot| cell(slot).chars().count())
        .max()
        .unwrap_or_default()
        .max(3);
    let label = |provider: &ProviderStatus| format!("{:>4} {}", provider.id, line(&provider.name));
    let widest = status
        .providers
        .iter()
        .map(|provider| console::measure_text_width(&label(provider)))
        .max();
    let label_width = widest.unwrap_or_default().clamp(15, NAME_WIDTH);
    let row = |label: &str, cells: Vec<String>| {
        format!(
            "{}  {}",
            pad_str(label, label_width, Alignment::Left, Some("…")),
            cells.join(" ")
        )
        .trim_end()
        .to_owned()
    };

    let mut rows = vec![row(
        "provider / slot",
        (0..status.slot_count)
            .map(|index| format!("{index:<width$}"))
            .collect(),
    )];
    for provider in &status.providers {
        let cells = provider
            .slots
            .iter()
            .map(|slot| colour(slot.state).apply_to(format!("{:<width$}", cell(slot))));
        rows.push(row(
            &label(provider),
            cells
                .map(|it| it.to_string())
                .chain(provider.held.clone())
                .collect(),
        ));
    }
    let counts = SlotState::VARIANTS
        .iter()
        .map(|&state| (state, status.count(state)))
        .filter(|&(_, count)| count > 0);
    let legend: Vec<_> = counts
        .map(|(state, count)| format!("{} {count} {state}", state.sign()))
        .collect();
    format!("{}\n{}", rows.join("\n"), legend.join("   "))
}

pub(super) fn surplus(sets: &[SurplusSet]) -> String {
    let row = |it: &SurplusSet| {
        [
            it.data_set_id.to_string(),
            it.provider_id.to_string(),
            it.monthly_cost.to_string(),
            it.reason.clone(),
        ]
    };
    table(
        ["set", "provider", "per month", "why"],
        sets.iter().map(row),
        "",
    )
}

pub(super) fn funds(
    Funds {
        available,
        monthly_cost,
        runway_days,
    }: &Funds,
) -> String {
    let runway = runway_days
        .map(|days| format!(", which lasts {days:.0} days"))
        .unwrap_or_default();
    format!("Funds: {available} available, {monthly_cost} a month{runway}.")
}

fn cell(slot: &SlotStatus) -> String {
    format!(
        "{}{}",
        slot.state.sign(),
        slot.data_set_id
            .map(|id| id.to_string())
            .unwrap_or_default()
    )
}

fn colour(state: SlotState) -> Style {
    match state {
        SlotState::Live => Style::new().green(),
        SlotState::Pending | SlotState::Empty | SlotState::Missing => Style::new().yellow(),
        SlotState::Terminated => Style::new().red(),
        SlotState::Unknown => Style::new().dim(),
    }
}

/// One line for each run of slots that have the same remark.
fn remarks(provider: &ProviderStatus) -> Vec<String> {
    let text = |slot: &SlotStatus| slot.remark.as_ref().map(|remark| remark.text.clone());
    let describe = |slots: &[SlotStatus]| {
        let (first, last, remark) = (
            slots.first()?.index,
            slots.last()?.index,
            slots.first()?.remark.as_ref()?,
        );
        let which = if first == last {
            format!("slot {first}")
        } else {
            format!("slots {first} to {last}")
        };
        Some(format!(
            "provider {}, {which}, since {}: {}",
            provider.id,
            time::in_words(remark.since),
            remark.text
        ))
    };
    provider
        .slots
        .chunk_by(|one, next| text(one) == text(next))
        .filter_map(describe)
        .collect()
}

fn listed(lines: Vec<String>) -> Option<String> {
    let more = (lines.len() > LISTED)
        .then(|| format!("and {} more, which --json shows", lines.len() - LISTED));
    let shown: Vec<_> = lines
        .iter()
        .take(LISTED)
        .map(|text| line(text))
        .chain(more)
        .collect();
    (!shown.is_empty()).then(|| shown.join("\n"))
}
