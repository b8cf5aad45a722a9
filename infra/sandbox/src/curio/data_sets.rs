//! The routes that create a data set and add pieces to one.
//!
//! A 201 means only that a transaction was accepted. Its `Location` is the route that reports the
//! result. A request whose transaction would revert gets a 500, and nothing is sent.

use alloy::{primitives::Bytes, sol_types::SolValue};
use axum::http::StatusCode;
use slotkeeper_domain::ids::DataSetId;
use slotkeeper_filecoin::piece::PieceCid;

use super::{
    behaviour::Generation,
    daemon::Daemon,
    order::Order,
    records::Purpose,
    wire::{created, not_sent, parse_extra_data, parse_json},
};
use crate::{
    contracts::{Addition, Creation, Failure, Outcome, Vm},
    http::{HttpError, Reply},
};

impl Daemon<'_> {
    pub(super) fn create(&mut self, order: Order) -> Reply {
        order.check_record_keeper()?;
        let extra_data = parse_extra_data(&order.extra_data)?;
        let sent = self.send(Purpose::Create { pieces: 0 }, move |vm| {
            let creation = Creation::decode(&extra_data, vm.state.fwss)?;
            vm.create(creation)?;
            Ok(())
        });
        let hash = sent.map_err(not_sent)?;
        Ok(created(&format!("data-sets/created/{hash}")))
    }

    pub(super) fn create_and_add(&mut self, order: Order) -> Reply {
        order.check_record_keeper()?;
        order.check_piece_count()?;
        let extra_data = parse_extra_data(&order.extra_data)?;
        let cids = self.uploaded(&order)?;
        let added = if self.curio.behaviour.creates_only {
            Vec::new()
        } else {
            cids.clone()
        };
        let purpose = Purpose::Create {
            pieces: added.len(),
        };
        let sent = self.send(purpose, move |vm| {
            create_with_pieces(vm, &added, &extra_data)
        });
        let hash = sent.map_err(not_sent)?;
        for cid in cids {
            self.curio.claim(cid);
        }
        Ok(created(&format!("data-sets/created/{hash}")))
    }

    /// The order of its checks matters: a client that probes whether a set is alive sends a request
    /// that is meant to fail just after the check of the set.
    pub(super) fn add_pieces(&mut self, id: DataSetId, body: &[u8]) -> Reply {
        if self.curio.behaviour.generation == Generation::Old {
            self.check_usable(id, "Data set")?;
        }
        let order: Order = parse_json(body)?;
        order.check_piece_count()?;
        let named = order.sub_piece_cids()?;
        if let Err(refusal) = self.check_usable(id, "data set") {
            self.curio.throttle.record(self.now)?;
            for cid in &named {
                self.curio.discard_if_unclaimed(cid);
            }
            return Err(refusal);
        }
        let extra_data = parse_extra_data(&order.extra_data)?;
        let cids = self.uploaded(&order)?;
        let purpose = Purpose::Add {
            set: id,
            pieces: cids.len(),
        };
        let sent = self.send(purpose, move |vm| {
            vm.add_pieces(id, Addition::decode(&cids, &extra_data)?)
        });
        let hash = sent.map_err(not_sent)?;
        for cid in named {
            self.curio.claim(cid);
        }
        Ok(created(&format!("data-sets/{id}/pieces/added/{hash}")))
    }

    /// The generations differ in how they write the `subject` of the 409.
    fn check_usable(&self, id: DataSetId, subject: &str) -> Reply<()> {
        if self.curio.has_given_up(self.known_set(id)?) {
            let text =
                format!("{subject} has been terminated due to unrecoverable proving failure");
            return Err(HttpError::new(StatusCode::CONFLICT, text));
        }
        Ok(())
    }

    /// The order's pieces, each of which must be one upload that the provider can find.
    fn uploaded(&self, order: &Order) -> Reply<Vec<PieceCid>> {
        let refuse =
            |problem| HttpError::bad_request(format!("Failed to process request: {problem}"));
        let mut cids = Vec::new();
        for piece in &order.pieces {
            let cid = piece.cid(&cids).map_err(refuse)?;
            if !self.curio.finds(&cid, self.now) {
                return Err(refuse(format!(
                    "failed to validate subPieces: subPiece CID {cid} \
                     not found or does not belong to service public"
                )));
            }
            cids.push(cid);
        }
        Ok(cids)
    }
}

/// The transaction of a create-and-add, whose `extraData` holds that of each half.
fn create_with_pieces(vm: &mut Vm, cids: &[PieceCid], extra_data: &[u8]) -> Outcome {
    let (create, add) =
        <(Bytes, Bytes)>::abi_decode_params(extra_data).map_err(|_| Failure::EMPTY_REVERT)?;
    let creation = Creation::decode(&create, vm.state.fwss)?;
    let id = vm.create(creation)?;
    if cids.is_empty() {
        return Ok(());
    }
    vm.add_pieces(id, Addition::decode(cids, &add)?)
}
