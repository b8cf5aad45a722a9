//! The routes that describe a data set and its pieces, as far as the provider knows them.

use axum::{Json, response::IntoResponse};
use serde_json::json;
use slotkeeper_domain::ids::{DataSetId, PieceId};

use super::daemon::Daemon;
use crate::{
    contracts::DataSet,
    http::{HttpError, Reply},
};

impl Daemon<'_> {
    pub(super) fn describe(&self, id: DataSetId) -> Reply {
        let set = self.known_set(id)?;
        let mut pieces = Vec::new();
        for (&piece_id, piece) in &set.pieces {
            if self.has_row(piece_id) {
                pieces.push(json!({
                    "pieceId": piece_id.0,
                    "pieceCid": piece.cid,
                    "subPieceCid": piece.cid,
                    "subPieceOffset": 0,
                }));
            }
        }
        let challenge = self.next_challenge_epoch(set).unwrap_or(0);
        let body = json!({ "id": id.0, "nextChallengeEpoch": challenge, "pieces": pieces });
        Ok(Json(body).into_response())
    }

    fn next_challenge_epoch(&self, set: &DataSet) -> Option<u64> {
        if self.curio.has_given_up(set) {
            return None;
        }
        let state = self.chain.state();
        let deadline = match set.proving.deadline {
            Some(deadline) => deadline,
            None if self.proving || set.pieces.is_empty() => return None,
            // Where proofs are left off the chain, a provider still answers as one that is proving.
            None => self.chain.head() + state.proving_period,
        };
        Some(deadline - state.challenge_window())
    }

    /// Its 404 is the same for an unknown set.
    pub(super) fn describe_piece(&self, set: DataSetId, id: PieceId) -> Reply {
        let not_found = || HttpError::not_found("Piece not found");
        let set = self.known_set(set).map_err(|_| not_found())?;
        let piece = set.pieces.get(&id).ok_or_else(not_found)?;
        if !self.has_row(id) {
            return Err(not_found());
        }
        let sub_piece = json!({ "subPieceCid": piece.cid, "subPieceOffset": 0 });
        let body = json!({ "pieceId": id.0, "pieceCid": piece.cid, "subPieces": [sub_piece] });
        Ok(Json(body).into_response())
    }
}
