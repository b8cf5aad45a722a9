//! What `doctor` has found: a line for each check, with the fix under it.

use console::Style;
use slotkeeper_reports::doctor::{Diagnosis, Finding, Severity};

use super::text::one_line;

pub fn diagnosis(diagnosis: &Diagnosis) -> String {
    let lines: Vec<_> = diagnosis.checks.iter().flat_map(finding_lines).collect();
    lines.join("\n")
}

fn finding_lines(finding: &Finding) -> Vec<String> {
    let verdict = format!("{:<7}", finding.verdict.to_string());
    let verdict = colour(finding.verdict).apply_to(verdict);
    let detail = one_line(&finding.detail);
    let mut lines = vec![format!("{verdict} {}: {detail}", finding.name)];
    if let Some(fix) = &finding.fix {
        lines.push(format!("        Fix: {}", one_line(fix)));
    }
    for call in &finding.calls {
        lines.push(format!("        {}", call.function));
        lines.push(format!("          to   {}", call.to));
        lines.push(format!("          data {}", call.data));
    }
    lines
}

fn colour(severity: Severity) -> Style {
    match severity {
        Severity::Ok => Style::new().green(),
        Severity::Warning => Style::new().yellow(),
        Severity::Failed => Style::new().red(),
    }
}
