//! Finding out which sets their provider has given up, without tripping its throttle.
//!
//! There are two ways to ask. A set's listing costs nothing, but does not always tell. A probe, an
//! add of no pieces, does. But Curio counts a probe of a dead or unknown set as an offense, and
//! blocks a caller at the fifth in a minute. So only the sets that their listing leaves in doubt
//! are probed, within a budget that is saved before the first probe goes out.
//!
//! The provider's word that a set is dead is stored as evidence. Nothing else makes slotkeeper end
//! a slot's set.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::future;
use slotkeeper_domain::{
    failure::{Failure, Step},
    ids::DataSetId,
    slots::tracked::Remark,
    time::{DAY, Timestamp},
};
use slotkeeper_filecoin::curio::{Curio, Liveness, SetListing};
use slotkeeper_runtime::listings::Listings;
use tracing::warn;

use crate::run::Run;

/// For how long a set whose listing was too long or too slow is probed instead.
const UNLISTED_FOR: Duration = DAY;

/// What a provider has said of each set. `None` marks a suspect, which only a probe can settle.
type Answers = BTreeMap<DataSetId, Option<Liveness>>;

/// What is left to say about sets that are not known to be dead.
#[derive(Default)]
pub struct Findings {
    /// For an operator to read.
    pub remarks: BTreeMap<DataSetId, String>,
    /// The sets that the provider says it does not know.
    pub unknown: BTreeSet<DataSetId>,
    /// When there were suspects and no probe could be spared: when one can.
    pub free_at: Option<Timestamp>,
}

/// Probes the sets that `listings` leave in doubt, and stores or withdraws the evidence against
/// each tracked set.
pub async fn settle_listings(run: &mut Run<'_>, listings: Listings) -> Result<Findings, Failure> {
    let mut answers = answers_in(run, listings);
    // A set that has been called dead is not probed again. Only "alive" changes anything for it.
    answers.retain(|&set, answer| {
        run.state.slots.evidence(set).is_none() || *answer == Some(Liveness::Alive)
    });
    let suspects = suspects_among(run, &answers);
    let mut free_at = None;
    if !suspects.is_empty() {
        free_at = run.state.slots.offenses.next_allowed(run.now());
        for (set, answer) in probe_within_budget(run, &suspects).await? {
            answers.insert(set, Some(answer));
        }
    }
    let mut findings = take_in(run, answers);
    findings.free_at = free_at;
    Ok(findings)
}

/// Stores the provider's `words` that a tracked set is dead, unless it has said so before.
pub fn note_dead(run: &mut Run<'_>, set: DataSetId, words: String) {
    let since = run.now();
    if let Some(tracked) = run.state.slots.tracked_mut(set) {
        tracked
            .evidence
            .get_or_insert(Remark { text: words, since });
    }
}

/// What `listings` say. Those that were too costly are noted, so the next runs do without them.
fn answers_in(run: &mut Run<'_>, listings: Listings) -> Answers {
    let unlisted_until = run.now() + UNLISTED_FOR;
    let mut answers = Answers::new();
    for (set, listing) in listings {
        if listing == SetListing::TooCostly
            && let Some(tracked) = run.state.slots.tracked_mut(set)
        {
            tracked.unlisted_until = Some(unlisted_until);
        }
        let answer = match listing {
            SetListing::Conclusive(liveness) => Some(liveness),
            SetListing::Unchallenged | SetListing::Inconclusive | SetListing::TooCostly => None,
        };
        answers.insert(set, answer);
    }
    answers
}

/// The sets that only a probe can tell about.
///
/// Each run starts elsewhere among them, so that sets which use the budget up and settle nothing
/// cannot hide a dead one.
fn suspects_among(run: &Run<'_>, answers: &Answers) -> Vec<DataSetId> {
    let in_doubt = answers.iter().filter(|(_, answer)| answer.is_none());
    let mut suspects: Vec<_> = in_doubt.map(|(&set, _)| set).collect();
    if !suspects.is_empty() {
        let start = run.id.0.as_u128() % suspects.len() as u128;
        suspects.rotate_left(start as usize);
    }
    suspects
}

/// Probes as many of `suspects` as the throttle allows, and accounts for the offenses.
async fn probe_within_budget(
    run: &mut Run<'_>,
    suspects: &[DataSetId],
) -> Result<Vec<(DataSetId, Liveness)>, Failure> {
    let began = run.now();
    let before = run.state.slots.offenses.clone();
    let budget = before.left(began).min(suspects.len());
    if budget == 0 {
        return Ok(Vec::new());
    }

    run.step(Step::Probe);
    // The whole budget counts as spent first, so a run that dies here lets no later one overspend.
    let arrived_by = began + run.http.timeout() * 2;
    run.state.slots.offenses = before.and(budget, began, arrived_by);
    run.save().await?;

    let answers = probe_in_rounds(&run.curio(), suspects, budget).await;
    run.state.slots.offenses = before.and(offenses_among(&answers), began, run.now());
    Ok(answers)
}

/// A probe of a live set is no offense, so each round probes as many as the budget still covers.
async fn probe_in_rounds(
    curio: &Curio,
    suspects: &[DataSetId],
    budget: usize,
) -> Vec<(DataSetId, Liveness)> {
    let mut answers = Vec::new();
    loop {
        let left = budget - offenses_among(&answers);
        let next = suspects[answers.len()..].iter().take(left);
        let probes = next.map(|&set| async move { (set, curio.probe(set).await) });
        let round = future::join_all(probes).await;
        if round.is_empty() {
            return answers;
        }
        answers.extend(round);
    }
}

fn offenses_among(answers: &[(DataSetId, Liveness)]) -> usize {
    let offenses = answers
        .iter()
        .filter(|(_, answer)| answer.may_have_offended());
    offenses.count()
}

/// Stores or withdraws the evidence against each tracked set, and remarks on the others.
fn take_in(run: &mut Run<'_>, answers: Answers) -> Findings {
    let mut findings = Findings::default();
    for (set, answer) in answers {
        if run.state.slots.tracked_mut(set).is_none() {
            continue;
        }
        match answer {
            Some(Liveness::Alive) => run.state.withdraw_evidence(set),
            Some(Liveness::Dead(words)) => note_dead(run, set, words),
            Some(Liveness::Unknown) => {
                let remark = "on chain, but unknown to the provider";
                findings.remarks.insert(set, remark.to_owned());
                findings.unknown.insert(set);
            }
            Some(Liveness::Silent(why)) => {
                warn!(event = "dataset_sp_liveness_probe_failed", dataSetId = %set, "{why}");
                findings.remarks.insert(set, why);
            }
            None => {
                let remark = "it has yet to be probed";
                findings.remarks.insert(set, remark.to_owned());
            }
        }
    }
    findings
}
