//! Reads of the pieces in a data set, from PDPVerifier.
//!
//! That contract reverts for a set that has been deleted. Here such a set reads as having no
//! pieces, and any other revert is a failure.

use alloy::{primitives::U256, sol_types::SolCall};
use slotkeeper_domain::ids::{DataSetId, PieceId};

use super::{
    Chain,
    query::{Query, reverted, to_u64},
};
use crate::{contracts::PdpVerifier, piece::PieceCid, revert::RevertKind};

/// The storage words behind a piece's CID.
const PIECE_WEIGHT: usize = 4;

impl Chain {
    /// The CID of a piece, if it is live. It stays so while its removal is only scheduled.
    pub fn piece(&self, set: DataSetId, piece: PieceId) -> Query<Option<PieceCid>> {
        let call = PdpVerifier::getPieceCidCall {
            setId: U256::from(set.0),
            pieceId: U256::from(piece.0),
        };
        self.of_live_set(&call)
            .weighing(PIECE_WEIGHT)
            .map(|cid| PieceCid::from_bytes(&cid?.data).ok())
    }

    /// The id that a set's next piece will get. Reverts for a set that never existed.
    pub fn next_piece(&self, set: DataSetId) -> Query<PieceId> {
        let call = PdpVerifier::getNextPieceIdCall {
            setId: U256::from(set.0),
        };
        Query::call(self.contracts.verifier, &call)
            .try_map(to_u64)
            .map(PieceId)
    }

    /// The pieces that leave a set at its next proving period.
    pub fn scheduled_removals(&self, set: DataSetId) -> Query<Vec<PieceId>> {
        let call = PdpVerifier::getScheduledRemovalsCall {
            setId: U256::from(set.0),
        };
        self.of_live_set(&call).try_map(|ids| {
            let mut pieces = Vec::new();
            for id in ids.unwrap_or_default() {
                pieces.push(PieceId(to_u64(id)?));
            }
            Ok(pieces)
        })
    }

    /// A set's size in leaves, or `None` once it is deleted. Unlike a count of its pieces, this
    /// costs the same for any set.
    pub(super) fn leaves(&self, set: DataSetId) -> Query<Option<u64>> {
        let call = PdpVerifier::getDataSetLeafCountCall {
            setId: U256::from(set.0),
        };
        let leaves = self.of_live_set(&call);
        leaves.try_map(|leaves| leaves.map(to_u64).transpose())
    }

    /// A call to PDPVerifier that gives `None` if its set is deleted or unknown.
    fn of_live_set<C: SolCall<Return: 'static> + 'static>(
        &self,
        call: &C,
    ) -> Query<Option<C::Return>> {
        Query::attempt(self.contracts.verifier, call).try_map(|answer| match answer {
            Ok(value) => Ok(Some(value)),
            Err(revert) if revert.kind() == RevertKind::NotLive => Ok(None),
            Err(revert) => Err(reverted::<C>(&revert)),
        })
    }
}
