//! What is stored when the contracts' state shows a change to a set that no log accounts for.
//!
//! A correction states totals for the *window* of blocks that was compared. It can add proofs to a
//! provider's totals and take faults away, and never the reverse, so a node that loses logs cannot
//! harm a provider's score.

use serde::{Deserialize, Serialize};

use crate::{ids::Epoch, slots::data_set::Metadata};

/// What the state shows and the events do not.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Difference {
    /// The set has come into being.
    Creation,
    /// Its payment has been given an end.
    End,
    /// It is gone.
    Deletion,
    /// It has gained pieces.
    PiecesAdded,
    /// It has lost pieces.
    PiecesRemoved,
    /// It has been given a deadline, or has lost it.
    Deadline,
    /// It has been proved.
    Proofs,
    /// More or fewer of its periods have closed without a proof.
    Faults,
}

/// The state of a set whose events differ from it.
///
/// Its figures cover the whole window, so they stay right when the missing events are found and
/// stored beside it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Correction {
    /// The window's first block. The event's own block is its last.
    pub since: Epoch,
    /// What differs.
    pub differences: Vec<Difference>,
    /// Whether the set is unended after the window.
    pub is_open: bool,
    /// When its next proof can be sent.
    pub challenge_epoch: Option<Epoch>,
    /// The challenges that were answered within the window, at least.
    pub challenges: u64,
    /// The periods that were faulted within it, at most, if the state tells.
    pub periods: Option<u64>,
    /// The set's keys and values, if it is followed only because the state shows it.
    pub metadata: Option<Metadata>,
}
