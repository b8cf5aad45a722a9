//! The JSON body of a request about a data set, and the checks that need nothing but the body.

use alloy::primitives::Address;
use axum::http::StatusCode;
use serde::Deserialize;
use slotkeeper_filecoin::piece::PieceCid;

use super::wire::too_many;
use crate::{
    contracts::addresses,
    http::{HttpError, Reply},
};

const MAX_PIECES: usize = 40;

/// The body of any request about a data set. As in Go, a missing field is an empty one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Order {
    record_keeper: String,
    pub(super) extra_data: String,
    pub(super) pieces: Vec<OrderedPiece>,
    pub(super) piece_ids: Vec<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct OrderedPiece {
    piece_cid: String,
    sub_pieces: Vec<SubPiece>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SubPiece {
    sub_piece_cid: String,
}

impl Order {
    /// The record keeper is the contract that is to manage the set. Only FWSS is allowed.
    pub(super) fn check_record_keeper(&self) -> Reply<()> {
        match self.record_keeper.parse::<Address>() {
            Ok(addresses::FWSS) => Ok(()),
            Ok(_) => Err(HttpError::new(
                StatusCode::FORBIDDEN,
                "recordKeeper address not allowed for public service",
            )),
            Err(_) if self.record_keeper.is_empty() => {
                Err(HttpError::bad_request("recordKeeper address is required"))
            }
            Err(_) => Err(HttpError::bad_request("Invalid recordKeeper address")),
        }
    }

    pub(super) fn check_piece_count(&self) -> Reply<()> {
        match self.pieces.len() {
            0 => Err(HttpError::bad_request(
                "At least one piece must be provided",
            )),
            1..=MAX_PIECES => Ok(()),
            count => Err(too_many(count, "AddPieces", MAX_PIECES)),
        }
    }

    pub(super) fn sub_piece_cids(&self) -> Reply<Vec<PieceCid>> {
        let mut cids = Vec::new();
        for sub_piece in self.pieces.iter().flat_map(|piece| &piece.sub_pieces) {
            let cid = sub_piece
                .sub_piece_cid
                .parse()
                .map_err(|error| HttpError::bad_request(format!("Invalid subPieceCid: {error}")))?;
            cids.push(cid);
        }
        Ok(cids)
    }
}

impl OrderedPiece {
    /// The piece's CID, if it is not among `earlier` and is its own only sub-piece.
    pub(super) fn cid(&self, earlier: &[PieceCid]) -> Result<PieceCid, String> {
        if self.piece_cid.is_empty() {
            return Err("PieceCID is required for each piece".to_owned());
        }
        if self.sub_pieces.is_empty() {
            return Err("at least one subPiece is required per piece".to_owned());
        }
        let cid: PieceCid = self
            .piece_cid
            .parse()
            .map_err(|error| format!("invalid PieceCid: {error}"))?;
        if earlier.contains(&cid) {
            return Err("duplicate subPieceCid in request".to_owned());
        }
        if self.sub_pieces.len() > 1 || self.sub_pieces[0].sub_piece_cid != self.piece_cid {
            let problem = "failed to validate subPieces: \
                           provided PieceCid does not match generated PieceCid";
            return Err(problem.to_owned());
        }
        Ok(cid)
    }
}
