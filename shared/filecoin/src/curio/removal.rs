//! Having a provider schedule the removal of pieces.

use alloy::primitives::{Bytes, TxHash};
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde_json::json;
use slotkeeper_domain::{
    failure::{Failure, Step},
    ids::{DataSetId, PieceId},
};

use super::{Curio, SMALL_ANSWER, liveness::disowns, transactions::SEND_PATIENCE};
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
    /// It answered 500, as it does in passing trouble, when the call would revert, and when it has sent the
    /// transaction and failed to note that. Before v1.28.3 it answers every batch so, since it reads only the id in the
    /// path.
    Failed(Failure),
    /// It may have sent the transaction, or has refused for another reason.
    Refused(Failure),
}

impl Curio {
    /// Asks for `pieces`, of which there must be one or more, to leave `set` at its next proving period.
    ///
    /// It is safe to repeat, since the contract refuses a call that names a piece which is queued or gone.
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
            let build = |request: RequestBuilder| {
                request
                    .timeout(self.http.timeout() * SEND_PATIENCE)
                    .json(&body)
            };
            match self
                .send(Method::DELETE, &path, SMALL_ANSWER, build)
                .await?
                .json::<Sent>()
            {
                Ok(sent) => Ok(Removal::Sent(sent.tx_hash)),
                Err(error @ HttpError::Unexpected(429, _)) => {
                    Ok(Removal::QueueFull(failure(set, error)))
                }
                Err(error) => Err(error),
            }
        };
        self.retrying(attempt)
            .await
            .unwrap_or_else(|error| match &error {
                HttpError::Unexpected(404, body)
                    if body.to_lowercase().contains("piece not found") =>
                {
                    Removal::UnknownPiece
                }
                HttpError::Unexpected(404, _) if !disowns(&error) => {
                    Removal::NotFound(failure(set, error))
                }
                HttpError::Unexpected(500, _) => Removal::Failed(failure(set, error)),
                _ => Removal::Refused(failure(set, error)),
            })
    }
}

fn failure(set: DataSetId, error: HttpError) -> Failure {
    let failure = error.from_provider().at(Step::Submit);
    let message = format!("set {set}: {failure}");
    failure.reworded(message)
}
