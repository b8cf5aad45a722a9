//! Finding the oldest block that a node serves.
//!
//! A node prunes old blocks, or a gateway limits its *lookback*, so there is an *edge* below which
//! it refuses. Blocks that are skipped are never read, and most nodes word "pruned" as they word a
//! passing error. So the less a refusal says, the longer it must last before blocks are given up.

use serde::{Deserialize, Serialize};

use super::block::FINALITY;
use crate::ids::Epoch;

/// The epochs for which a refusal that may mean "pruned" must last: a quarter of an hour.
const PATIENCE_IF_MAYBE_PRUNED: u64 = 30;
/// The same for a refusal in unknown words, which is more likely an outage: an hour.
const PATIENCE_IF_UNRECOGNISED: u64 = 120;

/// A lookback's edge moves with the chain, so the index starts this many epochs inside it.
const EDGE_MARGIN: u64 = 20;

/// How a node has refused an old block, from the clearest way to the least clear.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    /// It says that the block is beyond its lookback.
    Lookback,
    /// It says what nodes are known to say of a pruned block, but of other troubles too.
    MaybePruned,
    /// It says anything else.
    Unrecognised,
}

impl Refusal {
    /// Whether state that is `age` epochs old, and is refused like this again and again, is taken
    /// to be gone.
    pub fn rules_out_state(self, age: u64) -> bool {
        match self {
            Self::Lookback => true,
            Self::MaybePruned => age > FINALITY,
            Self::Unrecognised => age > 2 * FINALITY,
        }
    }
}

/// A bisection between a block that the node refuses and a later one that it serves. It may span
/// several passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Search {
    /// The newest block that was refused.
    pub refused: Epoch,
    /// The oldest block that was served.
    pub served: Epoch,
    /// The head when the search began.
    pub since: Epoch,
}

impl Search {
    /// The block to ask for next, until the edge is found.
    pub fn next_probe(&self) -> Option<Epoch> {
        let is_open = self.served.0 > self.refused.0 + 1;
        is_open.then(|| Epoch(self.refused.0.midpoint(self.served.0)))
    }

    /// Where the index would go on.
    pub fn start(&self, head: Epoch) -> Epoch {
        head.min(Epoch(self.served.0 + EDGE_MARGIN))
    }

    /// The head from which an edge that is refused like this is believed. An index that is new has
    /// less to lose.
    pub fn believed_from(&self, refusal: Refusal, is_new_index: bool) -> Epoch {
        let patience = match refusal {
            Refusal::Lookback => return Epoch::default(),
            Refusal::MaybePruned if is_new_index => return Epoch::default(),
            Refusal::MaybePruned => PATIENCE_IF_MAYBE_PRUNED,
            Refusal::Unrecognised => PATIENCE_IF_UNRECOGNISED,
        };
        Epoch(self.since.0 + patience)
    }
}

#[cfg(test)]
mod tests {
    use super::{Refusal::*, *};

    const SEARCH: Search = Search {
        refused: Epoch(0),
        served: Epoch(1_024),
        since: Epoch(5_000),
    };

    #[test]
    fn ten_probes_find_any_edge_among_1024_blocks() {
        for edge in (1..=1_024).map(Epoch) {
            let mut search = SEARCH;
            for _ in 0..10 {
                let probe = search.next_probe().unwrap();
                if probe < edge {
                    search.refused = probe;
                } else {
                    search.served = probe;
                }
            }
            assert_eq!(search.next_probe(), None);
            assert_eq!(search.served, edge);
        }
    }

    #[test]
    fn the_less_a_refusal_says_the_later_it_is_believed() {
        let waits = |is_new_index| {
            let believed = [Lookback, MaybePruned, Unrecognised]
                .map(|it| SEARCH.believed_from(it, is_new_index));
            believed.map(|head| head.minus(SEARCH.since.0).0)
        };
        assert_eq!(waits(false), [0, 30, 120]);
        assert_eq!(waits(true), [0, 0, 120]);
    }
}
