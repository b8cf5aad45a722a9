//! From what the chain says of each set to the condition of each slot.
//!
//! A set is judged at two blocks: the head, and the *confirmed* block, `CONFIRMATION_EPOCHS` before
//! it. A slot counts as missing only when both agree that its set is gone, so a reorg shallower
//! than that never leaves a slot with two sets. An ended set must also be *marked* first, which
//! means that its Deal rows are recorded as cleaned up.

use super::{
    action::{Action, Obstacle},
    data_set::occupant,
    label::Slots,
    tracked::TrackedSet,
};
use crate::ids::{DataSetId, Epoch, ProviderId, SlotIndex};

/// What one block says of a set that was once seen in the wallet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChainState {
    /// It is on chain and has not ended.
    Unended {
        /// Its size in leaves of 32 bytes. 0 means that it holds no piece.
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
    /// The set, with what its provider has said of it.
    pub tracked: TrackedSet,
    /// Its fate at the observed block.
    pub status: SetStatus,
}

/// One provider's sets, read at one block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Observation {
    /// The head at which they were read.
    pub epoch: Epoch,
    /// Every set that a slot's condition depends on.
    pub candidates: Vec<Candidate>,
}

/// What a slot's sets amount to, which decides its next action.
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

impl Candidate {
    /// The condition of a slot that has only this set.
    fn condition(&self) -> Condition {
        let set = &self.tracked.set;
        let is_called_dead = self.tracked.evidence.is_some();
        let is_marked = self.tracked.marked;
        match self.status {
            SetStatus::Unended if is_called_dead => Condition::Dead(set.id),
            SetStatus::Unended if set.leaves == 0 => Condition::Empty(set.id),
            SetStatus::Unended => Condition::Live(set.id),
            SetStatus::Undoing => Condition::Vacating(set.id),
            SetStatus::Ending if is_marked => Condition::Vacating(set.id),
            // Should a reorg bring it back, it is still dead, so its rows need not wait.
            SetStatus::Ending if is_called_dead => Condition::Dead(set.id),
            SetStatus::Ending => Condition::Ending(set.id),
            SetStatus::Ended if !is_marked => Condition::Dead(set.id),
            SetStatus::Ended | SetStatus::Undone => Condition::Missing,
        }
    }
}

impl Condition {
    /// An unended set decides alone. Without one, the slot is missing only if no former set still
    /// holds it.
    fn of(candidates: &[&Candidate]) -> Self {
        let unended = candidates
            .iter()
            .filter(|candidate| candidate.status == SetStatus::Unended);
        let occupant = occupant(unended.map(|candidate| &candidate.tracked.set));
        for candidate in candidates {
            if occupant.is_some_and(|set| set.id != candidate.tracked.set.id) {
                continue;
            }
            let condition = candidate.condition();
            if condition != Self::Missing {
                return condition;
            }
        }
        Self::Missing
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
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select};

    use super::{SetStatus::*, *};
    use crate::{
        slots::{data_set::WalletSet, tracked::Remark},
        testing::{at, seeded},
    };

    fn candidate(id: u64, status: SetStatus) -> Candidate {
        Candidate {
            tracked: WalletSet::example(id, 0).into(),
            status,
        }
    }

    fn condition(candidates: &[Candidate]) -> Condition {
        let observation = Observation {
            epoch: Epoch(100),
            candidates: candidates.to_vec(),
        };
        observation.conditions(
            Slots {
                version: None,
                count: 1,
            },
            ProviderId(1),
        )[0]
    }

    #[test]
    fn a_set_has_ended_only_when_the_confirmed_block_says_so_too() {
        let unended = ChainState::Unended { leaves: 1 };
        let status = |head, confirmed| SetStatus::of(Epoch(1), head, (Epoch(70), confirmed));
        assert_eq!(status(ChainState::Over, unended), Ending);
        assert_eq!(status(ChainState::Over, ChainState::Over), Ended);
        assert_eq!(status(unended, ChainState::Over), Unended);
    }

    #[test]
    fn a_creation_is_undone_for_good_only_once_the_block_that_had_it_is_confirmed() {
        let absent = ChainState::Unborn;
        let status = |confirmed| SetStatus::of(Epoch(70), absent, (Epoch(confirmed), absent));
        assert_eq!([69, 70].map(status), [Undoing, Undone]);
    }

    #[test]
    fn a_dead_set_is_repaired_then_awaits_confirmations_and_is_then_replaced() {
        let slot = SlotIndex(0);
        let id = DataSetId(4);
        let need = |set: &Candidate| condition(std::slice::from_ref(set)).need(slot);
        let mut set = candidate(4, Unended);
        assert_eq!(need(&set), None);
        set.tracked.evidence = Some(Remark {
            text: "409".into(),
            since: at(0),
        });
        assert_eq!(need(&set), Some(Ok(Action::Repair(slot, id))));
        set.status = Ending;
        assert_eq!(need(&set), Some(Ok(Action::Repair(slot, id))));
        set.tracked.marked = true;
        assert_eq!(need(&set), Some(Err(Obstacle::Confirmations(id))));
        set.status = Ended;
        assert_eq!(need(&set), Some(Ok(Action::Create(slot))));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_slot_is_missing_just_when_no_set_can_come_back_and_no_rows_await_marking(
            sets in vec(
                (select(vec![Unended, Ending, Ended, Undoing, Undone]), any::<bool>()),
                0..4,
            ),
        ) {
            let mut candidates = Vec::new();
            for (id, &(status, marked)) in (1..).zip(&sets) {
                let mut set = candidate(id, status);
                set.tracked.marked = marked;
                candidates.push(set);
            }
            let condition = condition(&candidates);
            let all_gone = sets.iter().all(|set| matches!(set, (Ended, true) | (Undone, _)));
            prop_assert_eq!(condition == Condition::Missing, all_gone);
            if let Some(live) = candidates.iter().find(|set| set.status == Unended) {
                prop_assert_eq!(condition, Condition::Live(live.tracked.set.id));
            }
        }
    }
}
