//! Retired sets, Deal rows, and what an import did to those.

use slotkeeper_domain::checks::deal::{Deal, EndedSet};
use slotkeeper_reports::lists::{Deals, Retired};

use super::text::{date_time, next_page_hint, or_dash, printable, table};
use crate::import::ImportReport;

pub fn retired(page: &Retired) -> String {
    let header = ["set", "provider", "retired (UTC)", "why"];
    let rows = page.retired.iter().map(retired_row);
    table(header, rows, "No set is retired.") + &next_page_hint(&page.next)
}

fn retired_row(set: &EndedSet) -> [String; 4] {
    [
        set.data_set_id.to_string(),
        format!("{:#x}", set.sp_address),
        date_time(set.retired_at),
        set.reason.clone(),
    ]
}

pub fn deals(page: &Deals) -> String {
    let header = [
        "deal",
        "created (UTC)",
        "set",
        "piece",
        "status",
        "cleanedUp",
    ];
    let rows = page.deals.iter().map(deal_row);
    table(header, rows, "There is no Deal row.") + &next_page_hint(&page.next)
}

fn deal_row(deal: &Deal) -> [String; 6] {
    [
        deal.id.to_string(),
        date_time(deal.created_at),
        or_dash(deal.data_set_id),
        or_dash(deal.piece_id),
        deal.status.to_string(),
        deal.cleaned_up.to_string(),
    ]
}

pub fn imported(report: &ImportReport) -> String {
    let counts = report.counts;
    let mut text = format!(
        "Imported {}, merged {} duplicates, skipped {} of other networks and wallets. \
         Stored rows that changed: {}.\n",
        counts.imported, counts.merged, counts.skipped, counts.updated
    );
    if !report.bad_rows.is_empty() {
        text += &printable(&report.bad_rows.to_string());
    }
    text
}
