//! What `doctor` and `plan` have found.

use console::Style;
use slotkeeper_reports::{
    doctor::{Diagnosis, Finding, Severity},
    plan::{Forecast, ProviderWork, Work},
};

use super::{line, status::funds, table};

pub fn diagnosis(diagnosis: &Diagnosis) -> String {
    diagnosis
        .checks
        .iter()
        .flat_map(check)
        .collect::<Vec<_>>()
        .join("\n")
}

fn check(
    Finding {
        name,
        verdict,
        detail,
        fix,
        calls,
    }: &Finding,
) -> Vec<String> {
    let colour = match verdict {
        Severity::Ok => Style::new().green(),
        Severity::Warning => Style::new().yellow(),
        Severity::Failed => Style::new().red(),
    };
    let mut lines = vec![format!(
        "{} {name}: {}",
        colour.apply_to(format!("{:<7}", verdict.to_string())),
        line(detail)
    )];
    lines.extend(fix.iter().map(|fix| format!("        Fix: {}", line(fix))));
    lines.extend(calls.iter().map(|it| {
        format!(
            "        {}\n          to   {}\n          data {}",
            it.function, it.to, it.data
        )
    }));
    lines
}

pub fn forecast(forecast: &Forecast) -> String {
    let Forecast {
        total:
            Work {
                adopt,
                create,
                repair,
                seed,
                suspected,
                ..
            },
        fees,
        monthly_cost,
        funds_needed,
        ..
    } = forecast;
    let row = |ProviderWork { id, name, work, .. }: &ProviderWork| {
        let [adopt, create, repair, seed] =
            [work.adopt, work.create, work.repair, work.seed].map(|it| it.to_string());
        [format!("{id} {name}"), adopt, create, repair, seed]
    };
    let header = ["provider", "adopt", "create", "repair", "seed"];
    let mut lines = vec![
        table(
            header,
            forecast.providers.iter().map(row),
            "No provider gets jobs.",
        ),
        format!(
            "\n{adopt} adopted, {create} to create, {repair} to repair, {seed} to seed, {} surplus.",
            forecast.surplus
        ),
        format!(
            "Cost: {fees} in fees, and {monthly_cost} a month for the new sets. {funds_needed} must be available."
        ),
        funds(&forecast.funds),
    ];
    if *suspected > 0 {
        lines.push(format!(
            "{suspected} of the repairs are of sets that look dead. A run will ask their providers."
        ));
    }
    lines.extend(
        forecast
            .warnings
            .iter()
            .map(|warning| format!("Warning: {}", line(warning))),
    );
    lines.join("\n")
}
