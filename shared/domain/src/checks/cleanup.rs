//! Choosing the pieces to remove from a provider that is above its quota.
//!
//! The oldest pieces go first, across all of the provider's sets. No set loses its last piece,
//! since an empty set is not proved. Sizes are in leaves of 32 bytes, as the chain gives them.

use std::collections::BTreeMap;

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};

use crate::{
    ids::{DataSetId, PieceId},
    time::Timestamp,
};

/// Curio takes this many removals in one call, and refuses a call while as many wait in the set's
/// queue.
pub const BATCH: usize = 35;

/// What one provider's clean-ups hand on to the next. Without it, one waits for the quota and reads
/// more.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CleanupProgress {
    /// The provider.
    pub sp_address: Address,
    /// Whether it has been above the quota and is not yet down to the target.
    pub under_way: bool,
    /// For each set, the id below which every piece but piece 0 and the `unknown` is gone.
    pub gone_below: BTreeMap<DataSetId, PieceId>,
    /// For each set, the pieces that the provider has no record of. They may lie below
    /// `gone_below`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unknown: BTreeMap<DataSetId, Vec<PieceId>>,
    /// Until when those are left out.
    pub unknown_until: Option<Timestamp>,
}

/// A set, without the pieces whose removal is scheduled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CleanupSet {
    /// The set.
    pub set: DataSetId,
    /// Its size.
    pub leaves: u64,
    /// How many removals wait in its queue.
    pub queued: usize,
    /// The pieces that may go, in the order of their ids.
    pub pieces: Vec<RemovablePiece>,
}

/// A piece that may be removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RemovablePiece {
    /// Its id.
    pub id: PieceId,
    /// Its size.
    pub leaves: u64,
    /// When its deal began, if it has a Deal row.
    pub created_at: Option<Timestamp>,
}

/// The oldest pieces that together make up `excess` leaves, as one batch for each set that has room
/// in its queue.
///
/// A piece with no row counts as being as old as the one before it. Every set keeps a piece. Old
/// pieces that do not fit in a batch are left to a later run, and no younger ones go in their
/// place.
pub fn batches(sets: &[CleanupSet], mut excess: u64) -> BTreeMap<DataSetId, Vec<PieceId>> {
    let mut removals: Vec<_> = sets.iter().flat_map(possible_removals).collect();
    removals.sort_unstable();

    let mut batches = BTreeMap::<_, Vec<_>>::new();
    for removal in removals {
        if excess == 0 {
            break;
        }
        excess = excess.saturating_sub(removal.leaves);
        if removal.fits_in_batch {
            batches.entry(removal.set).or_default().push(removal.piece);
        }
    }
    batches
}

/// A piece that could go. The order of the fields sorts the oldest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Removal {
    created_at: Option<Timestamp>,
    piece: PieceId,
    set: DataSetId,
    leaves: u64,
    fits_in_batch: bool,
}

/// The pieces of `set` that can go without leaving it empty.
fn possible_removals(set: &CleanupSet) -> Vec<Removal> {
    let mut removals = Vec::new();
    let mut created_at = None;
    let mut leaves_left = set.leaves;
    for (position, piece) in set.pieces.iter().enumerate() {
        // Ids rise with time, so no piece is older than the one before it.
        created_at = created_at.max(piece.created_at);
        leaves_left = leaves_left.saturating_sub(piece.leaves);
        if leaves_left == 0 {
            break;
        }
        removals.push(Removal {
            created_at,
            piece: piece.id,
            set: set.set,
            leaves: piece.leaves,
            fits_in_batch: position < BATCH && set.queued < BATCH,
        });
    }
    removals
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, option, prelude::*};

    use super::*;
    use crate::testing::seeded;

    /// A set with a seed of `seed` leaves, and pieces of 10 leaves that were made at these seconds.
    fn set_with(set: u64, seed: u64, seconds: impl IntoIterator<Item = Option<i64>>) -> CleanupSet {
        let piece = |(id, second): (u64, Option<i64>)| RemovablePiece {
            id: PieceId(id),
            leaves: 10,
            created_at: second.map(|it| Timestamp::from_second(it).unwrap()),
        };
        let pieces: Vec<_> = (1..).zip(seconds).map(piece).collect();
        CleanupSet {
            set: DataSetId(set),
            leaves: seed + 10 * pieces.len() as u64,
            queued: 0,
            pieces,
        }
    }

    fn chosen(sets_in_quota: &[CleanupSet], excess: u64) -> Vec<(u64, u64)> {
        batches(sets_in_quota, excess)
            .iter()
            .flat_map(|(set, ids)| ids.iter().map(|id| (set.0, id.0)))
            .collect()
    }

    #[test]
    fn the_oldest_go_first_across_sets_and_no_more_than_the_excess_needs() {
        let sets_in_quota = [
            set_with(1, 1, [Some(1), Some(5), None]),
            set_with(2, 1, [None, Some(3), Some(4)]),
        ];
        assert_eq!(chosen(&sets_in_quota, 0), []);
        assert_eq!(chosen(&sets_in_quota, 10), [(2, 1)]);
        assert_eq!(chosen(&sets_in_quota, 21), [(1, 1), (2, 1), (2, 2)]);
    }

    #[test]
    fn a_set_without_a_seed_keeps_its_newest_piece() {
        assert_eq!(
            chosen(&[set_with(1, 0, [Some(1), Some(2)])], u64::MAX),
            [(1, 1)]
        );
    }

    #[test]
    fn old_pieces_that_must_wait_are_not_made_up_for_with_young_ones() {
        let old = set_with(1, 1, (0..50).map(Some));
        let young = set_with(2, 1, [Some(99)]);
        assert_eq!(
            chosen(&[old.clone(), young.clone()], 500),
            Vec::from_iter((1..=35).map(|id| (1, id)))
        );
        assert_eq!(
            chosen(
                &[
                    CleanupSet {
                        queued: BATCH,
                        ..old
                    },
                    young
                ],
                500
            ),
            []
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_set_is_emptied_no_batch_is_too_long_and_no_piece_goes_needlessly(
            ages in vec(vec(option::of(0..99_i64), 1..50), 1..4),
            excess in 0..1_500_u64,
        ) {
            let sets = Vec::from_iter((0..).zip(ages).map(|(id, ages)| set_with(id, 0, ages)));
            let mut removed = 0;
            for (set, pieces) in batches(&sets, excess) {
                prop_assert!(pieces.len() <= 35);
                prop_assert!(pieces.len() < sets[set.0 as usize].pieces.len());
                removed += 10 * pieces.len() as u64;
            }
            prop_assert!(removed < excess + 10);
        }
    }
}
