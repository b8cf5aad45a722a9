//! From what the chain says of each set to the condition of each slot.

use super::{
    action::{Action, Obstacle},
    data_set::occupant,
    label::Slots,
    record::SlotState,
    tracked::TrackedSet,
};
use crate::ids::{DataSetId, Epoch, ProviderId, SlotIndex};

/// What one block says of a set that was once seen in the wallet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChainState {
    /// It is on chain and has not ended.
    Unended {
        /// Its size.
        leaves: u64,
    },
    /// It has ended, or been deleted.
    Over,
    /// It has not been created, at least not under that id.
    Unborn,
}

/// What has become of a set that was once seen in the wallet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetStatus {
    /// It is on chain and has not ended.
    Unended,
    /// It has ended or gone, but so recently that a reorg could bring it back.
    Ending,
    /// It has ended or been deleted, at the head and `CONFIRMATION_EPOCHS` before.
    Ended,
    /// A reorg has undone its creation, and another could bring it back.
    Undoing,
    /// A reorg has undone its creation for good.
    Undone,
}

impl SetStatus {
    /// Judges a set that existed at `seen` by its standing at the head and at the confirmed block.
    pub fn of(
        seen: Epoch,
        at_head: ChainState,
        (confirmed, at_confirmed): (Epoch, ChainState),
    ) -> Self {
        match (at_head, at_confirmed) {
            (ChainState::Unended { .. }, _) => Self::Unended,
            (ChainState::Over, ChainState::Over) => Self::Ended,
            (ChainState::Over, _) => Self::Ending,
            (ChainState::Unborn, ChainState::Unborn) if confirmed >= seen => Self::Undone,
            (ChainState::Unborn, _) => Self::Undoing,
        }
    }
}

/// A set that may fill a slot, and what the chain says of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    /// The set.
    pub tracked: TrackedSet,
    /// Its fate at the observed block.
    pub status: SetStatus,
}

/// One provider's sets, read at one block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Observation {
    /// The block.
    pub epoch: Epoch,
    /// Every set that a slot's condition depends on.
    pub candidates: Vec<Candidate>,
}

/// What a slot is like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Its set holds a piece and nobody calls it dead.
    Live(DataSetId),
    /// Its set holds no piece.
    Empty(DataSetId),
    /// Its set is dead, and is not yet both ended and marked.
    Dead(DataSetId),
    /// Someone else has ended its set, and a reorg could still undo that.
    Ending(DataSetId),
    /// Its set is gone and nothing is owed, but a reorg could still bring the set back.
    Vacating(DataSetId),
    /// It has no set.
    Missing,
}

impl Observation {
    /// The set with this id.
    pub fn candidate(&self, id: DataSetId) -> Option<&Candidate> {
        self.candidates
            .iter()
            .find(|candidate| candidate.tracked.set.id == id)
    }

    /// Whether the set with this id is on chain and has not ended.
    pub fn is_unended(&self, id: DataSetId) -> bool {
        self.candidate(id)
            .is_some_and(|candidate| candidate.status == SetStatus::Unended)
    }

    /// The condition of each slot, by index.
    pub fn conditions(&self, slots: Slots, provider: ProviderId) -> Vec<Condition> {
        let mut by_slot = vec![Vec::new(); slots.count as usize];
        for candidate in &self.candidates {
            if let Some(index) = slots.place_of(provider, &candidate.tracked.set) {
                by_slot[index.0 as usize].push(candidate);
            }
        }
        by_slot
            .iter()
            .map(|candidates| Condition::of(candidates))
            .collect()
    }
}

impl Condition {
    fn of(candidates: &[&Candidate]) -> Self {
        let unended = candidates
            .iter()
            .filter(|candidate| candidate.status == SetStatus::Unended);
        let occupant = occupant(unended.map(|candidate| &candidate.tracked.set)).map(|set| set.id);
        let deciding = candidates
            .iter()
            .filter(|candidate| occupant.is_none_or(|id| id == candidate.tracked.set.id));

        let condition = |Candidate {
                             tracked:
                                 TrackedSet {
                                     set,
                                     evidence,
                                     marked,
                                     ..
                                 },
                             status,
                         }: &&Candidate| match status {
            SetStatus::Unended if evidence.is_some() => Self::Dead(set.id),
            SetStatus::Unended if set.leaves == 0 => Self::Empty(set.id),
            SetStatus::Unended => Self::Live(set.id),
            SetStatus::Undoing => Self::Vacating(set.id),
            SetStatus::Ending if *marked => Self::Vacating(set.id),
            // Should a reorg bring it back, it is still dead, so its rows need not wait.
            SetStatus::Ending if evidence.is_some() => Self::Dead(set.id),
            SetStatus::Ending => Self::Ending(set.id),
            SetStatus::Ended if !marked => Self::Dead(set.id),
            SetStatus::Ended | SetStatus::Undone => Self::Missing,
        };
        deciding
            .map(condition)
            .min_by_key(|&condition| condition == Self::Missing)
            .unwrap_or(Self::Missing)
    }

    /// The slot's set, unless it has none or has given it up.
    pub fn set(self) -> Option<DataSetId> {
        match self {
            Self::Live(set) | Self::Empty(set) | Self::Dead(set) | Self::Ending(set) => Some(set),
            Self::Vacating(_) | Self::Missing => None,
        }
    }

    /// The action that the slot needs, if any, or why that must wait.
    pub fn need(self, slot: SlotIndex) -> Option<Result<Action, Obstacle>> {
        match self {
            Self::Live(_) => None,
            Self::Empty(set) => Some(Ok(Action::Seed(slot, set))),
            Self::Dead(set) => Some(Ok(Action::Repair(slot, set))),
            Self::Ending(set) | Self::Vacating(set) => Some(Err(Obstacle::Confirmations(set))),
            Self::Missing => Some(Ok(Action::Create(slot))),
        }
    }

    /// The state that operators see, while no action is under way.
    pub fn state(self) -> SlotState {
        match self {
            Self::Live(_) => SlotState::Live,
            Self::Empty(_) => SlotState::Empty,
            Self::Dead(_) | Self::Ending(_) => SlotState::Terminated,
            Self::Vacating(_) | Self::Missing => SlotState::Missing,
        }
    }
}
