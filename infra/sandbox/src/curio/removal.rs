//! The route that schedules the removal of pieces from a data set.
//!
//! A request is refused whole if the provider lacks any piece that it names.

use axum::{Json, http::StatusCode, response::IntoResponse};
use serde_json::json;
use slotkeeper_domain::ids::{DataSetId, PieceId};

use super::{
    behaviour::Generation,
    daemon::Daemon,
    order::Order,
    records::Purpose,
    wire::{parse_extra_data, too_many},
};
use crate::{
    contracts::Consent,
    http::{HttpError, Reply},
};

const MAX_REMOVALS: usize = 35;

impl Daemon<'_> {
    pub(super) fn remove_pieces(&mut self, id: DataSetId, in_path: PieceId, order: Order) -> Reply {
        let set = self.known_set(id)?;
        let extra_data = parse_extra_data(&order.extra_data)?;
        let pieces = self.pieces_to_remove(in_path, &order)?;
        for piece in &pieces {
            if !set.pieces.contains_key(piece) || !self.has_row(*piece) {
                return Err(HttpError::not_found("One or more piece not found"));
            }
        }
        let queued = set.removals.len();
        if queued >= MAX_REMOVALS {
            let text = format!(
                "data set {id} already has {queued} scheduled removals queued \
                 (limit {MAX_REMOVALS})"
            );
            return Err(HttpError::new(StatusCode::TOO_MANY_REQUESTS, text));
        }
        let sent = self.send(Purpose::Other, move |vm| {
            let consent = Consent::decode(&extra_data, vm.state.fwss)?;
            vm.schedule_removals(id, &pieces, &consent)
        });
        let hash = sent.map_err(|_| HttpError::internal("Failed to send transaction"))?;
        Ok(Json(json!({ "txHash": hash })).into_response())
    }

    /// A list in the body replaces the piece in the path, except at an old Curio, which ignores it.
    fn pieces_to_remove(&self, in_path: PieceId, order: &Order) -> Reply<Vec<PieceId>> {
        if self.curio.behaviour.generation == Generation::Old || order.piece_ids.is_empty() {
            return Ok(vec![in_path]);
        }
        if order.piece_ids.len() > MAX_REMOVALS {
            return Err(too_many(order.piece_ids.len(), "DeletePiece", MAX_REMOVALS));
        }
        let mut pieces = Vec::new();
        for &id in &order.piece_ids {
            if !pieces.contains(&PieceId(id)) {
                pieces.push(PieceId(id));
            }
        }
        Ok(pieces)
    }
}
