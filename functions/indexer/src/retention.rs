//! Skipping the blocks that the node no longer has.
//!
//! A node keeps logs and state for a limited time. If the index has fallen further behind than
//! that, this finds the oldest block that the node serves, records the blocks before it as a gap,
//! and goes on from there.
//!
//! Skipped blocks are never read, so none is given up on one answer. The node must refuse it again
//! and again while it serves later ones, and unless it names its lookback limit, it must keep that
//! up over several passes.

use slotkeeper_domain::{failure::Failure, ids::Epoch, index::Search};
use slotkeeper_filecoin::history::Unserved;
use tracing::warn;

use crate::{
    pass::{Pass, Stop},
    retry::TRIES,
};

/// The furthest back that the index starts, however much the node has: 30 days of 30 s epochs.
const LONGEST_LOOKBACK: u64 = 86_400;

impl Pass<'_> {
    /// Leaves the cursor at a block that the node serves, with the payer's sets at that block
    /// followed.
    pub async fn skip_pruned_blocks(&mut self) -> Result<(), Stop> {
        let from = self.cursor.next();
        let is_new_index = from == Epoch::default();
        let wanted = if is_new_index {
            self.head.block.number.minus(LONGEST_LOOKBACK)
        } else {
            from
        };
        let start = self.oldest_served(wanted, is_new_index).await?;
        self.cursor.search = None;
        if start > from {
            self.skip_to(start).await?;
            self.has_progressed = true;
            warn!(
                event = "indexer_gap",
                from = from.0,
                to = start.0 - 1,
                "The blocks before {start} are out of reach"
            );
        }
        self.adopt_wallet().await
    }

    /// The block to go on from: `wanted` if the node serves it, and otherwise one just inside what
    /// it retains.
    async fn oldest_served(&mut self, wanted: Epoch, is_new_index: bool) -> Result<Epoch, Failure> {
        if self.chain.refusal_of_start(wanted, TRIES).await?.is_none() {
            return Ok(wanted);
        }
        let head = self.head.block.number;
        let mut search = self.search_from(wanted);
        loop {
            search = self.bisect(search).await?;

            // The bisection trusts single answers, so both sides of its result are confirmed.
            let start = search.start(head);
            if let Some(unserved) = self.chain.refusal_of_start(start, TRIES).await? {
                if start == head {
                    // A node that refuses everything must not be taken for one that retains little.
                    self.cursor.search = None;
                    return Err(unserved.error.into());
                }
                search.refused = start;
                search.served = head;
                continue;
            }
            if let Some(unserved) = self.chain.refusal_of_start(search.refused, TRIES).await? {
                self.ensure_refusal_has_lasted(search, unserved, is_new_index)?;
                return Ok(start);
            }
            if search.refused == wanted {
                return Ok(wanted);
            }
            search.served = search.refused;
            search.refused = wanted;
        }
    }

    /// The search that an earlier pass began, or a new one between `refused` and the head.
    fn search_from(&self, refused: Epoch) -> Search {
        let head = self.head.block.number;
        match self.cursor.search {
            Some(begun) if begun.served > refused => Search {
                refused: begun.refused.max(refused),
                ..begun
            },
            _ => Search {
                refused,
                served: head,
                since: head,
            },
        }
    }

    /// Narrows `search` to two neighbouring blocks. The cursor keeps each step for the next pass.
    async fn bisect(&mut self, mut search: Search) -> Result<Search, Failure> {
        self.cursor.search = Some(search);
        while let Some(block) = search.next_probe() {
            match self.chain.refusal_of_start(block, 1).await? {
                Some(_) => search.refused = block,
                None => search.served = block,
            }
            self.cursor.search = Some(search);
            self.has_progressed = true;
        }
        Ok(search)
    }

    /// Fails until the node has refused the block for long enough to take it as pruned.
    fn ensure_refusal_has_lasted(
        &self,
        search: Search,
        unserved: Unserved,
        is_new_index: bool,
    ) -> Result<(), Failure> {
        let believed_from = search.believed_from(unserved.refusal, is_new_index);
        if self.head.block.number >= believed_from {
            return Ok(());
        }
        let block = search.refused;
        let failure = Failure::from(unserved.error);
        let message = format!(
            "the node refuses block {block}, which is taken as pruned \
             if that lasts until epoch {believed_from}: {failure}"
        );
        Err(failure.reworded(message))
    }
}
