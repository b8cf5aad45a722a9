//! What a run can do to a slot, and what can hold that back.
//!
//! A slot is one of the N places at a provider that should each hold one live data set.

use serde::{Deserialize, Serialize};

use crate::{
    failure::Failure,
    ids::{DataSetId, SlotIndex},
    money::caps::{CapReached, Capped},
    time::{self, Timestamp},
};

/// Something that a run can do to a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Create a set with the seed piece, a tiny piece that makes the provider prove the set.
    Create(SlotIndex),
    /// Add the seed piece to an empty set.
    Seed(SlotIndex, DataSetId),
    /// End a dead set unless it has ended, and mark its Deal rows.
    Repair(SlotIndex, DataSetId),
}

/// Why a slot's action cannot be taken now.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Obstacle {
    /// The payer must do something first.
    Payer(Failure),
    /// A daily cap is used up.
    Cap(CapReached),
    /// The provider keeps losing sets, so creation is paused until this time.
    #[display(
        "the provider keeps losing sets, so none is created before {}",
        time::in_words(*_0)
    )]
    Losses(Timestamp),
    /// The end of the slot's last set is so recent that a reorg could undo it.
    #[display("the end of set {_0} awaits confirmations")]
    Confirmations(DataSetId),
}

impl Action {
    /// The slot that it acts on.
    pub fn slot(self) -> SlotIndex {
        match self {
            Self::Create(slot) | Self::Seed(slot, _) | Self::Repair(slot, _) => slot,
        }
    }

    /// The cap that it counts against.
    pub fn cap(self) -> Capped {
        match self {
            Self::Create(_) | Self::Seed(..) => Capped::Creations,
            Self::Repair(..) => Capped::Terminations,
        }
    }
}
