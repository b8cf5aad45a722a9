//! Having a provider send a transaction that the payer has authorised.

use alloy::primitives::{Address, Bytes, TxHash};
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use slotkeeper_domain::{
    failure::{Failure, Reason, Step},
    ids::DataSetId,
};

use super::{Curio, Liveness, SMALL_ANSWER};
use crate::{http::HttpError, piece::PieceCid, revert::Revert};

/// How many times the usual time a request gets when Curio answers only after it has broadcast.
pub(super) const SEND_PATIENCE: u32 = 6;

/// What came of handing a provider an authorisation. Whatever it was, the provider can still use it later.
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
    /// Its first hash.
    pub hash: TxHash,
    status_path: String,
}

impl Submission {
    /// What this answer to an add says of the set. Curio looks the set up just as it does for a [probe](Curio::probe).
    pub fn liveness(&self) -> Liveness {
        match self {
            Self::Sent(_) | Self::WouldRevert(_) => Liveness::Alive,
            Self::Refused(error) | Self::Unclear(error) => Liveness::of_refusal(error),
        }
    }

    /// Whether handing the same authorisation over again may go better. The contract takes its number once.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Refused(error) | Self::Unclear(error) if error.may_pass())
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
        let body =
            json!({"recordKeeper": fwss, "extraData": authorisation, "pieces": [whole(piece)]});
        self.submit(
            "pdp/data-sets/create-and-add",
            &body,
            "pdp/data-sets/created",
        )
        .await
    }

    /// Asks for `piece` to be added to `set`.
    pub async fn add_piece(
        &self,
        set: DataSetId,
        piece: &PieceCid,
        authorisation: &Bytes,
    ) -> Submission {
        let path = format!("pdp/data-sets/{set}/pieces");
        self.submit(
            &path,
            &json!({"extraData": authorisation, "pieces": [whole(piece)]}),
            &format!("{path}/added"),
        )
        .await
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

    /// Asks for `set` to be ended, and returns once that is queued, on its way or done. Curio checks the signature only
    /// later.
    pub async fn relay_termination(
        &self,
        set: DataSetId,
        authorisation: &Bytes,
    ) -> Result<(), Failure> {
        let path = format!("pdp/data-sets/{set}/terminate");
        let attempt = || async {
            let reply = self
                .post(&path, &json!({"extraData": authorisation}))
                .await?;
            // Code 0 says that the set has ended, and code 1 that its end is queued.
            let code = serde_json::from_slice::<Value>(&reply.body)
                .ok()
                .and_then(|body| body["code"].as_u64());
            match (reply.status, code) {
                (StatusCode::ACCEPTED, _) | (StatusCode::CONFLICT, Some(0 | 1)) => Ok(()),
                _ => Err(reply.unexpected()),
            }
        };
        self.retrying(attempt)
            .await
            .map_err(|error| error.from_provider().at(Step::Relay))
    }

    /// The hash of a relayed termination, if the provider tells it.
    pub async fn termination_hash(&self, set: DataSetId) -> Option<TxHash> {
        let status: Value = self
            .get(&format!("pdp/data-sets/{set}/terminate"))
            .await
            .ok()?
            .json()
            .ok()?;
        ["confirmedTxHash", "terminationTxHash"]
            .iter()
            .find_map(|field| status[field].as_str()?.parse().ok())
    }

    async fn submit(&self, path: &str, body: &Value, status_prefix: &str) -> Submission {
        let build = |request: reqwest::RequestBuilder| {
            request
                .timeout(self.http.timeout() * SEND_PATIENCE)
                .json(body)
        };
        let reply = match self.send(Method::POST, path, SMALL_ANSWER, build).await {
            Ok(reply) => reply,
            Err(error) if error.sent_nothing() || error == HttpError::Throttled => {
                return Submission::Refused(error);
            }
            Err(error) => return Submission::Unclear(error),
        };
        match (
            reply.status,
            reply
                .created
                .as_deref()
                .and_then(|hash| hash.parse::<TxHash>().ok()),
        ) {
            (StatusCode::CREATED, Some(hash)) => Submission::Sent(SentTransaction {
                hash,
                status_path: format!("{status_prefix}/{hash}"),
            }),
            (status, _) if status.is_client_error() => Submission::Refused(reply.unexpected()),
            _ => Revert::find_in(&reply.text()).map_or(
                Submission::Unclear(reply.unexpected()),
                Submission::WouldRevert,
            ),
        }
    }
}

/// A piece that is not made of smaller ones.
fn whole(piece: &PieceCid) -> Value {
    json!({"pieceCid": piece, "subPieces": [{"subPieceCid": piece}]})
}
