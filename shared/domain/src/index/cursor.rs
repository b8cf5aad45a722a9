//! How far the indexer has come, and where it goes back to after a reorg or a crash.
//!
//! Readers see only the events below the cursor, so a block appears whole or not at all. The cursor
//! keeps a few *checkpoints*, recent blocks with their hashes, and a rollback goes to the newest
//! that is still on the chain. It never goes below the *seal*, under which blocks are final and
//! their proofs are counted.

use serde::{Deserialize, Serialize};

use super::{
    block::Block,
    checks::{Checks, StateCheck},
    event::Event,
    ledger::ProvingRules,
    position::{Gap, GapCause, Position, add_gap},
    ranges::Ranges,
    retention::Search,
};
use crate::{
    fleet::Contracts,
    ids::{DataSetId, Epoch},
    time::{self, Timestamp},
};

/// A block through which the index was complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Checkpoint {
    block: Block,
    /// How many undecodable logs the index held then.
    undecodable: u64,
}

/// The one row that says which events count. Those at [`Cursor::next`] and above are invisible.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cursor {
    /// Whose logs are read.
    pub contracts: Contracts,
    /// What the contracts ask of a provider.
    pub rules: ProvingRules,
    /// Every write of the indexer raises this, on condition that no other has.
    pub revision: u64,
    /// How often visible events were taken back, so that a reader can tell that it happened under
    /// it.
    pub rewinds: u64,
    /// Whether there may be rows at `next` and above, which must go before anything else is
    /// written.
    pub unfinished: bool,
    /// The blocks below this are final, and their proofs are in the ledgers.
    pub sealed_before: Epoch,
    /// When the newest head that was indexed was mined.
    pub head_time: Option<Timestamp>,
    /// When the last block that is indexed was mined.
    pub block_time: Option<Timestamp>,
    /// How many blocks the node serves at once.
    #[serde(default)]
    pub ranges: Ranges,
    /// The search for the oldest block that the node serves, while it refuses the next.
    pub search: Option<Search>,
    /// While the wallet is being read after a gap, the set up to which that is done. No log is read
    /// meanwhile.
    pub adopted_through: Option<DataSetId>,
    /// The comparisons with the contracts' state.
    #[serde(default)]
    pub checks: Checks,
    /// How many undecodable logs lie below the seal.
    sealed_undecodable: u64,
    /// Oldest first, and the further back the fewer.
    checkpoints: Vec<Checkpoint>,
    /// The gaps below the seal, oldest first.
    gaps: Vec<Gap>,
}

/// A rollback. Its one value is both the first block to delete and the first to read again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rewind(Epoch);

impl Rewind {
    /// The rows of this block and of every later one go. Any higher, and a replaced block's rows
    /// would stay.
    pub fn delete_from(self) -> Epoch {
        self.0
    }

    /// This block and every later one is read. Any higher, and deleted rows would never come back.
    pub fn read_from(self) -> Epoch {
        self.0
    }
}

impl Cursor {
    /// A cursor that has read nothing.
    pub fn new(contracts: Contracts, rules: ProvingRules) -> Self {
        Self {
            contracts,
            rules,
            checks: Checks::starting(),
            ..Self::default()
        }
    }

    /// The first block that is not indexed.
    pub fn next(&self) -> Epoch {
        match self.checkpoints.last() {
            Some(last) => Epoch(last.block.number.0 + 1),
            None => self.sealed_before,
        }
    }

    /// The blocks that it can go back to, newest first.
    pub fn checkpoints(&self) -> impl Iterator<Item = Block> {
        self.checkpoints
            .iter()
            .rev()
            .map(|checkpoint| checkpoint.block)
    }

    /// Where to go on from. After a crash this is a rollback too, of whatever was written above the
    /// cursor.
    pub fn resumption(&self) -> Rewind {
        Rewind(self.next())
    }

    /// The cursor gone back to `standing`, its newest checkpoint that is still on the chain, or
    /// else to the seal.
    pub fn rewound(&self, standing: Option<Block>) -> Self {
        let mut cursor = Self {
            unfinished: true,
            rewinds: self.rewinds + 1,
            ..self.clone()
        };
        match standing {
            Some(standing) => cursor
                .checkpoints
                .retain(|kept| kept.block.number <= standing.number),
            None => cursor.checkpoints.clear(),
        }
        cursor.checks.rewind(cursor.next());
        cursor
    }

    /// The same cursor, saying whether there may be rows above it.
    pub fn with_unfinished(&self, unfinished: bool) -> Self {
        Self {
            unfinished,
            ..self.clone()
        }
    }

    /// The cursor once all is stored through `block`, among it `undecodable` new rows of that kind.
    pub fn advanced(&self, block: Block, undecodable: u64) -> Self {
        let mut cursor = self.clone();
        cursor.checkpoints.push(Checkpoint {
            block,
            undecodable: self.undecodable() + undecodable,
        });
        // One for each doubling of the distance keeps the row small, and a rollback near the
        // reorg's own depth.
        cursor.checkpoints.dedup_by_key(|checkpoint| {
            let distance = block.number.minus(checkpoint.block.number.0);
            distance.0.checked_ilog2()
        });
        cursor
    }

    /// The cursor once `found`, which earlier answers had left out, are stored below it.
    pub fn mended(&self, found: &[Event]) -> Self {
        let mut cursor = self.clone();
        for event in found.iter().filter(|event| event.fact.is_undecodable()) {
            for checkpoint in &mut cursor.checkpoints {
                if checkpoint.block.number >= event.block {
                    checkpoint.undecodable += 1;
                }
            }
        }
        cursor
    }

