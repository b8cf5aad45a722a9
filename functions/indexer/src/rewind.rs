//! Rolling back, after a reorg or a pass that died.

use slotkeeper_domain::index::{Block, Rewind};
use slotkeeper_filecoin::chain::{At, Query};
use tracing::warn;

use crate::{Pass, Stop};

impl Pass<'_> {
    /// Leaves the table with no row from the block on that is to be read next, and says which that is.
    pub(super) async fn rewind(&mut self) -> Result<Rewind, Stop> {
        let standing = self.newest_standing().await?;
        if standing != self.cursor.checkpoints().next() {
            // A node of another chain, or a stale one, also has other hashes. This read fails on either.
            self.chain.read(At::Head, Query::ready(())).await?;
            // The cursor goes first, which hides every row of the replaced blocks at once.
            self.commit(&[], self.cursor.rewound(standing)).await?;
        }
        let rewind = self.cursor.resumption();
        if self.cursor.unfinished {
            let erasures = self.app.table.erasures(rewind).await?;
            self.commit(&erasures, self.cursor.with_unfinished(false))
                .await?;
            let from = *self.rewound_to.insert(rewind.read_from());
            warn!(
                event = "indexer_rewound",
                block = from.0,
                rows = erasures.len(),
                "Reading again from block {from}"
            );
        }
        Ok(rewind)
    }

    async fn newest_standing(&self) -> Result<Option<Block>, Stop> {
        for block in Vec::from_iter(self.cursor.checkpoints()) {
            if [self.head.block.hash, self.head.parent].contains(&block.hash)
                || !self.chain.has_replaced(block).await?
            {
                return Ok(Some(block));
            }
        }
        Ok(None)
    }
}
