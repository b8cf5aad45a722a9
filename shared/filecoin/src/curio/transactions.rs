//! Having a provider create a data set or add a piece, in a transaction that the payer has
//! authorised.
//!
//! Each request is sent once, and its [`Submission`] says whether a transaction was, was not or may
//! have been broadcast. The caller decides whether to ask again.

use alloy::primitives::{Address, Bytes, TxHash};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use slotkeeper_domain::{
    failure::{Failure, Reason},
    ids::DataSetId,
};

use super::{Curio, liveness::Liveness};
use crate::{
    http::{HttpError, Reply},
    piece::PieceCid,
    revert::Revert,
};

/// What came of handing a provider an authorisation. Whatever it was, the provider can still use it
/// later.
#[derive(Debug)]
pub enum Submission {
    /// It has broadcast the transaction.
    Sent(SentTransaction),
    /// It found that the transaction would revert, and sent nothing.
    WouldRevert(Revert),
    /// It sent nothing, for another reason.
    Refused(HttpError),
    /// It may have sent the transaction, or may still.
    Unclear(HttpError),
}

/// A transaction that a provider has broadcast, and where to ask about it.
#[derive(Clone, Debug)]
pub struct SentTransaction {
    /// The hash that it was first broadcast with.
    pub hash: TxHash,
    status_path: String,
}

impl Submission {
    /// What this answer to an add says of the set. Curio looks the set up just as it does for a
    /// [probe](Curio::probe).
    pub fn liveness(&self) -> Liveness {
        match self {
            Self::Sent(_) | Self::WouldRevert(_) => Liveness::Alive,
            Self::Refused(error) | Self::Unclear(error) => Liveness::of_refusal(error),
        }
    }

    /// Whether handing the same authorisation over again may go better. The contract takes its
    /// number once.
    pub fn is_retryable(&self) -> bool {
        matches!(self, Self::Refused(error) | Self::Unclear(error) if error.is_retryable())
    }

    fn of_reply(reply: &Reply, status_prefix: &str) -> Self {
        if let Some(hash) = reply.created_id::<TxHash>() {
            let status_path = format!("{status_prefix}/{hash}");
            return Self::Sent(SentTransaction { hash, status_path });
        }
        if reply.status.is_client_error() {
            return Self::Refused(reply.unexpected());
        }
        match Revert::find_in(&reply.text()) {
            Some(revert) => Self::WouldRevert(revert),
            None => Self::Unclear(reply.unexpected()),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TransactionStatus {
    #[serde(alias = "addMessageOk")]
    ok: Option<bool>,
    #[serde(rename = "txStatus")]
    tx_status: Option<String>,
}

impl Curio {
    /// Asks for a new set that holds `piece`.
    pub async fn create_and_add(
        &self,
        fwss: Address,
        piece: &PieceCid,
        authorisation: &Bytes,
    ) -> Submission {
        let body = json!({
            "recordKeeper": fwss,
            "extraData": authorisation,
            "pieces": [whole_piece(piece)],
        });
        let path = "pdp/data-sets/create-and-add";
        self.submit(path, &body, "pdp/data-sets/created").await
    }

    /// Asks for `piece` to be added to `set`.
    pub async fn add_piece(
        &self,
        set: DataSetId,
        piece: &PieceCid,
        authorisation: &Bytes,
    ) -> Submission {
        let path = format!("pdp/data-sets/{set}/pieces");
        let body = json!({"extraData": authorisation, "pieces": [whole_piece(piece)]});
        self.submit(&path, &body, &format!("{path}/added")).await
    }

    /// Why the provider has given its transaction up, if it says that it has.
    pub async fn given_up(&self, sent: &SentTransaction) -> Option<Failure> {
        let reply = self.get(&sent.status_path).await.ok()?;
        let status: TransactionStatus = reply.json().ok()?;
        if status.ok != Some(false) {
            return None;
        }
        let hash = sent.hash;
        if status.tx_status.as_deref() == Some("reorged") {
            let message = format!("the provider says that a reorg undid the transaction {hash}");
            return Some(Failure::new(Reason::Reorg, message));
        }
        let message = format!("the transaction {hash} reverted or was lost");
        Some(Failure::new(Reason::TransactionFailed, message))
    }

    async fn submit(&self, path: &str, body: &Value, status_prefix: &str) -> Submission {
        match self.send_transaction(Method::POST, path, body).await {
            Ok(reply) => Submission::of_reply(&reply, status_prefix),
            Err(error) if error.sent_nothing() || error == HttpError::Throttled => {
                Submission::Refused(error)
            }
            Err(error) => Submission::Unclear(error),
        }
    }
}

/// A piece that is not made of smaller ones.
fn whole_piece(piece: &PieceCid) -> Value {
    json!({"pieceCid": piece, "subPieces": [{"subPieceCid": piece}]})
}