    /// The comparison with the contracts' state to work on, if any, when the node's head is `head`.
    pub fn due_check(&self, head: Epoch) -> Option<StateCheck> {
        self.checks.due(self.sealed_before, self.next(), head)
    }

    /// The block as of which a set may be called overdue: the last at which the state has confirmed
    /// the deadlines.
    pub fn overdue_as_of(&self) -> Epoch {
        self.checks.checked_block().unwrap_or_default()
    }

    /// The cursor once the blocks below `before` are final, which brought `undecodable` rows since
    /// the last seal.
    pub fn sealed(&self, before: Epoch, undecodable: u64) -> Self {
        let sealed_undecodable = self.sealed_undecodable + undecodable;
        let mut cursor = Self {
            sealed_before: before,
            sealed_undecodable,
            ..self.clone()
        };
        cursor.checkpoints.retain(|it| it.block.number >= before);
        for gap in self.checks.gaps().filter(|gap| gap.from < before) {
            add_gap(&mut cursor.gaps, gap);
        }
        cursor.checks.seal(before);
        cursor
    }

    /// The cursor sealed before `start`, once the blocks from `next` to there are given up. The
    /// wallet is read next.
    pub fn skipped_to(&self, start: Epoch, undecodable: u64) -> Self {
        let mut cursor = self.sealed(start, undecodable);
        let skipped = Gap {
            from: self.next(),
            to: start.minus(1),
            cause: GapCause::OutOfReach,
        };
        add_gap(&mut cursor.gaps, skipped);
        cursor.search = None;
        cursor.adopted_through.get_or_insert_default();
        cursor
    }

    /// What operators see of it at `now`.
    pub fn position(&self, now: Timestamp) -> Position {
        let mut gaps = self.gaps.clone();
        for gap in self.checks.gaps() {
            add_gap(&mut gaps, gap);
        }
        let mined = self.block_time.or(self.head_time);
        Position {
            block: self.next().0.checked_sub(1).map(Epoch),
            lag_seconds: mined.map(|mined| time::between(mined, now).as_secs()),
            head_time: self.head_time,
            checked_block: self.checks.checked_block(),
            gaps,
            undecodable: self.undecodable(),
        }
    }

    fn undecodable(&self) -> u64 {
        self.checkpoints
            .last()
            .map_or(self.sealed_undecodable, |last| last.undecodable)
    }
}

#[cfg(test)]
mod tests {
    use alloy_primitives::B256;

    use super::*;
    use crate::{index::position::MAX_GAPS, testing::at};

    #[test]
    fn a_dozen_checkpoints_keep_every_rollback_within_four_times_the_reorg() {
        let mut cursor = Cursor::default();
        for number in (0..=1_000).step_by(2) {
            cursor = cursor.advanced(
                Block {
                    number: Epoch(number),
                    hash: B256::ZERO,
                },
                0,
            );
            assert!(cursor.checkpoints().count() <= 12);
            for depth in 1..=number.min(200) {
                let standing = cursor
                    .checkpoints()
                    .find(|block| block.number.0 <= number - depth);
                let from = cursor.rewound(standing).resumption().read_from().0;
                assert!(
                    (depth..=4 * depth).contains(&(number + 1 - from)),
                    "{depth} deep at {number} gave {from}"
                );
            }
        }
    }

    #[test]
    fn gaps_that_touch_merge_and_none_is_ever_forgotten() {
        let skip = |cursor: Cursor, start| cursor.skipped_to(Epoch(start), 0);
        let through = |to| Gap {
            from: Epoch(0),
            to: Epoch(to),
            cause: GapCause::OutOfReach,
        };
        let mut cursor = skip(skip(Cursor::default(), 5), 10);
        assert_eq!(cursor.gaps, [through(9)]);
        for round in 2..=30 {
            cursor = skip(cursor.sealed(Epoch(round * 10 - 5), 0), round * 10);
        }
        let gaps = cursor.gaps;
        assert_eq!((gaps.len(), gaps[0]), (MAX_GAPS, through(109)));
    }

    fn block(number: u64) -> Block {
        Block {
            number: Epoch(number),
            hash: B256::ZERO,
        }
    }

    #[test]
    fn a_rollback_uncounts_what_it_deletes_and_stops_at_the_seal() {
        let cursor = Cursor::default()
            .sealed(Epoch(10), 1)
            .advanced(block(20), 2)
            .advanced(block(30), 4);
        assert_eq!(cursor.position(at(0)).undecodable, 7);

        let shallow = cursor.rewound(Some(block(20)));
        assert!(shallow.unfinished);
        assert_eq!(shallow.resumption().delete_from(), Epoch(21));
        assert_eq!(shallow.position(at(0)).undecodable, 3);

        let deep = cursor.rewound(None);
        assert_eq!(deep.resumption().read_from(), Epoch(10));
        assert_eq!(deep.position(at(0)).undecodable, 1);
    }

    #[test]
    fn the_lag_is_the_age_of_the_last_indexed_block() {
        let cursor = Cursor {
            head_time: Some(at(0)),
            block_time: Some(at(30)),
            ..Cursor::default()
        };
        assert_eq!(cursor.position(at(100)).lag_seconds, Some(70));
    }
}
