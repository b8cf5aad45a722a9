//! Having a provider schedule the removal of pieces from a data set.
//!
//! The provider's refusals are told apart in [`Removal`], since each calls for another next step.

use alloy::primitives::{Bytes, TxHash};
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use slotkeeper_domain::{
    failure::{Failure, Step},
    ids::{DataSetId, PieceId},
};

use super::{Curio, liveness::is_unknown_set};
use crate::http::HttpError;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sent {
    tx_hash: TxHash,
}

/// What came of asking for removals.
#[derive(Debug)]
pub enum Removal {
    /// The provider has sent the transaction.
    Sent(TxHash),
    /// It has no record of one of the pieces, and does not say which.
    UnknownPiece,
    /// It answered 404 in other words, as a proxy in front of it may do to every request.
    NotFound(Failure),
    /// As many removals wait in the set's queue as it allows.
    QueueFull(Failure),
    /// It answered 500, as it does in passing trouble, when the call would revert, and when it has
    /// sent the transaction and failed to note that. Before v1.28.3 it answers every batch so,
    /// since it reads only the id in the path.
    Failed(Failure),
    /// It may have sent the transaction, or has refused for another reason.
    Refused(Failure),
}

impl Curio {
    /// Asks for `pieces`, of which there must be one or more, to leave `set` at its next proving
    /// period.
    ///
    /// It is safe to repeat, since the contract refuses a call that names a piece which is queued
    /// or gone.
    pub async fn remove_pieces(
        &self,
        set: DataSetId,
        pieces: &[PieceId],
        authorisation: &Bytes,
    ) -> Removal {
        let ids: Vec<_> = pieces.iter().map(|piece| piece.0).collect();
        let body = json!({"extraData": authorisation, "pieceIds": ids});
        let path = format!("pdp/data-sets/{set}/pieces/{}", pieces[0]);
        let attempt = || async {
            let reply = self.send_transaction(Method::DELETE, &path, &body).await?;
            match reply.json::<Sent>() {
                Ok(sent) => Ok(Removal::Sent(sent.tx_hash)),
                // The queue empties only at the next proving period, so another try is of no use.
                Err(error @ HttpError::Unexpected(429, _)) => {
                    Ok(Removal::QueueFull(failure(set, error)))
                }
                Err(error) => Err(error),
            }
        };
        match self.retrying(attempt).await {
            Ok(removal) => removal,
            Err(error) => Removal::of_error(set, error),
        }
    }
}

impl Removal {
    fn of_error(set: DataSetId, error: HttpError) -> Self {
        match error {
            _ if error.says(404, "piece not found") => Self::UnknownPiece,
            HttpError::Unexpected(404, _) if !is_unknown_set(&error) => {
                Self::NotFound(failure(set, error))
            }
            HttpError::Unexpected(500, _) => Self::Failed(failure(set, error)),
            _ => Self::Refused(failure(set, error)),
        }
    }
}

fn failure(set: DataSetId, error: HttpError) -> Failure {
    let failure = error.from_provider().at(Step::Submit);
    let message = format!("set {set}: {failure}");
    failure.reworded(message)
}
