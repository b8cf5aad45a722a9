//! The relay of a signed termination.

use alloy::primitives::{B256, Bytes};
use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::json;
use slotkeeper_domain::ids::DataSetId;

use super::{Daemon, Relay, data_sets::Order, extra_data, sending::Purpose};
use crate::{
    contracts::Consent,
    server::{Refusal, Reply},
};

pub(super) enum Termination {
    Queued(Bytes),
    Sent(B256),
}

impl Daemon<'_> {
    /// Answers 202 before the signature is checked.
    pub(super) fn terminate(&mut self, id: DataSetId, order: Order) -> Reply {
        let extra_data = extra_data(&order.extra_data)?;
        if extra_data.is_empty() {
            return Err(Refusal::bad_request(
                "extraData is required for client-requested termination",
            ));
        }
        if let Some(epoch) = self.set(id)?.rail.end_epoch {
            return Ok(conflict(0, "already terminated", Some(epoch)));
        }
        let relay = self.curio.behaviour.relay;
        if relay == Relay::Busy || self.termination(id).is_some() {
            return Ok(conflict(1, "termination queued", None));
        }
        if relay == Relay::Refuses {
            let text = "FWSS contract does not support client-requested termination";
            return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, text));
        }
        self.curio
            .terminations
            .insert(id, Termination::Queued(extra_data));
        self.relay_terminations();
        Ok(StatusCode::ACCEPTED.into_response())
    }

    pub(super) fn termination_status(&self, id: DataSetId) -> Reply {
        let (hash, epoch) = match self
            .termination(id)
            .ok_or_else(|| Refusal::not_found("Termination not found"))?
        {
            Termination::Queued(_) => (String::new(), None),
            Termination::Sent(hash) => {
                let epoch = self
                    .fate(*hash)
                    .ok()
                    .and_then(|_| self.chain.state().sets.get(&id)?.rail.end_epoch);
                (hash.to_string(), epoch)
            }
        };
        let done = epoch.map(|_| true);
        Ok(Json(json!({ "terminationTxHash": hash, "fwssTerminated": done, "serviceTerminationEpoch": epoch }))
            .into_response())
    }

    pub(super) fn relay_terminations(&mut self) {
        if self.curio.behaviour.relay != Relay::Works {
            return;
        }
        for (id, termination) in std::mem::take(&mut self.curio.terminations) {
            let sent = match termination {
                Termination::Sent(hash) => Ok(hash),
                Termination::Queued(extra_data) => self.send(Purpose::Other, move |vm| {
                    vm.terminate(id, Some(Consent::decode(&extra_data, vm.state.fwss)?))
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
            Termination::Sent(hash) if self.fate(*hash).ok() == Some(false) => None,
            termination => Some(termination),
        }
    }
}

fn conflict(code: u8, message: &str, epoch: Option<u64>) -> Response {
    let body = json!({ "code": code, "message": message, "serviceTerminationEpoch": epoch });
    (StatusCode::CONFLICT, Json(body)).into_response()
}
