//! What is remembered about one provider between runs. Only the holder of its lease writes it.
//!
//! None of it is needed to keep one set per slot. Without it a run is slower, and the limits start afresh.

use std::collections::BTreeMap;

use alloy_primitives::U256;
use serde::{Deserialize, Serialize};

use crate::{
    account::Session,
    approval::Results,
    ids::{DataSetId, Epoch, RunId, SlotIndex},
    job::JobType,
    limits::{Losses, Offenses, Spending},
    plan::{Action, Condition, Obstacle},
    run::RunRecord,
    slot::{SlotState, WalletSet},
    time::Timestamp,
};

/// Everything that one provider's runs hand on to the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ProviderState {
    /// The newest block that a run has seen, which later reads must not fall behind.
    pub observed: Option<Sighting>,
    /// The slots, by index.
    pub slots: Vec<SlotRecord>,
    /// When a run last read them to the end.
    pub slots_checked_at: Option<Timestamp>,
    /// The slots' sets. One that ends stays until its end is confirmed and its Deal rows are marked, so this list is
    /// also the record of the clean-up that is owed.
    pub tracked: Vec<Tracked>,
    /// The last action that was begun.
    pub last_action: Option<Begun>,
    /// The last run of each job type that got past the guards.
    pub last_runs: BTreeMap<JobType, RunRecord>,
    /// The session key's permissions at the last run, if there is such a key.
    pub session: Option<Session>,
    /// What counts against the daily caps.
    pub spending: Spending,
    /// What counts against the provider's throttle.
    pub offenses: Offenses,
    /// What counts towards backing off.
    pub losses: Losses,
    /// When a cap last held an action back.
    pub capped_at: Option<Timestamp>,
    /// The latest storage checks.
    pub storage: Results,
    /// The latest retrieval checks.
    pub retrieval: Results,
}

/// A block, and when it was the head.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sighting {
    /// Its number.
    pub epoch: Epoch,
    /// When it was read.
    pub at: Timestamp,
    /// When it was mined.
    pub mined: Option<Timestamp>,
}

/// A set that fills or filled a slot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tracked {
    /// The set.
    pub set: WalletSet,
    /// The provider's word that it is dead. Nothing else makes slotkeeper end a slot's set.
    pub evidence: Option<Remark>,
    /// Whether it has ended and its Deal rows are marked.
    pub marked: bool,
    /// Whether that word has spared the provider a failed deal.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_excused_a_deal: bool,
    /// Until when it is probed instead of listed, since its listing was too long or too slow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unlisted_until: Option<Timestamp>,
}

impl Tracked {
    /// How slotkeeper came to end it, if it did.
    pub fn cause(&self) -> Option<&str> {
        self.evidence.as_ref().map(|evidence| &*evidence.text)
    }
}

impl From<WalletSet> for Tracked {
    fn from(set: WalletSet) -> Self {
        Self { set, evidence: None, marked: false, has_excused_a_deal: false, unlisted_until: None }
    }
}

/// Something that was noticed, and when it was first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    /// What.
    pub text: String,
    /// Since when.
    pub since: Timestamp,
}

/// An action, and the run that began it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Begun {
    /// The run.
    pub run: RunId,
    /// The action.
    pub action: Action,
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
    pub fn observe(&mut self, slot: SlotIndex, condition: Condition, remark: Option<String>, now: Timestamp) {
        let need = condition.need(slot).and_then(Result::ok);
        if self.intent.as_ref().is_some_and(|intent| Some(intent.action) != need) {
            self.succeed();
        }
        let under_way = self.intent.as_ref().is_some_and(|intent| intent.under_way);
        self.enter(if under_way { SlotState::Pending } else { condition.state() }, condition.set(), now);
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

impl ProviderState {
    /// A slot's record.
    pub fn slot(&mut self, index: SlotIndex) -> &mut SlotRecord {
        let index = index.0 as usize;
        if self.slots.len() <= index {
            self.slots.resize_with(index + 1, SlotRecord::default);
        }
        &mut self.slots[index]
    }

    /// A tracked set.
    pub fn tracked(&mut self, id: DataSetId) -> Option<&mut Tracked> {
        self.tracked.iter_mut().find(|tracked| tracked.set.id == id)
    }

    /// The provider's word that a tracked set is dead.
    pub fn evidence(&self, id: DataSetId) -> Option<&Remark> {
        self.tracked.iter().find(|tracked| tracked.set.id == id)?.evidence.as_ref()
    }

    /// Drops the evidence against a set that its provider now calls alive. A deal that it had excused has then failed.
    ///
    /// A set whose rows are marked stays condemned, should a reorg bring it back.
    pub fn withdraw_evidence(&mut self, id: DataSetId) {
        let Some(tracked) = self.tracked(id).filter(|tracked| !tracked.marked) else { return };
        tracked.evidence = None;
        if std::mem::take(&mut tracked.has_excused_a_deal) {
            self.storage.record(false);
        }
    }

    /// Counts an attempt at `action` as failed until it succeeds, so that one which kills its run counts too.
    pub fn begin(&mut self, run: RunId, action: Action, now: Timestamp) {
        let slot = self.slot(action.slot());
        (slot.failures, slot.attempted_at) = (slot.failures + 1, Some(now));
        self.last_action = Some(Begun { run, action });
    }

    /// Notes why a slot cannot act, for `status` and the alarms.
    pub fn note_obstacle(&mut self, slot: SlotIndex, obstacle: &Obstacle, now: Timestamp) {
        if matches!(obstacle, Obstacle::Cap(_) | Obstacle::FleetCap(_)) {
            self.capped_at = Some(now);
        }
        self.slot(slot).remark(Some(obstacle.to_string()), now);
    }

    /// Notes the loss of a slot's set, as of when the slot stopped being live. One outage can take days to repair.
    pub fn note_loss(&mut self, set: DataSetId, slot: SlotIndex, now: Timestamp) {
        let lost_at = self.slot(slot).since.unwrap_or(now);
        self.losses.note(set, slot, lost_at);
    }
}
