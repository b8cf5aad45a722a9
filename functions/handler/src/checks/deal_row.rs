//! A Deal row that a run is working on: one piece that this stack stored, and how its check went.
//!
//! The row is stored under its data set, whose id a reorg can change. A second row, the placement,
//! is stored under the deal's own id and says where the Deal row is. The two are always written
//! together, under the lease, so one deal never has two rows.

use slotkeeper_aws::table::Write;
use slotkeeper_domain::{
    checks::deal::{Deal, DealStatus, Placement, StoredPiece},
    failure::{Failure, Reason},
    ids::{DataSetId, DealId},
};
use slotkeeper_filecoin::chain::UsedNumber;

use crate::run::Run;

/// A Deal row that is being worked on.
pub struct DealRow {
    pub deal: Deal,
    /// The set under which it is stored, once it is.
    stored_under: Option<DataSetId>,
}

impl DealRow {
    /// A row that is not stored yet.
    pub fn new(deal: Deal) -> Self {
        Self {
            deal,
            stored_under: None,
        }
    }

    /// The row that an earlier run or delivery has left.
    pub async fn find(run: &Run<'_>, id: DealId) -> Result<Option<Self>, Failure> {
        let Some(placement) = run.app.table.placement(id).await? else {
            return Ok(None);
        };
        let set = placement.data_set_id;
        let deal = run.app.table.deal(set, id).await?;
        Ok(deal.map(|deal| Self {
            deal,
            stored_under: Some(set),
        }))
    }

    /// Notes where the chain has the piece, going by what the deal's nonce was `used` for.
    pub fn place(&mut self, used: Option<UsedNumber>) {
        self.deal.piece_id = used.and_then(|used| used.last_piece);
        if let Some(used) = used {
            self.deal.data_set_id = Some(used.set);
        }
    }

    /// Notes that the chain had the piece and no longer knows of it.
    pub fn undo(&mut self) {
        self.place(None);
        self.fail(&Failure::new(Reason::Reorg, "a reorg undid its piece"));
    }

    /// Fails the deal, as the fault of whoever `failure` names.
    pub fn fail(&mut self, failure: &Failure) {
        self.fail_without_fault(failure);
        self.deal.fault = Some(failure.fault());
        self.deal.reason = Some(failure.reason);
    }

    /// Fails the deal as nobody's fault.
    pub fn fail_without_fault(&mut self, why: impl ToString) {
        self.deal.status = DealStatus::Failed;
        self.deal.fault = None;
        self.deal.reason = None;
        self.deal.error_message = Some(why.to_string());
    }

    /// Stores the row and its placement. A deal that has no set yet has no row either.
    pub async fn save(&mut self, run: &mut Run<'_>) -> Result<(), Failure> {
        let Some(set) = self.deal.data_set_id else {
            return Ok(());
        };
        let placement = Placement {
            deal_id: self.deal.id,
            sp_address: self.deal.sp_address,
            data_set_id: set,
            piece_id: self.deal.piece_id,
            finished: self.deal.status.is_final(),
            watched: true,
            since: run.now(),
        };
        let is_saved = run.save_with(self.writes(run, &placement)).await?;
        if !is_saved {
            // Its set's end has been recorded meanwhile, and only a cleaned-up row may join it.
            self.deal = self.deal.clone().cleaned_up(placement.since);
            run.save_with(self.writes(run, &placement)).await?;
        }
        self.stored_under = Some(set);
        Ok(())
    }

    fn writes(&self, run: &Run<'_>, placement: &Placement) -> Vec<Write> {
        let table = &run.app.table;
        let mut writes = table.replace_deal(&self.deal, self.stored_under);
        writes.push(table.put(placement));
        writes
    }
}

/// Marks the deals of `pieces` as cleaned up, so that no retrieval picks them again.
pub async fn mark_cleaned_up(run: &Run<'_>, pieces: &[StoredPiece]) -> Result<(), Failure> {
    let table = &run.app.table;
    let now = run.now();
    let mut writes = Vec::new();
    for piece in pieces {
        writes.extend(table.mark_cleaned_up(
            piece.sp_address,
            piece.data_set_id,
            piece.deal_id,
            now,
        ));
    }
    table.write_each(writes).await
}
