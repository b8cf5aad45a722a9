//! Surplus sets, as `status` lists them and `retire` previews them.

use slotkeeper_domain::money::Usdfc;
use slotkeeper_reports::{runs::Retiring, status::SurplusSet};

use super::text::table;

pub fn retiring(retiring: &Retiring) -> String {
    let sets = surplus_table(&retiring.sets);
    let saving: Usdfc = retiring.sets.iter().map(|set| set.monthly_cost).sum();
    format!(
        "{sets}\n\nEnding these saves {saving} a month, and cannot be undone. \
         Add --confirm to end them."
    )
}

pub fn surplus_table(sets: &[SurplusSet]) -> String {
    let header = ["set", "provider", "per month", "why"];
    table(header, sets.iter().map(set_row), "")
}

fn set_row(set: &SurplusSet) -> [String; 4] {
    [
        set.data_set_id.to_string(),
        set.provider_id.to_string(),
        set.monthly_cost.to_string(),
        set.reason.clone(),
    ]
}
