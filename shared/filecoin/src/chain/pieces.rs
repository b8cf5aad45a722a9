//! Reads of the pieces in a set. One that has been deleted reads as having none.

use alloy::{primitives::U256, sol_types::SolCall};
use slotkeeper_domain::ids::{DataSetId, PieceId};

use super::{Chain, Query, query::reverted, small};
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
            .try_map(small)
            .map(PieceId)
    }

    /// The pieces that leave a set at its next proving period.
    pub fn scheduled_removals(&self, set: DataSetId) -> Query<Vec<PieceId>> {
        let ids = self.of_live_set(&PdpVerifier::getScheduledRemovalsCall {
            setId: U256::from(set.0),
        });
        ids.try_map(|ids| {
            ids.into_iter()
                .flatten()
                .map(|id| small(id).map(PieceId))
                .collect()
        })
    }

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
