//! Keeping the Deal rows of this stack's own deals true, during their runs and afterwards.

use std::time::Duration;

use slotkeeper_domain::{
    checks::deal::{Deal, DealStatus, Placement},
    failure::{Failure, Reason, Step},
    ids::{DataSetId, DealId, PieceId},
    time::DAY,
};
use slotkeeper_filecoin::chain::{At, Query, UsedNumber};
use tracing::info;

use crate::run::Run;

/// How long a piece is looked for that a provider was authorised to add. A later one is left to `piece_cleanup`.
const WATCH: Duration = DAY;
/// How many placements one run compares with the chain.
const PER_RUN: usize = 200;

/// A Deal row that is being worked on.
pub struct Entry {
    pub deal: Deal,
    /// The set under which it is stored, once it is.
    stored_under: Option<DataSetId>,
}

impl Entry {
    pub fn new(deal: Deal) -> Self {
        Self {
            deal,
            stored_under: None,
        }
    }

    /// The row that an earlier run or delivery has left.
    pub async fn find(run: &Run<'_>, id: DealId) -> Result<Option<Self>, Failure> {
        let Some(Placement {
            data_set_id: set, ..
        }) = run.app.table.placement(id).await?
        else {
            return Ok(None);
        };
        Ok(run.app.table.deal(set, id).await?.map(|deal| Self {
            deal,
            stored_under: Some(set),
        }))
    }

    /// Notes where the chain has the piece, if anywhere.
    pub fn land(&mut self, spent: Option<UsedNumber>) {
        self.deal.data_set_id = spent.map(|spent| spent.set).or(self.deal.data_set_id);
        self.deal.piece_id = spent.and_then(|spent| spent.last_piece);
    }

    /// Notes that the chain had the piece and no longer knows of it.
    pub fn undo(&mut self) {
        self.land(None);
        self.fail(&Failure::new(Reason::Reorg, "a reorg undid its piece"));
    }

    pub fn fail(&mut self, failure: &Failure) {
        self.end_without_verdict(failure);
        self.deal.fault = Some(failure.fault());
        self.deal.reason = Some(failure.reason);
    }

    /// Fails the deal as nobody's fault.
    pub fn end_without_verdict(&mut self, why: impl ToString) {
        self.deal.status = DealStatus::Failed;
        self.deal.fault = None;
        self.deal.reason = None;
        self.deal.error_message = Some(why.to_string());
    }

    /// Stores the row and its placement, while the run holds the lease. A deal has a row once it has a set.
    pub async fn save(&mut self, run: &mut Run<'_>) -> Result<(), Failure> {
        let Some(data_set_id) = self.deal.data_set_id else {
            return Ok(());
        };
        let table = &run.app.table;
        let Deal {
            id: deal_id,
            sp_address,
            piece_id,
            status,
            ..
        } = self.deal;
        let (finished, since) = (status.is_final(), run.now());
        let placement = Placement {
            deal_id,
            sp_address,
            data_set_id,
            piece_id,
            finished,
            watched: true,
            since,
        };
        let writes = |deal: &Deal| {
            [
                table.replace_deal(deal, self.stored_under),
                vec![table.put(&placement)],
            ]
            .concat()
        };
        if !run.save_if(writes(&self.deal), |_| ()).await? {
            // Its set has been retired meanwhile.
            self.deal = self.deal.clone().cleaned_up(since);
            run.save_if(writes(&self.deal), |_| ()).await?;
        }
        self.stored_under = Some(data_set_id);
        Ok(())
    }
}

/// Brings the rows of earlier deals into line with the chain: those whose run died, whose piece landed after their run
/// had ended, or whose piece a reorg has moved. This run holds the lease, so none of them is still running.
pub async fn reconcile(run: &mut Run<'_>) -> Result<(), Failure> {
    let (table, settings) = (&run.app.table, &run.app.settings);
    let mut watched = table
        .watched_placements(run.provider.address, PER_RUN)
        .await?;
    let own = DealId::of(settings.scope(), run.provider.address, run.id);
    watched.retain(|placement| placement.deal_id != own);
    if watched.is_empty() {
        return Ok(());
    }
    run.step(Step::Observe);
    let nonces = watched
        .iter()
        .map(|placement| run.chain.spent(placement.deal_id.nonce(settings.scope()).0));
    let (_, spent) = run
        .chain
        .read(At::Head, Query::all(nonces.collect::<Vec<_>>()))
        .await?;

    let mut closed = Vec::new();
    for (placement, spent) in watched.into_iter().zip(spent) {
        let patience = if spent.is_some() {
            run.epochs(settings.confirmation_epochs)
        } else {
            WATCH
        };
        let agrees =
            placement.finished && is_at(Some(placement.data_set_id), placement.piece_id, spent);
        if !agrees && let Some(entry) = Entry::find(run, placement.deal_id).await? {
            correct(run, entry, spent).await?;
        } else if placement.since + patience < run.now() {
            // The list lags, so the placement may have changed since.
            let close = table.put(&Placement {
                watched: false,
                ..placement
            });
            closed.push(close.when("since = :since").with(":since", placement.since));
        }
    }
    table.write_each(closed).await
}

fn is_at(set: Option<DataSetId>, piece: Option<PieceId>, spent: Option<UsedNumber>) -> bool {
    spent.map_or(piece.is_none(), |spent| {
        (Some(spent.set), spent.last_piece) == (set, piece)
    })
}

async fn correct(
    run: &mut Run<'_>,
    mut entry: Entry,
    spent: Option<UsedNumber>,
) -> Result<(), Failure> {
    if !entry.deal.status.is_final() {
        entry.fail(&Failure::new(
            Reason::Interrupted,
            "its run was interrupted",
        ));
    }
    match spent {
        None if entry.deal.status == DealStatus::DealCreated => entry.undo(),
        _ => entry.land(spent),
    }
    info!(event = "deal_reconciled", dealId = %entry.deal.id, onChain = spent.is_some(), "Corrected an earlier deal");
    entry.save(run).await
}
