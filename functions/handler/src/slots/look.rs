//! Observing one provider's slots. While they are all live, that takes one request to the node.

use std::collections::{BTreeMap, BTreeSet};

use slotkeeper_domain::{
    failure::{Failure, Step},
    ids::{DataSetId, Epoch, SlotIndex},
    money::account::Account,
    slots::{
        observation::{Candidate, ChainState, Condition, Observation, SetStatus},
        record::SlotState,
        tracked::TrackedSet,
    },
    time::Timestamp,
};
use slotkeeper_filecoin::chain::Query;
use slotkeeper_runtime::{
    inventory::{self, Mode, Opening},
    listings::{self, Listings},
    sets,
};

use super::probe::{self, Findings};
use crate::run::{Flow, Head, Run};

/// One provider's slots, as the chain and the provider describe them.
pub struct ObservedSlots {
    pub head: Head,
    pub observation: Observation,
    /// By slot.
    pub conditions: Vec<Condition>,
    /// When the sets that this run could not probe at all can be.
    pub probes_free_at: Option<Timestamp>,
    /// The sets that the provider says it does not know.
    pub unknown_to_provider: BTreeSet<DataSetId>,
}

impl ObservedSlots {
    /// The payer's standing, for work that needs it.
    pub fn account(&self) -> Result<&Account, Failure> {
        self.head.account.as_ref().map_err(Failure::clone)
    }

    /// A set that one of the conditions names.
    pub fn tracked(&self, set: DataSetId) -> &TrackedSet {
        &self
            .observation
            .candidate(set)
            .expect("conditions name only candidates")
            .tracked
    }
}

/// Reads the slots, asks the provider about their sets, and brings the provider's state up to date.
pub async fn at_slots(run: &mut Run<'_>) -> Flow<ObservedSlots> {
    run.step(Step::Observe);
    let (url, curio) = (run.provider.service_url.clone(), run.curio());
    let known = run
        .state
        .tracked
        .iter()
        .filter(|it| !it.marked)
        .cloned()
        .collect();
    let now = run.now();
    let (read, mut listings) = tokio::join!(read_chain(run), listings::list(&curio, known, now));
    let (head, mut observation) = match read {
        Ok(read) => read,
        Err(failure) => {
            // The provider's word needs no node, and must not be lost to one that is down.
            let answers = probe::take_in(run, listings);
            probe::settle(run, answers).await?;
            record_unknown(run, &failure);
            return Err(failure.at(Step::Observe).into());
        }
    };
    run.check_eligible()?;
    if url != run.provider.service_url {
        listings.clear();
    }

    let (slots, provider) = (run.app.settings.slots(), run.provider.id);
    let occupants: BTreeSet<_> = observation
        .conditions(slots, provider)
        .iter()
        .filter_map(|it| it.set())
        .collect();
    track(run, &observation, &occupants).await?;
    let findings = ask_provider(run, &mut observation, occupants, listings).await?;
    let conditions = observation.conditions(slots, provider);
    record_slots(run, &conditions, &findings.remarks);
    Ok(ObservedSlots {
        head,
        observation,
        conditions,
        probes_free_at: findings.free_at,
        unknown_to_provider: findings.unknown,
    })
}

async fn read_chain(run: &mut Run<'_>) -> Result<(Head, Observation), Failure> {
    let (app, slots) = (run.app, run.app.settings.slots());
    let mut known = run.state.tracked.clone();
    if known.is_empty() {
        let stored = app
            .table
            .wallet_sets(Some(run.provider.address))
            .await?
            .into_iter();
        known.extend(
            stored
                .filter(|set| slots.place_of(run.provider.id, set).is_some())
                .map(TrackedSet::from),
        );
    }
    // Where a search of the wallet is sure to follow, its first read goes with this one.
    let filled_before = known
        .iter()
        .filter(|it| !it.marked && it.set.leaves > 0)
        .count();
    let opening = match filled_before < slots.count as usize {
        true => inventory::opening(app, &run.chain).await?.map(Some),
        false => Query::ready(None),
    };
    let (head, (mut sets, opening)) = run
        .look(sets::chain_states(&run.chain, known).and(opening))
        .await?;

    // Another writer may have made the set that a slot lacks, so no slot is missing until the wallet is searched.
    let holding_a_piece = sets
        .iter()
        .filter(|(_, standing)| matches!(standing, ChainState::Unended { leaves: 1.. }));
    let filled: BTreeSet<_> = holding_a_piece
        .filter_map(|(it, _)| slots.place_of(run.provider.id, &it.set))
        .collect();
    if filled.len() < slots.count as usize {
        sets.extend(search_wallet(run, head.epoch, opening, &sets).await?);
    }
    let mut candidates = sets::statuses(app, &run.chain, head.epoch, sets).await?;
    // When a reorg has given one set's id to another, that id means the one which has it now.
    candidates.sort_by_key(|it| {
        (
            it.tracked.set.id,
            matches!(it.status, SetStatus::Undoing | SetStatus::Undone),
        )
    });
    candidates.dedup_by_key(|it| it.tracked.set.id);
    let observation = Observation {
        epoch: head.epoch,
        candidates,
    };
    Ok((head, observation))
}

