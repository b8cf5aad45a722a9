//! The calls of PDPVerifier. Most revert for a set that is unknown or deleted.

use alloy::{
    primitives::Bytes,
    sol,
    sol_types::{SolCall, SolValue},
};
use slotkeeper_domain::ids::PieceId;
use slotkeeper_filecoin::contracts::PdpVerifier::{self, PdpVerifierCalls};

use crate::contracts::{
    addresses::FWSS,
    failure::{Outcome, require_that},
    solidity::{decode, encode, set_id, word, words},
    vm::Vm,
};

sol! {
    struct Cid { bytes data; }
    /// slotkeeper has no use for it, but dealbot tests with it whether a set holds a piece.
    function getActivePieces(uint256 setId, uint256 offset, uint256 limit)
        returns (Cid[] pieces, uint256[] pieceIds, bool hasMore);
}

impl Vm {
    pub(super) fn call_verifier(&mut self, data: &[u8]) -> Outcome<Bytes> {
        if let Ok(call) = getActivePiecesCall::abi_decode(data) {
            return self.active_pieces(&call);
        }
        let live = |id| self.state.require_live(set_id(id));
        Ok(match decode(data)? {
            PdpVerifierCalls::dataSetLive(call) => encode(live(call.setId).is_ok()),
            PdpVerifierCalls::getDataSetListener(call) => {
                live(call.setId)?;
                encode(FWSS)
            }
            PdpVerifierCalls::getDataSetLeafCount(call) => encode(live(call.setId)?.leaves),
            PdpVerifierCalls::getDataSetLastProvenEpoch(call) => {
                encode(live(call.setId)?.proving.last_proven)
            }
            PdpVerifierCalls::getScheduledRemovals(call) => {
                encode(words(&live(call.setId)?.removals))
            }
            PdpVerifierCalls::pieceLive(call) => {
                let id = PieceId(call.pieceId.saturating_to());
                encode(live(call.setId).is_ok_and(|set| set.pieces.contains_key(&id)))
            }
            PdpVerifierCalls::getPieceCid(call) => {
                let id = PieceId(call.pieceId.saturating_to());
                let data = match live(call.setId)?.pieces.get(&id) {
                    Some(piece) => piece.cid.to_bytes().into(),
                    None => Bytes::new(),
                };
                encode(PdpVerifier::Cid { data })
            }
            PdpVerifierCalls::getNextPieceId(call) => encode(live(call.setId)?.next_piece),
            PdpVerifierCalls::deleteDataSet(call) => {
                self.check_deletion(set_id(call.setId))?;
                self.delete(set_id(call.setId))?;
                Bytes::new()
            }
        })
    }

    fn active_pieces(&self, call: &getActivePiecesCall) -> Outcome<Bytes> {
        let set = self.state.require_live(set_id(call.setId))?;
        require_that(!call.limit.is_zero(), "Limit must be greater than 0")?;
        let mut rest = set.pieces.iter().skip(call.offset.saturating_to());
        let mut cids = Vec::new();
        let mut ids = Vec::new();
        for (id, piece) in rest.by_ref().take(call.limit.saturating_to()) {
            let data = piece.cid.to_bytes().into();
            cids.push(Cid { data });
            ids.push(word(id.0));
        }
        let has_more = rest.next().is_some();
        Ok((cids, ids, has_more).abi_encode_params().into())
    }
}
