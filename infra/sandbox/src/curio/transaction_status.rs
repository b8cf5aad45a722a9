//! The routes that report on a creation or an addition that a provider has accepted.
//!
//! A creation can be confirmed some blocks before it names its set, since the provider has yet to
//! learn of the set.

use alloy::primitives::B256;
use axum::{Json, response::IntoResponse};
use serde_json::json;
use slotkeeper_domain::ids::DataSetId;

use super::{daemon::Daemon, records::Purpose};
use crate::http::{HttpError, Reply};

impl Daemon<'_> {
    pub(super) fn creation_status(&self, hash: B256) -> Reply {
        let Some(Purpose::Create { .. }) = self.purpose(hash) else {
            return Err(HttpError::not_found(
                "Data set creation not found for given txHash",
            ));
        };
        let tx_status = self.tx_status(hash);
        let recorded = tx_status.created_set().filter(|id| {
            let set = &self.chain.state().sets[id];
            self.curio.learns_at(set) <= self.chain.head()
        });
        let mut status = json!({
            "createMessageHash": hash,
            "dataSetCreated": recorded.is_some(),
            "service": "public",
            "txStatus": tx_status.status(),
            "ok": tx_status.ok(),
        });
        if let Some(set) = recorded {
            status["dataSetId"] = json!(set.0);
        }
        Ok(Json(status).into_response())
    }

    pub(super) fn addition_status(&self, id: DataSetId, hash: B256) -> Reply {
        self.known_set(id)?;
        let tx_status = self.tx_status(hash);
        let pieces = match self.purpose(hash) {
            Some(Purpose::Add { set, pieces }) if set == id => pieces,
            Some(Purpose::Create { pieces })
                if pieces > 0 && tx_status.created_set() == Some(id) =>
            {
                pieces
            }
            _ => {
                return Err(HttpError::not_found(
                    "Piece addition not found for given transaction",
                ));
            }
        };
        let added = tx_status.added_pieces();
        let mut status = json!({
            "txHash": hash,
            "txStatus": tx_status.status(),
            "dataSetId": id.0,
            "pieceCount": pieces,
            "addMessageOk": tx_status.ok(),
            "piecesAdded": !added.is_empty(),
        });
        if !added.is_empty() {
            status["confirmedPieceIds"] = json!(added);
        }
        Ok(Json(status).into_response())
    }

    fn purpose(&self, hash: B256) -> Option<Purpose> {
        self.curio.sent.get(&hash).map(|sent| sent.purpose)
    }
}
