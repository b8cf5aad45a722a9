//! Asking a provider whether it has given a data set up, which the chain does not show.
//!
//! There are two ways to ask. The set's *listing* is free, but does not always settle the question.
//! A *probe* is an add that cannot succeed, and it does. But Curio counts a probe of a dead or
//! unknown set as an *offense*, and after a few of those it blocks the caller's address for a
//! while. An answer that is not understood is never taken for "alive" or "dead".

use std::convert::identity;

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use slotkeeper_domain::ids::DataSetId;

use super::Curio;
use crate::http::HttpError;

/// The answer lists every piece, in about 200 bytes each. This holds some 300, and a larger set is
/// probed instead.
const MAX_LISTING_BYTES: usize = 64 * 1024;
/// What Curio's 409 says of a set that it has stopped proving.
const GIVEN_UP_NOTICE: &str = "unrecoverable proving failure";

/// What a provider has said about a set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Liveness {
    /// It has not given the set up.
    Alive,
    /// It has, in these words.
    Dead(String),
    /// It does not know the set.
    Unknown,
    /// It has said nothing that settles the question, for this reason.
    Silent(String),
}

/// What came of asking for a set's listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SetListing {
    /// There is no more to learn from a probe.
    Conclusive(Liveness),
    /// It shows no next challenge, as for a set that is given up, but also one that is new, empty
    /// or being rescheduled.
    Unchallenged,
    /// There is none, for a reason that a probe may not share.
    Inconclusive,
    /// It is too long or too slow, and should not be asked for again soon.
    TooCostly,
}

impl Liveness {
    /// What the refusal of an add, or of a probe, says of the set.
    pub(super) fn of_refusal(error: &HttpError) -> Self {
        match error {
            HttpError::Unexpected(400, _) => Self::Alive,
            _ if error.says(409, GIVEN_UP_NOTICE) => Self::Dead(format!("the provider {error}")),
            _ if is_unknown_set(error) => Self::Unknown,
            // The body holds an id that differs each time, so the same trouble would be recorded as
            // a new one.
            HttpError::Unexpected(status, _) => {
                Self::Silent(format!("the provider answered HTTP {status}"))
            }
            other => Self::Silent(format!("the provider {other}")),
        }
    }

    /// Whether a probe with this answer may have counted towards Curio's throttle.
    pub fn may_have_offended(&self) -> bool {
        *self != Self::Alive
    }
}

impl SetListing {
    fn of_error(error: &HttpError) -> Self {
        match error {
            // A proxy gives 504 for a listing that takes Curio too long.
            HttpError::TooLarge(_) | HttpError::TimedOut | HttpError::Unexpected(504, _) => {
                Self::TooCostly
            }
            _ if is_unknown_set(error) => Self::Conclusive(Liveness::Unknown),
            // A probe would be turned away in the same manner.
            HttpError::Throttled | HttpError::Unexpected(429, _) => {
                Self::Conclusive(Liveness::of_refusal(error))
            }
            _ if error.sent_nothing() => Self::Conclusive(Liveness::of_refusal(error)),
            _ => Self::Inconclusive,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListingBody {
    next_challenge_epoch: Option<i64>,
}

impl Curio {
    /// Asks for the set's listing, which Curio never counts against the caller.
    pub async fn listing(&self, set: DataSetId) -> SetListing {
        let path = format!("pdp/data-sets/{set}");
        let attempt = || async {
            let reply = self
                .send(Method::GET, &path, MAX_LISTING_BYTES, identity)
                .await?;
            reply.json::<ListingBody>()
        };
        match self.retrying_unless_slow(attempt).await {
            Ok(body) if body.next_challenge_epoch.is_some_and(|epoch| epoch > 0) => {
                SetListing::Conclusive(Liveness::Alive)
            }
            Ok(_) => SetListing::Unchallenged,
            Err(error) => SetListing::of_error(&error),
        }
    }

    /// Asks to add a piece that has no CID, which can add nothing. Old and new Curio both look the
    /// set up before they object to that, and count a dead or unknown set as an offense. So it is
    /// sent once.
    pub async fn probe(&self, set: DataSetId) -> Liveness {
        let path = format!("pdp/data-sets/{set}/pieces");
        let refusal = match self.post(&path, &json!({"pieces": [{}]})).await {
            Ok(reply) => reply.unexpected(),
            Err(error) => error,
        };
        Liveness::of_refusal(&refusal)
    }
}

/// Tells Curio's own 404 for a set from that for a piece, and from that of a proxy in front of it.
pub(super) fn is_unknown_set(error: &HttpError) -> bool {
    error.says(404, "data set not found")
}
