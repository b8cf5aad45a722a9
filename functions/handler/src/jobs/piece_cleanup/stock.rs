//! Reading from the chain which of a provider's pieces could be removed.
//!
//! A set's piece ids rise with age, and the progress row remembers below which id all are gone. So
//! a run reads only the oldest pieces that remain, up to a bound, however old the set is.
//!
//! Piece 0 is never among them. It is the seed, unless another writer made the set.

use std::{collections::BTreeMap, ops::Range};

use slotkeeper_domain::{
    checks::{
        cleanup::{CleanupProgress, CleanupSet, RemovablePiece},
        deal::StoredPiece,
    },
    failure::Failure,
    ids::{DataSetId, Epoch, PieceId},
    money::account::bytes_in,
    slots::data_set::WalletSet,
    time::Timestamp,
};
use slotkeeper_filecoin::chain::{At, Query};

use crate::run::Run;

/// The most piece ids that one run reads, shared among the sets.
const MAX_READS: u64 = 10_000;

/// The oldest pieces of a provider's live sets.
pub struct Stock {
    pub sets: Vec<CleanupSet>,
    /// Whether every piece was read, and not only the oldest.
    pub is_complete: bool,
    /// The deals whose pieces have turned out to be gone, or scheduled for removal.
    pub gone: Vec<StoredPiece>,
}

impl Stock {
    /// What the sets hold, without the pieces that are scheduled for removal.
    pub fn bytes(&self) -> u64 {
        bytes_in(self.sets.iter().map(|set| set.leaves).sum())
    }
}

/// What was read of one set.
struct Pieces {
    /// The stretch of ids that was read in full.
    ids: Range<u64>,
    /// The pieces that are queued for removal.
    scheduled: Vec<PieceId>,
    /// The pieces that the provider has said it has no record of.
    unknown: Vec<PieceId>,
    /// The size in leaves of each piece above that is on chain.
    live: BTreeMap<PieceId, u64>,
}

/// Reads the oldest pieces of `sets` at `block`, and notes in `progress` where the next run starts.
pub async fn take(
    run: &Run<'_>,
    block: Epoch,
    sets: &[&WalletSet],
    stored_pieces: &[StoredPiece],
    progress: &mut CleanupProgress,
) -> Result<Stock, Failure> {
    let chain = &run.chain;
    let extent = |id| chain.next_piece(id).and(chain.scheduled_removals(id));
    let reads = Query::all(sets.iter().map(|set| extent(set.id)));
    let (_, extents) = chain.read(At::Block(block), reads).await?;

    let leave_unknown_out = progress
        .unknown_until
        .is_some_and(|until| run.now() < until);
    let gone_below = std::mem::take(&mut progress.gone_below);
    let mut stock = Stock {
        sets: Vec::new(),
        is_complete: true,
        gone: Vec::new(),
    };
    for (set, (next_id, scheduled)) in sets.iter().zip(extents) {
        let first = gone_below.get(&set.id).map_or(1, |first| first.0);
        let end = next_id.0.min(first + MAX_READS / sets.len() as u64);
        stock.is_complete &= end == next_id.0;
        let mut pieces = Pieces {
            ids: first..end,
            scheduled,
            unknown: progress.unknown.remove(&set.id).unwrap_or_default(),
            live: BTreeMap::new(),
        };
        pieces.read(run, block, set.id).await?;

        let mut stored_at = BTreeMap::new();
        for stored in stored_pieces.iter().filter(|it| it.data_set_id == set.id) {
            stored_at.insert(stored.piece, stored.created_at);
            if pieces.is_gone(stored.piece) {
                stock.gone.push(*stored);
            }
        }
        stock
            .sets
            .push(pieces.removable(set, &stored_at, leave_unknown_out));
        progress.gone_below.insert(set.id, pieces.next_start());
        if !pieces.unknown.is_empty() {
            progress.unknown.insert(set.id, pieces.unknown);
        }
    }
    Ok(stock)
}

impl Pieces {
    /// Reads which of the pieces are on chain, and forgets the unknown ones that are not.
    async fn read(&mut self, run: &Run<'_>, block: Epoch, set: DataSetId) -> Result<(), Failure> {
        let mut ids: Vec<_> = self.ids.clone().map(PieceId).collect();
        let others = self.scheduled.iter().chain(&self.unknown);
        ids.extend(others.filter(|id| !self.ids.contains(&id.0)));

        let reads = Query::all(ids.iter().map(|&id| run.chain.piece(set, id)));
        let (_, cids) = run.chain.read(At::Block(block), reads).await?;
        for (id, cid) in ids.into_iter().zip(cids) {
            if let Some(cid) = cid {
                self.live.insert(id, cid.leaves());
            }
        }
        self.unknown.retain(|id| self.live.contains_key(id));
        Ok(())
    }

    /// Whether the piece is known to have left the chain, or to be about to.
    fn is_gone(&self, id: PieceId) -> bool {
        let was_ever_read = (1..self.ids.end).contains(&id.0);
        self.scheduled.contains(&id) || (was_ever_read && !self.live.contains_key(&id))
    }

    /// Where the next run starts to read. A piece that cannot be removed does not hold it back.
    fn next_start(&self) -> PieceId {
        let mut live = self.live.range(PieceId(self.ids.start)..).map(|(id, _)| id);
        let lowest = match live.find(|id| !self.unknown.contains(id)) {
            Some(id) => id.0.min(self.ids.end),
            None => self.ids.end,
        };
        PieceId(lowest.max(1))
    }

    /// The set as the choice of pieces sees it. `stored_at` dates the pieces that have a deal.
    fn removable(
        &self,
        set: &WalletSet,
        stored_at: &BTreeMap<PieceId, Timestamp>,
        leave_unknown_out: bool,
    ) -> CleanupSet {
        let mut scheduled_leaves = 0;
        let mut pieces = Vec::new();
        for (&id, &leaves) in &self.live {
            if self.scheduled.contains(&id) {
                scheduled_leaves += leaves;
            } else if !(leave_unknown_out && self.unknown.contains(&id)) {
                let created_at = stored_at.get(&id).copied();
                pieces.push(RemovablePiece {
                    id,
                    leaves,
                    created_at,
                });
            }
        }
        CleanupSet {
            set: set.id,
            leaves: set.leaves.saturating_sub(scheduled_leaves),
            queued: self.scheduled.len(),
            pieces,
        }
    }
}
