//! The payer's funds, as `status` and `plan` both show them.

use slotkeeper_reports::status::Funds;

pub fn funds(funds: &Funds) -> String {
    let runway = match funds.runway_days {
        Some(days) => format!(", which lasts {days:.0} days"),
        None => String::new(),
    };
    format!(
        "Funds: {} available, {} a month{runway}.",
        funds.available, funds.monthly_cost
    )
}
