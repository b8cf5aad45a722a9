//! Rolling the index back, after a reorg or a pass that died.
//!
//! The cursor holds the hashes of some recent blocks, its checkpoints. The index goes back to the
//! newest that is still on the chain, and every row above that is deleted before any log is read.

use slotkeeper_domain::index::{Block, Rewind};
use slotkeeper_filecoin::chain::{At, Query};
use tracing::warn;

use crate::pass::{Pass, Stop};

impl Pass<'_> {
    /// Says which block is to be read next, and leaves the table with no row from that block on.
    pub async fn rewind(&mut self) -> Result<Rewind, Stop> {
        let canonical = self.newest_canonical_checkpoint().await?;
        if canonical != self.newest_checkpoint() {
            // A node of another chain, or a stale one, also has other hashes. This read fails on
            // either.
            self.chain.read(At::Head, Query::ready(())).await?;
            // The cursor goes first, which hides every row of the replaced blocks at once.
            self.commit(&[], self.cursor.rewound(canonical)).await?;
        }
        let rewind = self.cursor.resumption();
        if self.cursor.unfinished {
            self.delete_hidden_rows(rewind).await?;
        }
        Ok(rewind)
    }

    /// The newest checkpoint that no reorg has replaced.
    async fn newest_canonical_checkpoint(&self) -> Result<Option<Block>, Stop> {
        let checkpoints: Vec<_> = self.cursor.checkpoints().collect();
        for block in checkpoints {
            let is_head_or_parent = [self.head.block.hash, self.head.parent].contains(&block.hash);
            if is_head_or_parent || !self.chain.has_replaced(block).await? {
                return Ok(Some(block));
            }
        }
        Ok(None)
    }

    /// Deletes the rows above the cursor, which no reader sees.
    async fn delete_hidden_rows(&mut self, rewind: Rewind) -> Result<(), Stop> {
        let deletions = self.app.table.writes_to_rewind(rewind).await?;
        let next = self.cursor.with_unfinished(false);
        self.commit(&deletions, next).await?;

        let from = rewind.read_from();
        self.rewound_to = Some(from);
        warn!(
            event = "indexer_rewound",
            block = from.0,
            rows = deletions.len(),
            "Reading again from block {from}"
        );
        Ok(())
    }
}
