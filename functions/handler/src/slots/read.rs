//! Reading from the chain which sets may fill a provider's slots, all at one block.
//!
//! The sets that earlier runs tracked are read first. If they leave any slot unfilled, the whole
//! wallet is searched, since another writer may have made the missing set. So a slot is never
//! called missing on the table's word.
//!
//! Nothing here asks the provider or changes a slot or a set. A search only adds what it has read
//! to the inventory, the table's copy of the wallet, so that no set is read twice.

use std::collections::BTreeSet;

use slotkeeper_domain::{
    failure::Failure,
    ids::Epoch,
    slots::{
        data_set::WalletSet,
        observation::{Candidate, ChainState, Observation, SetStatus},
        tracked::TrackedSet,
    },
};
use slotkeeper_filecoin::chain::Query;
use slotkeeper_runtime::{
    inventory::{self, Mode, SurveyStart},
    sets,
};

use crate::run::{PayerAtHead, Run};

/// Reads the slots' sets and the payer's account at the head.
pub async fn from_chain(run: &mut Run<'_>) -> Result<(PayerAtHead, Observation), Failure> {
    let known = known_sets(run).await?;

    // Where a search of the wallet is sure to follow, its first read goes with this one.
    let survey_start = if may_fill_every_slot(run, &known) {
        Query::ready(None)
    } else {
        inventory::survey_start(run.app, &run.chain)
            .await?
            .map(Some)
    };
    let reads = sets::chain_states(&run.chain, known).and(survey_start);
    let (payer, (mut sets, survey_start)) = run.read_head(reads).await?;

    if !fill_every_slot(run, &sets) {
        let others = search_wallet(run, payer.epoch, survey_start, &sets).await?;
        sets.extend(others);
    }
    let candidates = sets::statuses(run.app, &run.chain, payer.epoch, sets).await?;
    let observation = Observation {
        epoch: payer.epoch,
        candidates: one_for_each_id(candidates),
    };
    Ok((payer, observation))
}

/// The sets that the last run tracked or, if there are none, those that the inventory has.
async fn known_sets(run: &Run<'_>) -> Result<Vec<TrackedSet>, Failure> {
    if !run.state.slots.tracked.is_empty() {
        return Ok(run.state.slots.tracked.clone());
    }
    let mut stored = run
        .app
        .table
        .wallet_sets(Some(run.provider.address))
        .await?;
    stored.retain(|set| is_for_a_slot(run, set));
    Ok(stored.into_iter().map(TrackedSet::from).collect())
}

fn is_for_a_slot(run: &Run<'_>, set: &WalletSet) -> bool {
    let slots = run.app.settings.slots();
    slots.place_of(run.provider.id, set).is_some()
}

fn may_fill_every_slot(run: &Run<'_>, known: &[TrackedSet]) -> bool {
    let was_live = |tracked: &&TrackedSet| !tracked.marked && tracked.set.leaves > 0;
    known.iter().filter(was_live).count() >= run.app.settings.slot_count as usize
}

/// Whether each slot has an unended set that holds a piece.
fn fill_every_slot(run: &Run<'_>, sets: &[(TrackedSet, ChainState)]) -> bool {
    let slots = run.app.settings.slots();
    let mut filled = BTreeSet::new();
    for (tracked, state) in sets {
        if let ChainState::Unended { leaves: 1.. } = state {
            filled.extend(slots.place_of(run.provider.id, &tracked.set));
        }
    }
    filled.len() >= slots.count as usize
}

/// The sets that may fill the provider's slots, besides those that are `known`.
async fn search_wallet(
    run: &Run<'_>,
    head: Epoch,
    start: Option<SurveyStart>,
    known: &[(TrackedSet, ChainState)],
) -> Result<Vec<(TrackedSet, ChainState)>, Failure> {
    let mut found = match start {
        Some(start) => {
            inventory::survey_from(run.app, &run.chain, head, start, Mode::Store).await?
        }
        None => inventory::survey(run.app, &run.chain, head, Mode::Store).await?,
    };
    let stored = run
        .app
        .table
        .wallet_sets(Some(run.provider.address))
        .await?;
    found.extend(stored);

    // A reorg can give a set's id to another, so the id alone does not tell two sets apart.
    let identity = |set: &WalletSet| (set.id, set.client_id.0);
    let known = known.iter().map(|(tracked, _)| identity(&tracked.set));
    let mut seen: BTreeSet<_> = known.collect();
    let mut new_sets = Vec::new();
    for set in found {
        if is_for_a_slot(run, &set) && seen.insert(identity(&set)) {
            new_sets.push(TrackedSet::from(set));
        }
    }
    sets::chain_states_at(&run.chain, head, new_sets).await
}

/// When a reorg has given one set's id to another, that id means the one which has it now.
fn one_for_each_id(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    candidates.sort_by_key(|candidate| {
        let is_undone = matches!(candidate.status, SetStatus::Undoing | SetStatus::Undone);
        (candidate.tracked.set.id, is_undone)
    });
    candidates.dedup_by_key(|candidate| candidate.tracked.set.id);
    candidates
}
