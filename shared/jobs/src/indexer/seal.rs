//! Closing the books: on blocks that have become final, and on blocks that the node no longer serves.

use alloy_primitives::Address;
use slotkeeper_aws::table::{Range, Write};
use slotkeeper_domain::{
    ids::{DataSetId, Epoch},
    index::{Cursor, Event, FINALITY, FollowedSet, Ledgers},
    run::{Failure, Reason},
};
use slotkeeper_filecoin::chain::{At, Query, SetInfo};
use tracing::warn;

use super::{Pass, Stop};

/// How many final blocks gather before they are sealed.
const SEAL_EVERY: u64 = 120;
/// The furthest back that the index starts, however much the node has: 30 days of 30 s epochs.
const LONGEST_LOOKBACK: u64 = 86_400;
/// A lookback's edge moves with the chain, so the index starts this many epochs inside it.
const EDGE_MARGIN: u64 = 20;

/// A set that is unended, its provider, and when its next challenge is.
type OpenSet = (Address, DataSetId, Option<Epoch>);

impl Pass<'_> {
    pub(super) fn final_before(&self) -> Epoch {
        self.head.block.number.minus(FINALITY)
    }

    pub(super) async fn seal_if_due(&mut self) -> Result<(), Stop> {
        let before = self.final_before();
        if before.minus(SEAL_EVERY) > self.cursor.sealed_before { self.seal(before).await } else { Ok(()) }
    }

    /// Adds the events below `before`, all of which are stored, to the ledgers.
    pub(super) async fn seal(&mut self, before: Epoch) -> Result<(), Stop> {
        let (writes, next) = self.closing(self.cursor.clone(), before, None).await?;
        self.commit(&writes, next).await
    }

    /// Moves the cursor to the oldest block that the node serves, records the gap, and says which block that is.
    ///
    /// The contracts' state just before it stands in for the logs that were missed, as to which sets the payer has.
    pub(super) async fn skip_to_reach(&mut self) -> Result<Epoch, Stop> {
        self.chain = self.app.discover(self.deadline).await?;
        let (from, start) = (self.cursor.next(), self.oldest_within_reach().await?);
        if start == from {
            return Ok(start);
        }
        let (sets, open) = self.wallet_at(start.minus(1)).await?;
        let (closing, next) = self.closing(self.cursor.with_gap_before(start), start, Some(open)).await?;
        let writes: Vec<_> = sets.iter().map(|set| self.app.table.put(set)).chain(closing).collect();
        self.commit(&writes, next).await?;
        warn!(event = "indexer_gap", from = from.0, to = start.0 - 1, "The blocks before {start} are out of reach");
        Ok(start)
    }

    async fn closing(
        &self,
        cursor: Cursor,
        before: Epoch,
        reopened: Option<Vec<OpenSet>>,
    ) -> Result<(Vec<Write>, Cursor), Failure> {
        let table = &self.app.table;
        let (stored, events) = tokio::try_join!(table.ledgers(Range::All), table.unsealed_events(&cursor, before))?;
        let mut ledgers = Ledgers::new(&stored, &events);
        if let Some(open) = reopened {
            ledgers.reopen(open);
        }
        let writes = ledgers.changes(&stored, before).iter().map(|ledger| table.put(ledger)).collect();
        Ok((writes, cursor.sealed(before, Event::count_undecodable(&events))))
    }

    async fn oldest_within_reach(&self) -> Result<Epoch, Failure> {
        let head = self.head.block.number;
        let wanted = self.cursor.next().max(head.minus(LONGEST_LOOKBACK));
        if self.chain.reaches(wanted).await? {
            return Ok(wanted);
        }
        // A node that refuses everything must not be taken for one with a short memory.
        self.chain.sightings(head, head).await?;
        if !self.chain.reaches(head).await? {
            return Err(Failure::new(Reason::NodeRefused, "the node serves no state below its head"));
        }
        let (mut refused, mut served) = (wanted.0, head.0);
        while served - refused > 1 {
            let middle = refused.midpoint(served);
            *(if self.chain.reaches(Epoch(middle)).await? { &mut served } else { &mut refused }) = middle;
        }
        Ok(head.min(Epoch(served + EDGE_MARGIN)))
    }

    /// Every set that the payer had at `epoch`, and those of them that were unended.
    async fn wallet_at(&self, epoch: Epoch) -> Result<(Vec<FollowedSet>, Vec<OpenSet>), Failure> {
        let chain = &self.chain;
        let (block, ()) = chain.read(At::Epoch(epoch), Query::ready(())).await?;
        let records = chain.wallet_ids(At::Block(block)).await?.1.into_iter().map(|id| chain.data_set(id));
        let (_, records) = chain.read(At::Block(block), Query::all(records)).await?;
        let (ended, unended): (Vec<_>, Vec<_>) = records.into_iter().flatten().partition(|record| record.ended);
        let details =
            unended.iter().map(|&record| chain.describe(record, block).and(chain.proving_deadline(record.id)));
        let (_, details) = chain.read(At::Block(block), Query::all(details)).await?;

        let followed = |data_set_id, sp_address, metadata| FollowedSet { data_set_id, sp_address, metadata };
        let bare = |SetInfo { id, provider, .. }| followed(id, provider, Vec::new());
        let (mut sets, mut open): (Vec<_>, Vec<_>) = (ended.into_iter().map(bare).collect(), Vec::new());
        for (set, deadline) in details {
            open.push((set.provider, set.id, deadline.map(|it| it.minus(self.cursor.rules.window))));
            sets.push(followed(set.id, set.provider, set.metadata));
        }
        Ok((sets, open))
    }
}
