//! The routes that create a data set, describe it, and add and remove its pieces.

use alloy::{
    primitives::{Address, Bytes},
    sol_types::SolValue,
};
use axum::{Json, http::StatusCode, response::IntoResponse};
use serde::Deserialize;
use serde_json::json;
use slotkeeper_domain::ids::{DataSetId, PieceId};
use slotkeeper_filecoin::piece::PieceCid;

use super::{Daemon, Generation, extra_data, json, sending::Purpose};
use crate::{
    contracts::{Addition, Consent, Creation, Failure, addresses},
    server::{Refusal, Reply},
};

const MAX_PIECES: usize = 40;
const MAX_REMOVALS: usize = 35;

/// The body of any request about a data set. As in Go, a missing field is an empty one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Order {
    record_keeper: String,
    pub(super) extra_data: String,
    pieces: Vec<OrderedPiece>,
    piece_ids: Vec<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OrderedPiece {
    piece_cid: String,
    sub_pieces: Vec<SubPiece>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SubPiece {
    sub_piece_cid: String,
}

impl Order {
    fn check_record_keeper(&self) -> Reply<()> {
        match self.record_keeper.parse::<Address>() {
            Ok(addresses::FWSS) => Ok(()),
            Ok(_) => Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "recordKeeper address not allowed for public service",
            )),
            Err(_) if self.record_keeper.is_empty() => {
                Err(Refusal::bad_request("recordKeeper address is required"))
            }
            Err(_) => Err(Refusal::bad_request("Invalid recordKeeper address")),
        }
    }

    fn check_piece_count(&self) -> Reply<()> {
        match self.pieces.len() {
            0 => Err(Refusal::bad_request("At least one piece must be provided")),
            1..=MAX_PIECES => Ok(()),
            count => Err(too_many(count, "AddPieces", MAX_PIECES)),
        }
    }

    fn sub_piece_cids(&self) -> Reply<Vec<PieceCid>> {
        let cids = self
            .pieces
            .iter()
            .flat_map(|piece| &piece.sub_pieces)
            .map(|part| part.sub_piece_cid.parse());
        cids.collect::<Result<_, _>>()
            .map_err(|error| Refusal::bad_request(format!("Invalid subPieceCid: {error}")))
    }
}

