//! The state of one pass of the indexer, and the only way in which it writes.
//!
//! A pass reads the node's head once and works towards that block. [`Pass::commit`] stores rows
//! together with the cursor, and is refused if another pass has written since.

use slotkeeper_aws::table::{Write, Written};
use slotkeeper_domain::{
    failure::{Failure, Reason},
    ids::Epoch,
    index::{Block, Cursor, FINALITY},
    time::Timestamp,
};
use slotkeeper_filecoin::{
    chain::{At, Chain},
    history::ChainHead,
    node::NodeError,
};
use slotkeeper_runtime::App;

/// One invocation of the indexer. Each step adds its methods in its own module.
pub struct Pass<'a> {
    pub app: &'a App,
    pub deadline: Timestamp,
    pub chain: Chain,
    /// The node's head when the pass began.
    pub head: ChainHead,
    /// The stored cursor, with changes that no row depends on, such as the width of log range that
    /// the node serves. Those are saved with the next write, or when the pass ends.
    pub cursor: Cursor,
    /// The cursor exactly as it is stored.
    pub saved_cursor: Cursor,
    /// Whether it has done anything that the next pass need not repeat.
    pub has_progressed: bool,
    pub events_stored: usize,
    /// How many of the stored events the node had left out of earlier answers.
    pub events_mended: usize,
    /// The first block that is read again after a rollback.
    pub rewound_to: Option<Epoch>,
}

/// Why a step could not be completed, which ends the pass.
pub enum Stop {
    /// A write was refused, because another pass has moved the cursor.
    Overtaken,
    /// The node or the table failed.
    Failed(Failure),
}

impl Stop {
    /// The node's answers are from more than one fork. The next pass starts from the new head.
    pub fn forked() -> Self {
        Failure::new(Reason::Reorg, "the chain forked while its logs were read").into()
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<NodeError> for Stop {
    fn from(error: NodeError) -> Self {
        Self::Failed(error.into())
    }
}

impl<'a> Pass<'a> {
    /// Reads the cursor and the node's head. Fails if the table indexes another FWSS contract.
    pub async fn begin(app: &'a App, deadline: Timestamp) -> Result<Self, Failure> {
        let cursor = match app.table.single::<Cursor>().await? {
            Some(cursor) => cursor,
            None => first_cursor(app, deadline).await?,
        };
        let indexed = cursor.contracts.fwss;
        let configured = app.settings.network.fwss;
        if indexed != configured {
            let message = format!(
                "the table indexes the FWSS at {indexed}; \
                 the one at {configured} needs a table of its own"
            );
            return Err(Failure::new(Reason::Settings, message));
        }
        let chain = app.chain(cursor.contracts, deadline).await?;
        let head = chain.latest_block().await?;
        Ok(Self {
            app,
            deadline,
            chain,
            head,
            saved_cursor: cursor.clone(),
            cursor,
            has_progressed: false,
            events_stored: 0,
            events_mended: 0,
            rewound_to: None,
        })
    }

    /// The height up to which the index is complete.
    pub fn last_indexed(&self) -> Epoch {
        self.cursor.next().minus(1)
    }

    /// The newest indexed block whose hash the cursor holds.
    pub fn newest_checkpoint(&self) -> Option<Block> {
        self.cursor.checkpoints().next()
    }

    /// Whether `block` is too old for a reorg to replace it.
    pub fn is_final(&self, block: Epoch) -> bool {
        block < self.head.block.number.minus(FINALITY)
    }

    /// How many epochs `block` lies behind the head.
    pub fn age_of(&self, block: Epoch) -> u64 {
        self.head.block.number.minus(block.0).0
    }

    /// When `block` was mined. Epochs are all as long, with or without a block.
    pub fn time_of(&self, block: Epoch) -> Timestamp {
        let epochs = u32::try_from(self.age_of(block)).unwrap_or(u32::MAX);
        let elapsed = self.app.settings.network.epoch * epochs;
        self.head.time.checked_sub(elapsed).unwrap_or_default()
    }

    /// Fails if what the node has said of `block` may be from another fork than the pass's head.
    pub async fn ensure_same_fork(&self, block: Epoch) -> Result<(), Stop> {
        if !self.is_final(block) && self.chain.has_replaced(self.head.block).await? {
            return Err(Stop::forked());
        }
        Ok(())
    }

    /// Makes `writes` and the cursor `next` visible together.
    pub async fn commit(&mut self, writes: &[Write], next: Cursor) -> Result<(), Stop> {
        let table = &self.app.table;
        let written = table
            .move_cursor(&mut self.saved_cursor, writes, next)
            .await?;
        if written != Written::All {
            return Err(Stop::Overtaken);
        }
        self.cursor = self.saved_cursor.clone();
        Ok(())
    }

    /// Keeps what the pass has learned since its last write, unless it has left a write half done
    /// or was overtaken.
    pub async fn save_cursor(&mut self) -> Result<(), Failure> {
        let is_unchanged = self.cursor == self.saved_cursor;
        let is_half_written = self.cursor.revision != self.saved_cursor.revision;
        if is_unchanged || is_half_written {
            return Ok(());
        }
        match self.commit(&[], self.cursor.clone()).await {
            Ok(()) | Err(Stop::Overtaken) => Ok(()),
            Err(Stop::Failed(failure)) => Err(failure),
        }
    }
}

/// The cursor of an index that has no block yet.
async fn first_cursor(app: &App, deadline: Timestamp) -> Result<Cursor, Failure> {
    let chain = app.discover(deadline).await?;
    let contracts = chain.contracts();
    let (_, rules) = chain.read(At::Head, chain.proving_rules()).await?;
    Ok(Cursor::new(contracts, rules))
}
