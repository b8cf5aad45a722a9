//! Having a provider end a data set, by relaying the payer's signed request to the chain.
//!
//! Asking twice does no harm. An accepted request shows only that the provider has queued it, and
//! the chain says whether the set has ended.

use alloy::primitives::{Bytes, TxHash};
use reqwest::StatusCode;
use serde_json::{Value, json};
use slotkeeper_domain::{
    failure::{Failure, Step},
    ids::DataSetId,
};

use super::Curio;
use crate::http::Reply;

/// The code in Curio's 409 for a set that has ended.
const ALREADY_ENDED: u64 = 0;
/// The code in Curio's 409 for a set whose end is queued.
const ALREADY_QUEUED: u64 = 1;
/// Where Curio's status has the hash, with the field that is to be preferred first.
const HASH_FIELDS: [&str; 2] = ["confirmedTxHash", "terminationTxHash"];

impl Curio {
    /// Asks for `set` to be ended, and returns once that is queued, on its way or done. Curio
    /// checks the signature only later.
    pub async fn relay_termination(
        &self,
        set: DataSetId,
        authorisation: &Bytes,
    ) -> Result<(), Failure> {
        let path = termination_path(set);
        let body = json!({"extraData": authorisation});
        let attempt = || async {
            let reply = self.post(&path, &body).await?;
            if is_accepted(&reply) {
                Ok(())
            } else {
                Err(reply.unexpected())
            }
        };
        let relayed = self.retrying(attempt).await;
        relayed.map_err(|error| error.from_provider().at(Step::Relay))
    }

    /// The hash of a relayed termination, if the provider tells it.
    pub async fn termination_hash(&self, set: DataSetId) -> Option<TxHash> {
        let reply = self.get(&termination_path(set)).await.ok()?;
        let status: Value = reply.json().ok()?;
        let hash_in = |field| status[field].as_str()?.parse().ok();
        HASH_FIELDS.into_iter().find_map(hash_in)
    }
}

fn termination_path(set: DataSetId) -> String {
    format!("pdp/data-sets/{set}/terminate")
}

fn is_accepted(reply: &Reply) -> bool {
    match reply.status {
        StatusCode::ACCEPTED => true,
        StatusCode::CONFLICT => {
            let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
            matches!(body["code"].as_u64(), Some(ALREADY_ENDED | ALREADY_QUEUED))
        }
        _ => false,
    }
}
