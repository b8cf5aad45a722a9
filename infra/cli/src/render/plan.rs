//! What `plan` has found: the work at each provider, the totals and the cost.

use slotkeeper_reports::plan::{Forecast, ProviderWork};

use super::{
    funds::funds,
    text::{one_line, table},
};

pub fn forecast(forecast: &Forecast) -> String {
    let header = ["provider", "adopt", "create", "repair", "seed"];
    let rows = forecast.providers.iter().map(provider_row);
    let total = forecast.total;
    let mut lines = vec![
        table(header, rows, "No provider gets jobs."),
        format!(
            "\n{} adopted, {} to create, {} to repair, {} to seed, {} surplus.",
            total.adopt, total.create, total.repair, total.seed, forecast.surplus
        ),
        format!(
            "Cost: {} in fees, and {} a month for the new sets. {} must be available.",
            forecast.fees, forecast.monthly_cost, forecast.funds_needed
        ),
        funds(&forecast.funds),
    ];
    if total.suspected > 0 {
        lines.push(format!(
            "{} of the repairs are of sets that look dead. A run will ask their providers.",
            total.suspected
        ));
    }
    for warning in &forecast.warnings {
        lines.push(format!("Warning: {}", one_line(warning)));
    }
    lines.join("\n")
}

fn provider_row(provider: &ProviderWork) -> [String; 5] {
    let work = provider.work;
    [
        format!("{} {}", provider.id, provider.name),
        work.adopt.to_string(),
        work.create.to_string(),
        work.repair.to_string(),
        work.seed.to_string(),
    ]
}
