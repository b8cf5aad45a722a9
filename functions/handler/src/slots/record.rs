//! Writing what a run has found of each slot into the provider's state, for `status` and alarms.
//!
//! A slot's state and remark are only ever shown: whether it needs a set is read from the chain.

use std::collections::BTreeMap;

use slotkeeper_domain::{
    failure::Failure,
    ids::{DataSetId, SlotIndex},
    slots::{observation::Condition, record::SlotState, state::SlotsState},
};

use crate::run::Run;

/// Records the slots' `conditions`, with any of the `remarks` on their sets.
pub fn observed(
    run: &mut Run<'_>,
    conditions: &[Condition],
    remarks: &BTreeMap<DataSetId, String>,
) {
    let now = run.now();
    let state = &mut run.state.slots;
    state.records.truncate(conditions.len());
    state.checked_at = Some(now);
    for (index, &condition) in (0..).zip(conditions) {
        let slot = SlotIndex(index);
        let set = condition.set();
        let remark = set.and_then(|set| remarks.get(&set).cloned());
        let remark = remark.or_else(|| evidence_against(state, set));
        state.record_mut(slot).observe(slot, condition, remark, now);
    }
}

/// Records that the chain could not be read. A slot whose provider calls its set dead is known to
/// be terminated all the same.
pub fn unread(run: &mut Run<'_>, failure: &Failure) {
    let now = run.now();
    let state = &mut run.state.slots;
    for slot in run.app.settings.slots().indexes() {
        let set = state.record_mut(slot).data_set_id;
        let evidence = evidence_against(state, set);
        let record = state.record_mut(slot);
        if evidence.is_some() {
            record.enter(SlotState::Terminated, set, now);
            record.remark(evidence, now);
            continue;
        }
        record.enter(SlotState::Unknown, set, now);
        // An earlier remark stays, since its date is what an alarm goes by.
        if record.remark.is_none() {
            record.remark(Some(failure.to_string()), now);
        }
    }
}

/// The words in which the provider has called `set` dead.
fn evidence_against(state: &SlotsState, set: Option<DataSetId>) -> Option<String> {
    let evidence = state.evidence(set?)?;
    Some(evidence.text.clone())
}
