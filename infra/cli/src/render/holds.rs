//! The pauses and blocks that are in force after a change.

use slotkeeper_reports::holds::Holds;

use super::text::one_line;

pub fn holds(answer: &Holds) -> String {
    let mut lines = Vec::new();
    for hold in &answer.holds {
        lines.push(one_line(&hold.to_string()));
    }
    if let Some(cost) = answer.still_billed {
        lines.push(format!(
            "Its sets go on costing {cost} a month until you retire them."
        ));
    }
    if lines.is_empty() {
        return "Nothing is paused or blocked.".to_owned();
    }
    lines.join("\n")
}
