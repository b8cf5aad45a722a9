//! Asking a provider whether it has given a set up, which the chain does not show.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use slotkeeper_domain::ids::DataSetId;

use super::Curio;
use crate::http::HttpError;

/// The answer lists every piece, in about 200 bytes each. This holds some 300, and a larger set is probed instead.
const SET_ANSWER: usize = 64 * 1024;
const DEATH_NOTICE: &str = "unrecoverable proving failure";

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
    /// It shows no next challenge, as for a set that is given up, but also one that is new, empty or being rescheduled.
    Unchallenged,
    /// There is none, for a reason that a probe may not share.
    Inconclusive,
    /// It is too long or too slow, and should not be asked for again soon.
    TooCostly,
}

impl Liveness {
    /// What the refusal of an add, or of a probe, says of the set.
    pub(super) fn of_refusal(error: &HttpError) -> Self {
        let says = |body: &str, phrase| body.to_lowercase().contains(phrase);
        match error {
            HttpError::Unexpected(400, _) => Self::Alive,
            HttpError::Unexpected(409, body) if says(body, DEATH_NOTICE) => {
                Self::Dead(format!("the provider {error}"))
            }
            _ if disowns(error) => Self::Unknown,
            // The body holds an id that differs each time, and would restart the remark's date.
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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SetAnswer {
    next_challenge_epoch: Option<i64>,
}

impl Curio {
    /// Asks for the set's listing, which Curio never counts against the caller.
    pub async fn listing(&self, set: DataSetId) -> SetListing {
        let path = format!("pdp/data-sets/{set}");
        let attempt = || async {
            let reply = self
                .send(Method::GET, &path, SET_ANSWER, |request| request)
                .await?;
            reply.json::<SetAnswer>()
        };
        match self.retrying_unless_slow(attempt).await {
            Ok(SetAnswer {
                next_challenge_epoch: Some(1..),
            }) => SetListing::Conclusive(Liveness::Alive),
            Ok(_) => SetListing::Unchallenged,
            // A proxy gives 504 for a listing that takes Curio too long.
            Err(HttpError::TooLarge(_) | HttpError::TimedOut | HttpError::Unexpected(504, _)) => {
                SetListing::TooCostly
            }
            Err(error) if disowns(&error) => SetListing::Conclusive(Liveness::Unknown),
            Err(error @ (HttpError::Throttled | HttpError::Unexpected(429, _))) => {
                SetListing::Conclusive(Liveness::of_refusal(&error))
            }
            Err(error) if error.sent_nothing() => {
                SetListing::Conclusive(Liveness::of_refusal(&error))
            }
            Err(_) => SetListing::Inconclusive,
        }
    }

    /// Asks to add a piece that has no CID, which can add nothing. Old and new Curio both look the set up before they
    /// object to that, and count a dead or unknown set as an offense. So it is sent once.
    pub async fn probe(&self, set: DataSetId) -> Liveness {
        let reply = self
            .post(
                &format!("pdp/data-sets/{set}/pieces"),
                &json!({"pieces": [{}]}),
            )
            .await;
        Liveness::of_refusal(&reply.map_or_else(|error| error, |reply| reply.unexpected()))
    }
}

/// Tells Curio's own 404 for a set from that for a piece, and from that of a proxy in front of it.
pub(super) fn disowns(error: &HttpError) -> bool {
    matches!(error, HttpError::Unexpected(404, body) if body.to_lowercase().contains("data set not found"))
}
