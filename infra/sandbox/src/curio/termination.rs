//! The routes with which a client has a provider send a signed termination, and follows it.
//!
//! A request is queued and answered before its signature is checked. One that would revert is
//! dropped without a word, after which its status is a 404 and it can be made again.

use alloy::primitives::B256;
use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::json;
use slotkeeper_domain::ids::DataSetId;

use super::{
    behaviour::Relay,
    daemon::Daemon,
    order::Order,
    records::{Purpose, Termination},
    sending::TxStatus,
    wire::parse_extra_data,
};
use crate::{
    contracts::Consent,
    http::{HttpError, Reply},
};

impl Daemon<'_> {
    /// Answers 202 before the signature is checked.
    pub(super) fn terminate(&mut self, id: DataSetId, order: Order) -> Reply {
        let extra_data = parse_extra_data(&order.extra_data)?;
        if extra_data.is_empty() {
            return Err(HttpError::bad_request(
                "extraData is required for client-requested termination",
            ));
        }
        if let Some(epoch) = self.known_set(id)?.rail.end_epoch {
            return Ok(conflict(0, "already terminated", Some(epoch)));
        }
        let relay = self.curio.behaviour.relay;
        if relay == Relay::Busy || self.termination(id).is_some() {
            return Ok(conflict(1, "termination queued", None));
        }
        if relay == Relay::Refuses {
            let text = "FWSS contract does not support client-requested termination";
            return Err(HttpError::new(StatusCode::SERVICE_UNAVAILABLE, text));
        }
        self.curio
            .terminations
            .insert(id, Termination::Queued(extra_data));
        self.relay_terminations();
        Ok(StatusCode::ACCEPTED.into_response())
    }

    pub(super) fn termination_status(&self, id: DataSetId) -> Reply {
        let Some(termination) = self.termination(id) else {
            return Err(HttpError::not_found("Termination not found"));
        };
        let (hash, epoch) = match termination {
            Termination::Queued(_) => (String::new(), None),
            Termination::Sent(hash) => (hash.to_string(), self.reported_end_epoch(id, *hash)),
        };
        let body = json!({
            "terminationTxHash": hash,
            "fwssTerminated": epoch.map(|_| true),
            "serviceTerminationEpoch": epoch,
        });
        Ok(Json(body).into_response())
    }

    /// The set's end epoch, once the provider has seen the result of its transaction.
    fn reported_end_epoch(&self, id: DataSetId, hash: B256) -> Option<u64> {
        if let TxStatus::Pending = self.tx_status(hash) {
            return None;
        }
        self.chain.state().sets.get(&id)?.rail.end_epoch
    }

    /// Sends the queued terminations, and drops those that would revert.
    pub(super) fn relay_terminations(&mut self) {
        if self.curio.behaviour.relay != Relay::Works {
            return;
        }
        for (id, termination) in std::mem::take(&mut self.curio.terminations) {
            let sent = match termination {
                Termination::Sent(hash) => Ok(hash),
                Termination::Queued(extra_data) => self.send(Purpose::Other, move |vm| {
                    let consent = Consent::decode(&extra_data, vm.state.fwss)?;
                    vm.terminate(id, Some(consent))
                }),
            };
            if let Ok(hash) = sent {
                self.curio.terminations.insert(id, Termination::Sent(hash));
            }
        }
    }

    /// A request whose transaction failed is as good as never made.
    fn termination(&self, id: DataSetId) -> Option<&Termination> {
        match self.curio.terminations.get(&id)? {
            Termination::Sent(hash) if self.tx_status(*hash).ok() == Some(false) => None,
            termination => Some(termination),
        }
    }
}

fn conflict(code: u8, message: &str, epoch: Option<u64>) -> Response {
    let body = json!({ "code": code, "message": message, "serviceTerminationEpoch": epoch });
    (StatusCode::CONFLICT, Json(body)).into_response()
}
