//! The grid of providers by slot.
//!
//! Each cell has a sign for the slot's state, so that it needs no colour, and the id of its set.

use console::{Alignment, Style, measure_text_width, pad_str};
use slotkeeper_domain::slots::record::SlotState;
use slotkeeper_reports::status::{ProviderStatus, SlotStatus, Status};
use strum::VariantArray;

use super::text::one_line;

const CORNER: &str = "provider / slot";
const MAX_LABEL_WIDTH: usize = 24;
const MIN_CELL_WIDTH: usize = 3;

pub fn grid(status: &Status) -> String {
    let label_width = label_width(status);
    let cell_width = cell_width(status);

    let indexes = 0..status.slot_count;
    let headings: Vec<_> = indexes.map(|it| format!("{it:<cell_width$}")).collect();
    let mut lines = vec![row(CORNER, label_width, &headings)];
    for provider in &status.providers {
        let cells = provider_cells(provider, cell_width);
        lines.push(row(&label(provider), label_width, &cells));
    }
    lines.push(legend(status));
    lines.join("\n")
}

fn label_width(status: &Status) -> usize {
    let labels = status.providers.iter().map(label);
    let widest = labels.map(|label| measure_text_width(&label)).max();
    widest.unwrap_or(0).clamp(CORNER.len(), MAX_LABEL_WIDTH)
}

fn cell_width(status: &Status) -> usize {
    let widest = status.slots().map(|slot| cell(slot).chars().count()).max();
    widest.unwrap_or(0).max(MIN_CELL_WIDTH)
}

fn row(label: &str, label_width: usize, cells: &[String]) -> String {
    let label = pad_str(label, label_width, Alignment::Left, Some("…"));
    let row = format!("{label}  {}", cells.join(" "));
    row.trim_end().to_owned()
}

fn label(provider: &ProviderStatus) -> String {
    format!("{:>4} {}", provider.id, one_line(&provider.name))
}

/// A cell for each slot, and one more if the provider is paused or blocked.
fn provider_cells(provider: &ProviderStatus, width: usize) -> Vec<String> {
    let mut cells = Vec::new();
    for slot in &provider.slots {
        let padded = format!("{:<width$}", cell(slot));
        cells.push(colour(slot.state).apply_to(padded).to_string());
    }
    cells.extend(provider.held.clone());
    cells
}

fn cell(slot: &SlotStatus) -> String {
    let sign = slot.state.sign();
    match slot.data_set_id {
        Some(id) => format!("{sign}{id}"),
        None => sign.to_string(),
    }
}

fn colour(state: SlotState) -> Style {
    match state {
        SlotState::Live => Style::new().green(),
        SlotState::Pending | SlotState::Empty | SlotState::Missing => Style::new().yellow(),
        SlotState::Terminated => Style::new().red(),
        SlotState::Unknown => Style::new().dim(),
    }
}

/// The sign and the count of each state that some slot is in.
fn legend(status: &Status) -> String {
    let mut entries = Vec::new();
    for &state in SlotState::VARIANTS {
        let count = status.count(state);
        if count > 0 {
            entries.push(format!("{} {count} {state}", state.sign()));
        }
    }
    entries.join("   ")
}
