//! The status: problems and holds first, then the grid, then whatever else there is to say.

use slotkeeper_domain::time;
use slotkeeper_reports::status::{SetAside, Status};

use super::{
    approval::approval, funds::funds, grid::grid, index::position, surplus::surplus_table,
    text::one_line,
};

/// How many rows of each list are shown. `--json` has the rest.
const MAX_LISTED: usize = 30;

pub fn status(status: &Status) -> String {
    let mut parts = vec![format!("{}, paid by {}", status.network, status.payer)];
    for problem in &status.problems {
        parts.push(format!("Problem: {}", one_line(problem)));
    }
    for hold in &status.holds {
        parts.push(format!("Held: {}", one_line(&hold.to_string())));
    }
    parts.push(grid(status));
    parts.extend(list(remark_lines(status)));
    parts.extend(list(status.set_aside.iter().map(set_aside_line).collect()));
    if status.surplus_count > 0 {
        parts.push(surplus(status));
    }
    parts.extend(approval(&status.providers));
    if status.indexer.block.is_some() {
        parts.push(position(&status.indexer));
    }
    parts.extend(status.funds.as_ref().map(funds));
    parts.join("\n\n")
}

fn remark_lines(status: &Status) -> Vec<String> {
    let mut lines = Vec::new();
    for provider in &status.providers {
        for shared in provider.remarks() {
            let slots = if shared.first == shared.last {
                format!("slot {}", shared.first)
            } else {
                format!("slots {} to {}", shared.first, shared.last)
            };
            let id = provider.id;
            let since = time::in_words(shared.remark.since);
            let text = &shared.remark.text;
            lines.push(format!("provider {id}, {slots}, since {since}: {text}"));
        }
    }
    lines
}

fn set_aside_line(SetAside { id, name, reason }: &SetAside) -> String {
    format!("provider {id} ({name}) is set aside: {reason}")
}

fn surplus(status: &Status) -> String {
    let count = status.surplus_count;
    let cost = status.surplus_monthly_cost;
    let shown = status.surplus.len().min(MAX_LISTED);
    let sets = surplus_table(&status.surplus[..shown]);
    format!("Surplus sets: {count}, which cost {cost} a month. `retire` ends them.\n{sets}")
}

/// The first of `lines` and a count of the rest, unless there are none.
fn list(lines: Vec<String>) -> Option<String> {
    if lines.is_empty() {
        return None;
    }
    let first_lines = lines.iter().take(MAX_LISTED);
    let mut shown: Vec<_> = first_lines.map(|line| one_line(line)).collect();
    if lines.len() > MAX_LISTED {
        let rest = lines.len() - MAX_LISTED;
        shown.push(format!("and {rest} more, which --json shows"));
    }
    Some(shown.join("\n"))
}
