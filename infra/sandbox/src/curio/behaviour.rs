//! The settings that make one provider differ from another: its release, its delays and its faults.
//!
//! A test can change them at any time. The control API shows and takes the same fields as JSON.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};
use serde_with::{DisplayFromStr, PickFirst, Same, de::DeserializeAsWrap};
use slotkeeper_domain::ids::PieceId;

use crate::seconds;

/// How a provider behaves. The default is a sound, current Curio.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Behaviour {
    /// Its release of Curio.
    pub generation: Generation,
    /// What it does with a signed termination.
    pub relay: Relay,
    /// What becomes of its transactions.
    pub sending: Sending,
    /// Whether it submits only the first half of a create-and-add, which leaves an empty set.
    pub creates_only: bool,
    /// Whether it misses its receipts, so that its status routes say `pending` for ever.
    pub misses_receipts: bool,
    /// How long after an upload it finds the piece.
    #[serde(with = "seconds")]
    pub find_delay: Duration,
    /// How it proves, while proving is on.
    pub proofs: Proofs,
    /// How long after indexing a piece it advertises it. [`Duration::MAX`] is never.
    #[serde(with = "seconds")]
    pub advertise_delay: Duration,
    /// Whether it corrupts what it serves from `/ipfs` and `/piece`.
    pub serves_wrong_bytes: bool,
    /// How many blocks after a set's creation it records the set. It knows a planted set at once.
    pub learns_late: u64,
    /// Whether its piece status has `synced`, as from v1.28.6. That of [`Generation::Old`] never
    /// has.
    pub reports_synced: bool,
    /// Whether its advertisements reach the indexer. It reports them as `advertised` either way.
    pub announces: bool,
    /// A piece that it has no row for in any set, so that a removal which names it gets 404.
    #[serde(deserialize_with = "number_or_text")]
    pub refuses_removal_of: Option<PieceId>,
    /// Whether its alert task reports a problem, which makes its ping a 503 and changes nothing
    /// else.
    pub alerting: bool,
    /// Whether it closes connections without answering. Its proofs go on.
    pub down: bool,
    /// How much real time passes before it serves each request.
    #[serde(with = "seconds")]
    pub delay: Duration,
    /// Whether `GET /pdp/data-sets/{id}` is never answered.
    pub listing_hangs: bool,
}

impl Default for Behaviour {
    fn default() -> Self {
        Self {
            generation: Generation::default(),
            relay: Relay::default(),
            sending: Sending::default(),
            creates_only: false,
            misses_receipts: false,
            find_delay: Duration::ZERO,
            proofs: Proofs::default(),
            advertise_delay: Duration::ZERO,
            serves_wrong_bytes: false,
            learns_late: 1,
            reports_synced: true,
            announces: true,
            refuses_removal_of: None,
            alerting: false,
            down: false,
            delay: Duration::ZERO,
            listing_hangs: false,
        }
    }
}

/// A piece id is shown as a string, and typed as a number.
fn number_or_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<PieceId>, D::Error> {
    type NumberOrText = DeserializeAsWrap<u64, PickFirst<(Same, DisplayFromStr)>>;
    let id = Option::<NumberOrText>::deserialize(deserializer)?;
    Ok(id.map(|id| PieceId(id.into_inner())))
}

/// The two kinds of Curio that a client has to tell apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Generation {
    /// Up to v1.28.1: looks a set up before it reads the body, and has no throttle and no terminate
    /// route.
    Old,
    /// From v1.28.2 on.
    #[default]
    New,
}

/// What a provider does with a signed termination.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Relay {
    /// Sends it, or drops it if it would revert.
    #[default]
    Works,
    /// Answers 503.
    Refuses,
    /// Queues it, and sends it only once it works again.
    Stalls,
    /// Answers that its own termination is queued, and sends nothing.
    Busy,
}

/// What becomes of the transactions that a provider accepts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sending {
    /// They are in the next block. Returning to this releases those that were held or stuck.
    #[default]
    Prompt,
    /// They wait, unseen by its gas estimates: a repeated request is accepted too, and reverts when
    /// mined.
    Held,
    /// They wait in its node's pool, where its gas estimates see them: a repeated request gets the
    /// revert in a 500.
    Stuck,
    /// They are mined, and revert.
    Reverted,
    /// They never reach the chain, and their status is `failed`.
    Lost,
}

/// How a provider proves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Proofs {
    /// It proves every period.
    #[default]
    Honest,
    /// It opens each period and proves none, so each is recorded as a fault.
    Faulting,
    /// It sends nothing, so nothing is recorded until it returns.
    Silent,
}