/// The sets that may fill the provider's slots, besides those that are `known`.
async fn search_wallet(
    run: &Run<'_>,
    head: Epoch,
    opening: Option<Opening>,
    known: &[(TrackedSet, ChainState)],
) -> Result<Vec<(TrackedSet, ChainState)>, Failure> {
    let Run {
        app,
        chain,
        provider,
        ..
    } = run;
    let mut found = match opening {
        Some(opening) => inventory::survey_from(app, chain, head, opening, Mode::Store).await?,
        None => inventory::survey(app, chain, head, Mode::Store).await?,
    };
    found.extend(app.table.wallet_sets(Some(provider.address)).await?);
    let mut seen: BTreeSet<_> = known
        .iter()
        .map(|(it, _)| (it.set.id, it.set.client_id.0))
        .collect();
    found.retain(|set| {
        app.settings.slots().place_of(provider.id, set).is_some()
            && seen.insert((set.id, set.client_id.0))
    });
    sets::chain_states_at(
        chain,
        head,
        found.into_iter().map(TrackedSet::from).collect(),
    )
    .await
}

/// Follows the slots' sets and those whose end is not final, and lets go of the others once they are retired.
async fn track(
    run: &mut Run<'_>,
    observation: &Observation,
    occupants: &BTreeSet<DataSetId>,
) -> Result<(), Failure> {
    let mut followed = Vec::new();
    for Candidate { tracked, status } in &observation.candidates {
        match status {
            _ if occupants.contains(&tracked.set.id) => followed.push(tracked.clone()),
            SetStatus::Ending | SetStatus::Undoing => followed.push(tracked.clone()),
            SetStatus::Ended => {
                inventory::record_end(
                    run.app,
                    tracked.set.id,
                    tracked.set.provider,
                    tracked.cause(),
                )
                .await?;
            }
            SetStatus::Unended | SetStatus::Undone => {}
        }
    }
    run.state.tracked = followed;
    Ok(())
}

/// Completes `listings` for the slots' unended sets, and puts the evidence that results into `observation`.
async fn ask_provider(
    run: &mut Run<'_>,
    observation: &mut Observation,
    mut sets: BTreeSet<DataSetId>,
    mut listings: Listings,
) -> Result<Findings, Failure> {
    run.step(Step::Probe);
    sets.retain(|&set| observation.is_unended(set));
    listings.retain(|set, _| sets.contains(set));
    let is_unasked =
        |it: &&TrackedSet| sets.contains(&it.set.id) && !listings.contains_key(&it.set.id);
    let unasked = run
        .state
        .tracked
        .iter()
        .filter(is_unasked)
        .cloned()
        .collect();
    listings.extend(listings::list(&run.curio(), unasked, run.now()).await);
    let answers = probe::take_in(run, listings);
    let findings = probe::settle(run, answers).await?;
    for Candidate { tracked, .. } in &mut observation.candidates {
        tracked.evidence = run.state.evidence(tracked.set.id).cloned();
    }
    Ok(findings)
}

fn record_slots(
    run: &mut Run<'_>,
    conditions: &[Condition],
    remarks: &BTreeMap<DataSetId, String>,
) {
    let (now, state) = (run.now(), &mut *run.state);
    state.slots.truncate(conditions.len());
    state.slots_checked_at = Some(now);
    for (slot, &condition) in (0..).map(SlotIndex).zip(conditions) {
        let remark = condition
            .set()
            .and_then(|set| remarks.get(&set).or(state.evidence(set).map(|it| &it.text)));
        let remark = remark.cloned();
        state.slot(slot).observe(slot, condition, remark, now);
    }
}

/// An earlier remark stays, since its date is what an alarm goes by.
fn record_unknown(run: &mut Run<'_>, failure: &Failure) {
    let now = run.now();
    for slot in run.app.settings.slots().indexes() {
        let set = run.state.slot(slot).data_set_id;
        let evidence = set
            .and_then(|set| run.state.evidence(set))
            .map(|it| it.text.clone());
        let record = run.state.slot(slot);
        record.enter(
            if evidence.is_some() {
                SlotState::Terminated
            } else {
                SlotState::Unknown
            },
            set,
            now,
        );
        if evidence.is_some() || record.remark.is_none() {
            record.remark(evidence.or_else(|| Some(failure.to_string())), now);
        }
    }
}
