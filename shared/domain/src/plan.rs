//! The planner: from what was observed to at most one action.

use serde::{Deserialize, Serialize};

use crate::{
    ids::{DataSetId, Epoch, ProviderId, SlotIndex},
    limits::{Capped, Spending},
    run::Failure,
    settings::Settings,
    slot::{self, SlotState, Slots},
    state::{ProviderState, SlotRecord, Tracked},
    time::Timestamp,
};

/// What one block says of a set that was once seen in the wallet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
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
pub enum Fate {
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

impl Fate {
    /// Judges a set that existed at `seen` by its standing at the head and at the confirmed block.
    pub fn of(seen: Epoch, at_head: Standing, (confirmed, at_confirmed): (Epoch, Standing)) -> Self {
        match (at_head, at_confirmed) {
            (Standing::Unended { .. }, _) => Self::Unended,
            (Standing::Over, Standing::Over) => Self::Ended,
            (Standing::Over, _) => Self::Ending,
            (Standing::Unborn, Standing::Unborn) if confirmed >= seen => Self::Undone,
            (Standing::Unborn, _) => Self::Undoing,
        }
    }
}

/// A set that may fill a slot, and what the chain says of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    /// The set.
    pub tracked: Tracked,
    /// Its fate at the observed block.
    pub fate: Fate,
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

/// Something that a run can do to a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Create a set with the seed piece.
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
    /// The provider's daily cap is used up.
    #[display("the provider's daily cap on {_0} is reached")]
    Cap(Capped),
    /// The daily cap for all providers together is used up.
    #[display("the fleet's daily cap on {_0} is reached")]
    FleetCap(Capped),
    /// The provider keeps losing sets.
    #[display("the provider keeps losing sets, so none is created before {}", crate::time::in_words(*_0))]
    Losses(Timestamp),
    /// The end of the slot's last set is not confirmed.
    #[display("the end of set {_0} awaits confirmations")]
    Confirmations(DataSetId),
}

/// What a run should do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Plan {
    /// Every slot is live.
    Settled,
    /// Take this action.
    Act(Action),
    /// No slot that needs an action can take one. This is the one to tell the operator about.
    Blocked(SlotIndex, Obstacle),
}

impl Observation {
    /// The set with this id.
    pub fn candidate(&self, id: DataSetId) -> Option<&Candidate> {
        self.candidates.iter().find(|candidate| candidate.tracked.set.id == id)
    }

    /// Whether the set with this id is on chain and has not ended.
    pub fn is_unended(&self, id: DataSetId) -> bool {
        self.candidate(id).is_some_and(|candidate| candidate.fate == Fate::Unended)
    }

    /// The condition of each slot, by index.
    pub fn conditions(&self, slots: Slots, provider: ProviderId) -> Vec<Condition> {
        let mut by_slot = vec![Vec::new(); slots.count as usize];
        for candidate in &self.candidates {
            if let Some(index) = slots.place_of(provider, &candidate.tracked.set) {
                by_slot[index.0 as usize].push(candidate);
            }
        }
        by_slot.iter().map(|candidates| Condition::of(candidates)).collect()
    }
}

impl Condition {
    fn of(candidates: &[&Candidate]) -> Self {
        let unended = candidates.iter().filter(|candidate| candidate.fate == Fate::Unended);
        let occupant = slot::occupant(unended.map(|candidate| &candidate.tracked.set)).map(|set| set.id);
        let deciding = candidates.iter().filter(|candidate| occupant.is_none_or(|id| id == candidate.tracked.set.id));

        let condition = |Candidate { tracked: Tracked { set, evidence, marked, .. }, fate }: &&Candidate| match fate {
            Fate::Unended if evidence.is_some() => Self::Dead(set.id),
            Fate::Unended if set.leaves == 0 => Self::Empty(set.id),
            Fate::Unended => Self::Live(set.id),
            Fate::Undoing => Self::Vacating(set.id),
            Fate::Ending if *marked => Self::Vacating(set.id),
            // Should a reorg bring it back, it is still dead, so its rows need not wait.
            Fate::Ending if evidence.is_some() => Self::Dead(set.id),
            Fate::Ending => Self::Ending(set.id),
            Fate::Ended if !marked => Self::Dead(set.id),
            Fate::Ended | Fate::Undone => Self::Missing,
        };
        deciding.map(condition).min_by_key(|&condition| condition == Self::Missing).unwrap_or(Self::Missing)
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

/// What limits one provider's actions, apart from the payer.
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    /// The caps.
    pub settings: &'a Settings,
    /// The provider's spending, losses and intents.
    pub state: &'a ProviderState,
    /// All providers' spending.
    pub fleet: &'a Spending,
    /// The present.
    pub now: Timestamp,
}

impl Limits<'_> {
    fn allow(self, action: Action) -> Result<(), Obstacle> {
        let Self { settings, state, fleet, now } = self;
        let (kind, cap) = (action.cap(), settings.cap(action.cap()));
        let intent = state.slots.get(action.slot().0 as usize).and_then(|slot| slot.intent.as_ref());
        match (action, state.losses.backoff(now)) {
            (Action::Create(_), Some(until)) => Err(Obstacle::Losses(until)),
            // It was counted when it was first signed.
            _ if intent.is_some_and(|intent| intent.action == action) => Ok(()),
            _ if state.spending.today(kind, now) >= cap.per_provider => Err(Obstacle::Cap(kind)),
            _ if fleet.today(kind, now) >= cap.fleet => Err(Obstacle::FleetCap(kind)),
            _ => Ok(()),
        }
    }
}

/// For each slot that is not live, its action or what holds that back. `payable` judges for the payer.
pub fn options(
    conditions: &[Condition],
    observation: &Observation,
    limits: Limits,
    payable: impl Fn(Action) -> Result<(), Failure>,
) -> Vec<Plan> {
    let allowed = |action| match action {
        // Marking the rows of a set that has ended signs nothing.
        Action::Repair(_, set) if !observation.is_unended(set) => Ok(action),
        _ => payable(action).map_err(Obstacle::Payer).and_then(|()| limits.allow(action)).map(|()| action),
    };
    let option = |(slot, condition): (SlotIndex, &Condition)| {
        Some(condition.need(slot)?.and_then(allowed).map_or_else(|obstacle| Plan::Blocked(slot, obstacle), Plan::Act))
    };
    (0..).map(SlotIndex).zip(conditions).filter_map(option).collect()
}

/// Chooses the lowest slot that can act. Slots that have failed twice in a row come last, and take turns.
pub fn choose(options: Vec<Plan>, records: &[SlotRecord]) -> Plan {
    let stuck_since = |slot: SlotIndex| records.get(slot.0 as usize).filter(|it| it.failures >= 2)?.attempted_at;
    let rank = |plan: &Plan| match plan {
        Plan::Act(action) => (0, stuck_since(action.slot())),
        Plan::Blocked(_, Obstacle::Payer(_)) => (1, None),
        _ => (2, None),
    };
    options.into_iter().min_by_key(rank).unwrap_or(Plan::Settled)
}
