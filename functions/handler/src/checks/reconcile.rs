//! Bringing the rows of earlier deals into line with the chain.
//!
//! A deal's run can die, its piece can land after its run has ended, and a reorg can move or undo
//! the piece. So each deal is watched for a while: its nonce on chain shows where its piece is,
//! and a row that disagrees is corrected. This run holds the lease, so none of those deals is still
//! running.

use std::time::Duration;

use slotkeeper_domain::{
    checks::deal::{DealStatus, Placement},
    failure::{Failure, Reason, Step},
    ids::DealId,
    time::DAY,
};
use slotkeeper_filecoin::chain::{At, Query, UsedNumber};
use tracing::info;

use super::deal_row::DealRow;
use crate::run::Run;

/// How long a piece is looked for that a provider was authorised to add. One that lands later is
/// left to `piece_cleanup`.
const WATCH_UNLANDED_FOR: Duration = DAY;
/// How many deals one run compares with the chain.
const DEALS_PER_RUN: usize = 200;

/// Corrects the provider's watched deals, and stops watching those that can no longer change.
pub async fn earlier_deals(run: &mut Run<'_>) -> Result<(), Failure> {
    let table = &run.app.table;
    let scope = run.app.settings.scope();
    let provider = run.provider.address;
    let mut watched = table.watched_placements(provider, DEALS_PER_RUN).await?;
    let own_deal = DealId::of(scope, provider, run.id);
    watched.retain(|placement| placement.deal_id != own_deal);
    if watched.is_empty() {
        return Ok(());
    }

    run.step(Step::Observe);
    let nonces = watched
        .iter()
        .map(|placement| placement.deal_id.nonce(scope));
    let reads = Query::all(nonces.map(|nonce| run.chain.used_number(nonce.0)));
    let (_, uses) = run.chain.read(At::Head, reads).await?;

    let mut writes = Vec::new();
    for (placement, used) in watched.into_iter().zip(uses) {
        if !agrees_with_chain(&placement, used)
            && let Some(row) = DealRow::find(run, placement.deal_id).await?
        {
            correct(run, row, used).await?;
            continue;
        }
        let watch_for = match used {
            Some(_) => run.epochs(run.app.settings.confirmation_epochs),
            None => WATCH_UNLANDED_FOR,
        };
        if placement.since + watch_for < run.now() {
            writes.push(table.stop_watching(placement));
        }
    }
    table.write_each(writes).await
}

fn agrees_with_chain(placement: &Placement, used: Option<UsedNumber>) -> bool {
    let is_in_place = match used {
        Some(used) => used.set == placement.data_set_id && used.last_piece == placement.piece_id,
        None => placement.piece_id.is_none(),
    };
    placement.finished && is_in_place
}

async fn correct(
    run: &mut Run<'_>,
    mut row: DealRow,
    used: Option<UsedNumber>,
) -> Result<(), Failure> {
    if !row.deal.status.is_final() {
        row.fail(&Failure::new(
            Reason::Interrupted,
            "its run was interrupted",
        ));
    }
    match used {
        None if row.deal.status == DealStatus::DealCreated => row.undo(),
        _ => row.place(used),
    }
    info!(
        event = "deal_reconciled",
        dealId = %row.deal.id,
        onChain = used.is_some(),
        "Corrected an earlier deal"
    );
    row.save(run).await
}
