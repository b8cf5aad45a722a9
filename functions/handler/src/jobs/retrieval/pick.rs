//! Picking the deal that a retrieval checks.
//!
//! A provider's stored pieces are kept in the order of their deals' ids, which look random. So
//! starting at a random id and taking the first that can be checked is a random pick, and reads a
//! page of rows however many there are. On the way, deals whose pieces have left the chain are
//! marked as cleaned up.

use slotkeeper_domain::{
    checks::deal::{Deal, StoredPiece},
    failure::{Failure, Step},
    ids::DealId,
};
use slotkeeper_filecoin::{car::Cid, chain::Query};
use tracing::info;

use super::duty::{self, Duty};
use crate::{checks::deal_row, run::Run};

/// How many stored pieces are read, and compared with the chain, at a time.
const PAGE: usize = 20;

/// A deal that can be checked.
pub struct Picked {
    pub stored: StoredPiece,
    pub deal: Deal,
    /// The CID of its content.
    pub root: Cid,
}

/// The first deal that can be checked, going once round the provider's pieces from a random id.
pub async fn pick(run: &mut Run<'_>) -> Result<Option<Picked>, Failure> {
    let scope = run.app.settings.scope();
    let start = DealId(scope.key("retrieval").part(run.id).uuid());
    if let Some(picked) = first_between(run, Some(start), None).await? {
        return Ok(Some(picked));
    }
    first_between(run, None, Some(start)).await
}

/// The first deal that can be checked whose id is above `after` and no higher than `through`.
async fn first_between(
    run: &mut Run<'_>,
    mut after: Option<DealId>,
    through: Option<DealId>,
) -> Result<Option<Picked>, Failure> {
    let table = &run.app.table;
    loop {
        let mut page = table
            .stored_pieces_after(run.provider.address, after, PAGE)
            .await?;
        page.retain(|stored| through.is_none_or(|through| stored.deal_id <= through));
        // Only a full page has another after it.
        after = page.get(PAGE - 1).map(|stored| stored.deal_id);
        let picked = first_among(run, page).await?;
        if picked.is_some() || after.is_none() {
            return Ok(picked);
        }
    }
}

async fn first_among(
    run: &mut Run<'_>,
    mut page: Vec<StoredPiece>,
) -> Result<Option<Picked>, Failure> {
    let is_called_dead = |set| run.state.slots.evidence(set).is_some();
    page.retain(|stored| stored.retrievable && !is_called_dead(stored.data_set_id));
    if page.is_empty() {
        return Ok(None);
    }
    run.step(Step::Observe);
    let reads = Query::all(page.iter().map(|stored| duty::of(&run.chain, stored)));
    let (_, duties) = run.read_head(reads).await?;

    let table = &run.app.table;
    let mut picked = None;
    let mut gone = Vec::new();
    for (stored, duty) in page.into_iter().zip(duties) {
        if duty == Duty::PieceGone {
            info!(
                event = "retrieval_skipped_piece_missing",
                dealId = %stored.deal_id,
                "The piece is no longer on chain"
            );
            gone.push(stored);
        } else if duty == Duty::Owed && picked.is_none() {
            match table.deal(stored.data_set_id, stored.deal_id).await? {
                Some(deal) if !deal.cleaned_up => picked = with_root(stored, deal),
                // Importing a deal again brings its stored piece back, though never its Deal row.
                _ => gone.push(stored),
            }
        }
    }
    deal_row::mark_cleaned_up(run, &gone).await?;
    Ok(picked)
}

fn with_root(stored: StoredPiece, deal: Deal) -> Option<Picked> {
    let root = deal.root_cid.as_ref()?.parse().ok()?;
    Some(Picked { stored, deal, root })
}
