//! A provider's transactions, and the routes that report on them.

use std::sync::Arc;

use alloy::primitives::B256;
use axum::{Json, response::IntoResponse};
use serde_json::json;
use slotkeeper_domain::ids::DataSetId;
use slotkeeper_filecoin::contracts::Fwss;

use super::{Daemon, Sending};
use crate::{
    chain::Receipt,
    contracts::{Failure, Outcome, Vm},
    server::{Refusal, Reply},
};

/// What a transaction was for.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Create { pieces: usize },
    Add { set: DataSetId, pieces: usize },
    Other,
}

pub(super) struct Sent {
    purpose: Purpose,
    lost: bool,
}

/// A transaction's fate, as far as its provider knows.
pub(super) enum Fate<'a> {
    Pending,
    Confirmed(&'a Receipt),
    Failed,
    Reorged,
}

impl Fate<'_> {
    pub(super) fn ok(&self) -> Option<bool> {
        match self {
            Self::Pending => None,
            Self::Confirmed(receipt) => Some(receipt.succeeded),
            Self::Failed | Self::Reorged => Some(false),
        }
    }

    fn status(&self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Confirmed(_) => "confirmed",
            Self::Failed => "failed",
            Self::Reorged => "reorged",
        }
    }

    fn created_set(&self) -> Option<DataSetId> {
        let Self::Confirmed(receipt) = self else {
            return None;
        };
        receipt
            .events::<Fwss::DataSetCreated>()
            .next()
            .map(|event| DataSetId(event.dataSetId.to()))
    }

    fn added_pieces(&self) -> Vec<u64> {
        let Self::Confirmed(receipt) = self else {
            return Vec::new();
        };
        receipt
            .events::<Fwss::PieceAdded>()
            .map(|event| event.pieceId.to())
            .collect()
    }
}

impl Daemon<'_> {
    /// Estimates gas, and sends nothing if the call would revert.
    pub(super) fn send(
        &mut self,
        purpose: Purpose,
        code: impl Fn(&mut Vm) -> Outcome + Send + Sync + 'static,
    ) -> Outcome<B256> {
        let sending = self.curio.behaviour.sending;
        let mut transaction = self.chain.transaction(self.curio.address, code);
        let stuck = self.curio.held.iter().filter(|_| sending == Sending::Stuck);
        self.chain.simulate(
            self.chain.pool.from(self.curio.address).chain(stuck),
            &transaction,
        )?;

        let hash = transaction.hash;
        self.curio.sent.insert(
            hash,
            Sent {
                purpose,
                lost: sending == Sending::Lost,
            },
        );
        match sending {
            Sending::Prompt => self.chain.pool.transactions.push(transaction),
            Sending::Held | Sending::Stuck => self.curio.held.push(transaction),
            Sending::Reverted => {
                transaction.code = Arc::new(|_| Err(Failure::OutOfGas));
                self.chain.pool.transactions.push(transaction);
            }
            Sending::Lost => {}
        }
        Ok(hash)
    }

    /// Takes up whatever its earlier behaviour left waiting.
    pub fn resume(&mut self) {
        if self.curio.behaviour.sending == Sending::Prompt {
            self.chain.pool.transactions.append(&mut self.curio.held);
        }
        self.relay_terminations();
    }

    pub(super) fn fate(&self, hash: B256) -> Fate<'_> {
        let waiting =
            self.chain.pool.contains(hash) || self.curio.held.iter().any(|held| held.hash == hash);
        match self.chain.receipt(hash) {
            _ if waiting || self.curio.behaviour.misses_receipts => Fate::Pending,
            Some(receipt) => Fate::Confirmed(receipt),
            None if self.curio.sent.get(&hash).is_some_and(|sent| sent.lost) => Fate::Failed,
            None => Fate::Reorged,
        }
    }

    pub(super) fn creation_status(&self, hash: B256) -> Reply {
        let Some(Purpose::Create { .. }) = self.purpose(hash) else {
            return Err(Refusal::not_found(
                "Data set creation not found for given txHash",
            ));
        };
        let fate = self.fate(hash);
        let recorded = fate.created_set().filter(|id| {
            let set = &self.chain.state().sets[id];
            self.curio.learns_at(set) <= self.chain.head()
        });
        let mut status = json!({
            "createMessageHash": hash,
            "dataSetCreated": recorded.is_some(),
            "service": "public",
            "txStatus": fate.status(),
            "ok": fate.ok(),
        });
        if let Some(set) = recorded {
            status["dataSetId"] = json!(set.0);
        }
        Ok(Json(status).into_response())
    }

    pub(super) fn addition_status(&self, id: DataSetId, hash: B256) -> Reply {
        self.set(id)?;
        let fate = self.fate(hash);
        let pieces = match self.purpose(hash) {
            Some(Purpose::Add { set, pieces }) if set == id => pieces,
            Some(Purpose::Create { pieces }) if pieces > 0 && fate.created_set() == Some(id) => {
                pieces
            }
            _ => {
                return Err(Refusal::not_found(
                    "Piece addition not found for given transaction",
                ));
            }
        };
        let added = fate.added_pieces();
        let mut status = json!({
            "txHash": hash,
            "txStatus": fate.status(),
            "dataSetId": id.0,
            "pieceCount": pieces,
            "addMessageOk": fate.ok(),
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