impl Daemon<'_> {
    pub(super) fn create(&mut self, order: Order) -> Reply {
        order.check_record_keeper()?;
        let extra_data = extra_data(&order.extra_data)?;
        let sent = self.send(Purpose::Create { pieces: 0 }, move |vm| {
            vm.create(Creation::decode(&extra_data, vm.state.fwss)?)
                .map(drop)
        });
        Ok(self.created(&format!("data-sets/created/{}", sent.map_err(not_sent)?)))
    }

    pub(super) fn create_and_add(&mut self, order: Order) -> Reply {
        order.check_record_keeper()?;
        order.check_piece_count()?;
        let (extra_data, cids) = (extra_data(&order.extra_data)?, self.uploaded(&order)?);
        let added = if self.curio.behaviour.creates_only {
            Vec::new()
        } else {
            cids.clone()
        };
        let sent = self.send(
            Purpose::Create {
                pieces: added.len(),
            },
            move |vm| {
                let (create, add) = <(Bytes, Bytes)>::abi_decode_params(&extra_data)
                    .map_err(|_| Failure::SILENT)?;
                let id = vm.create(Creation::decode(&create, vm.state.fwss)?)?;
                if added.is_empty() {
                    Ok(())
                } else {
                    vm.add_pieces(id, Addition::decode(&added, &add)?)
                }
            },
        );
        let hash = sent.map_err(not_sent)?;
        cids.into_iter().for_each(|cid| self.curio.claim(cid));
        Ok(self.created(&format!("data-sets/created/{hash}")))
    }

    /// The order of its checks is what a liveness probe has to get through.
    pub(super) fn add_pieces(&mut self, id: DataSetId, body: &[u8]) -> Reply {
        if self.curio.behaviour.generation == Generation::Old {
            self.check_usable(id, "Data set")?;
        }
        let order: Order = json(body)?;
        order.check_piece_count()?;
        let named = order.sub_piece_cids()?;
        if let Err(refusal) = self.check_usable(id, "data set") {
            self.curio.throttle.record(self.now)?;
            named
                .iter()
                .for_each(|cid| self.curio.discard_if_unclaimed(cid));
            return Err(refusal);
        }
        let (extra_data, cids) = (extra_data(&order.extra_data)?, self.uploaded(&order)?);
        let purpose = Purpose::Add {
            set: id,
            pieces: cids.len(),
        };
        let sent = self.send(purpose, move |vm| {
            vm.add_pieces(id, Addition::decode(&cids, &extra_data)?)
        });
        let hash = sent.map_err(not_sent)?;
        named.into_iter().for_each(|cid| self.curio.claim(cid));
        Ok(self.created(&format!("data-sets/{id}/pieces/added/{hash}")))
    }

    pub(super) fn remove_pieces(&mut self, id: DataSetId, in_path: PieceId, order: Order) -> Reply {
        let (set, extra_data) = (self.set(id)?, extra_data(&order.extra_data)?);
        let mut pieces = Vec::new();
        if self.curio.behaviour.generation == Generation::Old || order.piece_ids.is_empty() {
            pieces.push(in_path);
        } else if order.piece_ids.len() > MAX_REMOVALS {
            return Err(too_many(order.piece_ids.len(), "DeletePiece", MAX_REMOVALS));
        } else {
            for piece in order.piece_ids.into_iter().map(PieceId) {
                if !pieces.contains(&piece) {
                    pieces.push(piece);
                }
            }
        }
        if !pieces
            .iter()
            .all(|piece| set.pieces.contains_key(piece) && self.has_row(*piece))
        {
            return Err(Refusal::not_found("One or more piece not found"));
        }
        if let queued @ MAX_REMOVALS.. = set.removals.len() {
            let text = format!(
                "data set {id} already has {queued} scheduled removals queued (limit {MAX_REMOVALS})"
            );
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, text));
        }
        let sent = self.send(Purpose::Other, move |vm| {
            vm.schedule_removals(id, &pieces, &Consent::decode(&extra_data, vm.state.fwss)?)
        });
        let hash = sent.map_err(|_| Refusal::internal("Failed to send transaction"))?;
        Ok(Json(json!({ "txHash": hash })).into_response())
    }

    pub(super) fn describe(&self, id: DataSetId) -> Reply {
        let set = self.set(id)?;
        // Where proofs are left off the chain, a provider still answers as one that is proving.
        let assumed = (!self.proving && !set.pieces.is_empty())
            .then(|| self.chain.head() + self.chain.state().proving_period);
        let deadline = set
            .proving
            .deadline
            .or(assumed)
            .filter(|_| !self.curio.has_given_up(set));
        let challenge = deadline.map_or(0, |deadline| {
            deadline - self.chain.state().challenge_window()
        });
        let pieces = set
            .pieces
            .iter()
            .filter(|(id, _)| self.has_row(**id))
            .map(|(id, piece)| {
                let cid = &piece.cid;
                json!({ "pieceId": id.0, "pieceCid": cid, "subPieceCid": cid, "subPieceOffset": 0 })
            });
        let pieces: Vec<_> = pieces.collect();
        Ok(
            Json(json!({ "id": id.0, "nextChallengeEpoch": challenge, "pieces": pieces }))
                .into_response(),
        )
    }

    /// Its 404 is the same for an unknown set.
    pub(super) fn describe_piece(&self, set: DataSetId, id: PieceId) -> Reply {
        let piece = self
            .set(set)
            .ok()
            .and_then(|set| set.pieces.get(&id))
            .filter(|_| self.has_row(id));
        let cid = &piece
            .ok_or_else(|| Refusal::not_found("Piece not found"))?
            .cid;
        let sub_piece = json!({ "subPieceCid": cid, "subPieceOffset": 0 });
        Ok(
            Json(json!({ "pieceId": id.0, "pieceCid": cid, "subPieces": [sub_piece] }))
                .into_response(),
        )
    }

    /// Curio refuses to remove a piece when its table has no row for it.
    fn has_row(&self, piece: PieceId) -> bool {
        self.curio.behaviour.refuses_removal_of != Some(piece)
    }

    /// The generations differ in how they write the `subject` of the 409.
    fn check_usable(&self, id: DataSetId, subject: &str) -> Reply<()> {
        if self.curio.has_given_up(self.set(id)?) {
            let text =
                format!("{subject} has been terminated due to unrecoverable proving failure");
            return Err(Refusal::new(StatusCode::CONFLICT, text));
        }
        Ok(())
    }

    /// The order's pieces, each of which must be one upload that the provider can find.
    fn uploaded(&self, order: &Order) -> Reply<Vec<PieceCid>> {
        let mut cids = Vec::new();
        for piece in &order.pieces {
            let problem = match (piece.piece_cid.parse::<PieceCid>(), piece.sub_pieces.as_slice()) {
                _ if piece.piece_cid.is_empty() => "PieceCID is required for each piece".to_owned(),
                (_, []) => "at least one subPiece is required per piece".to_owned(),
                (Err(error), _) => format!("invalid PieceCid: {error}"),
                (Ok(cid), _) if cids.contains(&cid) => "duplicate subPieceCid in request".to_owned(),
                (Ok(cid), [only]) if only.sub_piece_cid == piece.piece_cid => {
                    if self.curio.finds(&cid, self.now) {
                        cids.push(cid);
                        continue;
                    }
                    format!(
                        "failed to validate subPieces: subPiece CID {cid} \
                         not found or does not belong to service public"
                    )
                }
                _ => "failed to validate subPieces: provided PieceCid does not match generated PieceCid".to_owned(),
            };
            return Err(Refusal::bad_request(format!(
                "Failed to process request: {problem}"
            )));
        }
        Ok(cids)
    }
}

fn too_many(count: usize, call: &str, limit: usize) -> Refusal {
    Refusal::bad_request(format!(
        "piece count ({count}) exceeds the maximum allowed per {call} call ({limit})"
    ))
}

fn not_sent(failure: Failure) -> Refusal {
    Refusal::internal(format!(
        "Failed to send transaction: failed to estimate gas: {failure}"
    ))
}
