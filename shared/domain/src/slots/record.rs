//! One slot, as the last run left it: what `status` shows, and how its last attempts went.
//!
//! A slot is one of the N places at a provider that should each hold one live data set. Its record
//! never decides whether a set is created. Only a fresh read of the chain does.

use serde::{Deserialize, Serialize};

use super::{action::Action, observation::Condition, tracked::Remark};
use crate::{
    ids::{DataSetId, SlotIndex},
    money::intent::Intent,
    time::Timestamp,
};

/// What a slot's last run found.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    strum::Display,
    strum::VariantArray,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SlotState {
    /// On chain, not ended, holding a piece, and not called dead by its provider.
    Live,
    /// An action was sent and the chain has not settled it.
    Pending,
    /// Its set holds no piece, so it is never proved.
    Empty,
    /// A complete, fresh read found no unended set.
    Missing,
    /// The chain or the provider says that its set is dead.
    Terminated,
    /// It has not been read, or the read failed.
    #[default]
    Unknown,
}

impl SlotState {
    /// The state that operators see for a slot in `condition`, while no action is under way.
    fn of(condition: Condition) -> Self {
        match condition {
            Condition::Live(_) => Self::Live,
            Condition::Empty(_) => Self::Empty,
            Condition::Dead(_) | Condition::Ending(_) => Self::Terminated,
            Condition::Vacating(_) | Condition::Missing => Self::Missing,
        }
    }

    /// A sign that tells the states apart without colour.
    pub fn sign(self) -> char {
        match self {
            Self::Live => '✓',
            Self::Pending => '…',
            Self::Empty => '○',
            Self::Missing => '+',
            Self::Terminated => '✗',
            Self::Unknown => '?',
        }
    }
}

/// One slot as the last run left it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SlotRecord {
    /// What the last run found.
    pub state: SlotState,
    /// The set that fills it, if one does.
    pub data_set_id: Option<DataSetId>,
    /// When it last became live, or stopped being so.
    pub since: Option<Timestamp>,
    /// What else an operator should know.
    pub remark: Option<Remark>,
    /// The action that has been signed for and has not settled.
    pub intent: Option<Intent<Action>>,
    /// How many attempts in a row have come to nothing.
    pub failures: u32,
    /// When the last of those began.
    pub attempted_at: Option<Timestamp>,
}

impl SlotRecord {
    /// Takes in what a run has observed.
    ///
    /// An intent, and the remark on its last attempt, stay for as long as the slot still needs
    /// that action.
    pub fn observe(
        &mut self,
        slot: SlotIndex,
        condition: Condition,
        remark: Option<String>,
        now: Timestamp,
    ) {
        let needed = condition.need(slot).and_then(Result::ok);
        if let Some(intent) = &self.intent
            && Some(intent.action) != needed
        {
            self.forget_attempts();
        }
        let state = match &self.intent {
            Some(intent) if intent.under_way => SlotState::Pending,
            _ => SlotState::of(condition),
        };
        self.enter(state, condition.set(), now);
        if self.failures == 0 {
            self.remark(remark, now);
        }
    }

    /// Moves to `state`. `since` changes only when the slot becomes live or stops being so, which
    /// makes it measure a whole outage.
    pub fn enter(&mut self, state: SlotState, set: Option<DataSetId>, now: Timestamp) {
        let was_live = self.state == SlotState::Live;
        let is_live = state == SlotState::Live;
        if self.since.is_none() || is_live != was_live {
            self.since = Some(now);
        }
        if is_live {
            self.forget_attempts();
        }
        self.state = state;
        self.data_set_id = set;
    }

    /// Sets the remark, keeping the date of one that says the same.
    pub fn remark(&mut self, text: Option<String>, now: Timestamp) {
        let old_text = self.remark.as_ref().map(|remark| &remark.text);
        if old_text != text.as_ref() {
            self.remark = text.map(|text| Remark { text, since: now });
        }
    }

    /// Forgets the attempts at an action that has settled or is no longer needed.
    pub fn forget_attempts(&mut self) {
        self.intent = None;
        self.failures = 0;
        self.attempted_at = None;
    }
}

#[cfg(test)]
mod tests {
    use alloy_primitives::U256;

    use super::*;
    use crate::time::HOUR;

    const SLOT: SlotIndex = SlotIndex(0);
    const SET: DataSetId = DataSetId(7);
    const START: Timestamp = Timestamp::UNIX_EPOCH;

    #[test]
    fn an_outage_is_dated_from_its_start_through_every_state_that_is_not_live() {
        let mut record = SlotRecord::default();
        record.observe(SLOT, Condition::Live(SET), None, START);
        record.observe(SLOT, Condition::Dead(SET), None, START + HOUR);
        record.observe(SLOT, Condition::Missing, None, START + HOUR * 2);
        assert_eq!(record.since, Some(START + HOUR));

        record.observe(SLOT, Condition::Live(SET), None, START + HOUR * 3);
        assert_eq!(record.since, Some(START + HOUR * 3));
    }

    #[test]
    fn a_slot_is_pending_only_while_it_needs_the_action_that_was_signed() {
        let intent = Intent {
            action: Action::Create(SLOT),
            number: U256::ONE,
            since: START,
            under_way: true,
        };
        let mut record = SlotRecord {
            intent: Some(intent),
            ..SlotRecord::default()
        };
        record.observe(SLOT, Condition::Missing, None, START);
        assert_eq!(record.state, SlotState::Pending);

        record.observe(SLOT, Condition::Empty(SET), None, START);
        assert_eq!(record.state, SlotState::Empty);
        assert_eq!(record.intent, None);
    }
}
