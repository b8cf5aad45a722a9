//! Finding out which sets their provider has given up, without tripping its throttle.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::future;
use slotkeeper_domain::{
    failure::{Failure, Reason, Step},
    ids::DataSetId,
    slots::{data_set::WalletSet, observation::ChainState, tracked::Remark},
    time::{DAY, Timestamp},
};
use slotkeeper_filecoin::{
    chain::At,
    curio::{Curio, Liveness, SetListing},
};
use slotkeeper_runtime::listings::Listings;
use tracing::warn;

use crate::run::Run;

/// For how long a set whose listing was too long or too slow is probed instead.
const UNLISTED_FOR: Duration = DAY;
/// Curio records a set only once its own watcher has confirmed it. Within this many epochs it may not have yet.
const NEW_FOR_EPOCHS: u64 = 20;
/// For how many blocks, and at least how long, a run waits for that.
const LEARNING_PATIENCE: (u64, Duration) = (3, Duration::from_secs(2));

/// What a provider has said of each set. `None` marks a suspect, which only a probe can settle.
pub type Answers = BTreeMap<DataSetId, Option<Liveness>>;

/// What is left to say about sets that are not known to be dead.
pub struct Findings {
    pub remarks: BTreeMap<DataSetId, String>,
    /// The sets that the provider says it does not know.
    pub unknown: BTreeSet<DataSetId>,
    /// When there were suspects and no probe could be spared: when one can.
    pub free_at: Option<Timestamp>,
}

/// What `listings` say. Those that were too costly are noted, so that the next runs do without them.
pub fn take_in(run: &mut Run<'_>, listings: Listings) -> Answers {
    let until = run.now() + UNLISTED_FOR;
    let answer = |(set, listing)| match listing {
        SetListing::Conclusive(liveness) => (set, Some(liveness)),
        SetListing::Unchallenged | SetListing::Inconclusive => (set, None),
        SetListing::TooCostly => {
            if let Some(tracked) = run.state.tracked(set) {
                tracked.unlisted_until = Some(until);
            }
            (set, None)
        }
    };
    listings.into_iter().map(answer).collect()
}

/// Whether `set` is so new that its provider may not know it yet.
pub async fn is_new(run: &Run<'_>, set: &WalletSet) -> Result<bool, Failure> {
    let long_ago = run.chain.head().minus(NEW_FOR_EPOCHS);
    if set.seen <= long_ago {
        return Ok(false);
    }
    let (_, standing) = run
        .chain
        .read(
            At::Epoch(long_ago),
            run.chain.chain_state(set.id, set.client_id),
        )
        .await?;
    Ok(standing == ChainState::Unborn)
}

/// Gives the provider a few blocks to learn of a new set that it does not know.
pub async fn wait_until_known(run: &Run<'_>, set: &WalletSet) -> Result<(), Failure> {
    let curio = run.curio();
    let until = run.now() + run.epochs(LEARNING_PATIENCE.0).max(LEARNING_PATIENCE.1);
    let is_known = || async {
        Ok(
            (curio.listing(set.id).await != SetListing::Conclusive(Liveness::Unknown))
                .then_some(()),
        )
    };
    run.poll_provider(until, is_known)
        .await?
        .ok_or_else(|| too_new(set))
}

pub fn too_new(set: &WalletSet) -> Failure {
    Failure::new(
        Reason::SetTooNew,
        format!(
            "set {} is so new that its provider has yet to see it",
            set.id
        ),
    )
}

/// The sets that only a probe can tell about.
fn suspects_among(answers: &Answers) -> Vec<DataSetId> {
    answers
        .iter()
        .filter(|(_, answer)| answer.is_none())
        .map(|(&set, _)| set)
        .collect()
}

/// Probes `suspects` until `budget` probes may have offended, and returns the answers.
async fn probe_within(
    curio: &Curio,
    suspects: &[DataSetId],
    budget: usize,
) -> Vec<(DataSetId, Liveness)> {
    let mut answers: Vec<(DataSetId, Liveness)> = Vec::new();
    loop {
        let left = budget
            - answers
                .iter()
                .filter(|(_, answer)| answer.may_have_offended())
                .count();
        let next = suspects[answers.len()..].iter().take(left);
        let round =
            future::join_all(next.map(|&set| async move { (set, curio.probe(set).await) })).await;
        if round.is_empty() {
            return answers;
        }
        answers.extend(round);
    }
}

/// Probes the suspects among `answers`, and stores or withdraws the evidence against each tracked set.
pub async fn settle(run: &mut Run<'_>, mut answers: Answers) -> Result<Findings, Failure> {
    answers.retain(|&set, answer| {
        run.state.evidence(set).is_none() || *answer == Some(Liveness::Alive)
    });
    let mut suspects = suspects_among(&answers);
    // Each run starts elsewhere, so that sets which use the budget up and settle nothing cannot hide a dead one.
    let start = run
        .id
        .0
        .as_u128()
        .checked_rem(suspects.len() as u128)
        .unwrap_or_default();
    suspects.rotate_left(start as usize);
    let (before, now) = (run.state.offenses.clone(), run.now());
    let budget = before.left(now).min(suspects.len());

    if budget > 0 {
        run.step(Step::Probe);
        // The whole budget is written off first, so a run that dies here cannot let the next one overspend.
        run.state.offenses = before.and(budget, now, now + run.http.timeout() * 2);
        run.save().await?;
        let probed = probe_within(&run.curio(), &suspects, budget).await;
        let offenses = probed
            .iter()
            .filter(|(_, answer)| answer.may_have_offended())
            .count();
        run.state.offenses = before.and(offenses, now, run.now());
        answers.extend(probed.into_iter().map(|(set, answer)| (set, Some(answer))));
    }

    let unknown = answers
        .iter()
        .filter(|(_, it)| **it == Some(Liveness::Unknown))
        .map(|(&set, _)| set)
        .collect();
    let mut remarks = BTreeMap::new();
    let since = run.now();
    for (set, answer) in answers {
        let Some(tracked) = run.state.tracked(set) else {
            continue;
        };
        match answer {
            Some(Liveness::Alive) => run.state.withdraw_evidence(set),
            Some(Liveness::Dead(text)) => tracked.evidence = Some(Remark { text, since }),
            Some(Liveness::Unknown) => {
                drop(remarks.insert(set, "on chain, but unknown to the provider".to_owned()))
            }
            Some(Liveness::Silent(why)) => {
                warn!(event = "dataset_sp_liveness_probe_failed", dataSetId = %set, "{why}");
                remarks.insert(set, why);
            }
            None => drop(remarks.insert(set, "it has yet to be probed".to_owned())),
        }
    }
    Ok(Findings {
        remarks,
        unknown,
        free_at: before.next_allowed(now).filter(|_| !suspects.is_empty()),
    })
}
