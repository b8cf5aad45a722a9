//! One slot, as the last run left it.

use alloy_primitives::U256;
use serde::{Deserialize, Serialize};

use super::{action::Action, observation::Condition, tracked::Remark};
use crate::{
    ids::{DataSetId, SlotIndex},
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
    /// Its state.
    pub state: SlotState,
    /// Its set.
    pub data_set_id: Option<DataSetId>,
    /// When it last became live, or stopped being so.
    pub since: Option<Timestamp>,
    /// What else an operator should know.
    pub remark: Option<Remark>,
    /// The action that has been signed for and has not settled. It is counted against the caps once.
    pub intent: Option<Intent>,
    /// How many attempts in a row have come to nothing.
    pub failures: u32,
    /// When the last of those began.
    pub attempted_at: Option<Timestamp>,
}

/// An action that the provider or the chain may still carry out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intent {
    /// The action.
    pub action: Action,
    /// The number that it is signed under. The same action under another number is another action.
    pub number: U256,
    /// When it was first signed for.
    pub since: Timestamp,
    /// False once the provider has refused it.
    pub under_way: bool,
}

impl SlotRecord {
    /// Takes in what a run has observed. An intent, and the remark on its last attempt, last while the need does.
    pub fn observe(
        &mut self,
        slot: SlotIndex,
        condition: Condition,
        remark: Option<String>,
        now: Timestamp,
    ) {
        let need = condition.need(slot).and_then(Result::ok);
        if self
            .intent
            .as_ref()
            .is_some_and(|intent| Some(intent.action) != need)
        {
            self.succeed();
        }
        let under_way = self.intent.as_ref().is_some_and(|intent| intent.under_way);
        self.enter(
            if under_way {
                SlotState::Pending
            } else {
                condition.state()
            },
            condition.set(),
            now,
        );
        if self.failures == 0 {
            self.remark(remark, now);
        }
    }

    /// Moves to `state`. The clock restarts only on becoming live or ceasing to be, so it measures a whole outage.
    pub fn enter(&mut self, state: SlotState, set: Option<DataSetId>, now: Timestamp) {
        let live = state == SlotState::Live;
        if self.since.is_none() || live != (self.state == SlotState::Live) {
            self.since = Some(now);
        }
        if live {
            self.succeed();
        }
        (self.state, self.data_set_id) = (state, set);
    }

    /// Sets the remark, keeping the date of one that says the same.
    pub fn remark(&mut self, text: Option<String>, now: Timestamp) {
        if self.remark.as_ref().map(|remark| &remark.text) != text.as_ref() {
            self.remark = text.map(|text| Remark { text, since: now });
        }
    }

    /// Forgets the attempts at an action that has now settled.
    pub fn succeed(&mut self) {
        (self.intent, self.failures, self.attempted_at) = (None, 0, None);
    }
}
