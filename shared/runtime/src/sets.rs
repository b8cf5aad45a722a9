//! Turning sets that were once seen into what the planner decides on.

use slotkeeper_domain::{
    failure::Failure,
    ids::Epoch,
    slots::{
        observation::{Candidate, ChainState, SetStatus},
        tracked::TrackedSet,
    },
};
use slotkeeper_filecoin::chain::{At, Chain, Query};

use crate::App;

/// Each of `sets` with its standing.
pub fn chain_states(chain: &Chain, sets: Vec<TrackedSet>) -> Query<Vec<(TrackedSet, ChainState)>> {
    Query::all(each_chain_state(chain, sets))
}

/// Each of `sets` with its standing at `block`.
pub async fn chain_states_at(
    chain: &Chain,
    block: Epoch,
    sets: Vec<TrackedSet>,
) -> Result<Vec<(TrackedSet, ChainState)>, Failure> {
    chain.read_each(block, each_chain_state(chain, sets)).await
}

fn each_chain_state(chain: &Chain, sets: Vec<TrackedSet>) -> Vec<Query<(TrackedSet, ChainState)>> {
    sets.into_iter()
        .map(|it| {
            chain
                .chain_state(it.set.id, it.set.client_id)
                .map(|standing| (it, standing))
        })
        .collect()
}

/// The fates of sets whose standings at `head` are known. Only those that are not unended cost a request.
pub async fn statuses(
    app: &App,
    chain: &Chain,
    head: Epoch,
    sets: Vec<(TrackedSet, ChainState)>,
) -> Result<Vec<Candidate>, Failure> {
    let (mut candidates, mut gone, mut at_head) = (Vec::new(), Vec::new(), Vec::new());
    for (mut tracked, standing) in sets {
        if let ChainState::Unended { leaves } = standing {
            tracked.set.leaves = leaves;
            candidates.push(Candidate {
                tracked,
                status: SetStatus::Unended,
            });
        } else {
            gone.push(tracked);
            at_head.push(standing);
        }
    }
    if !gone.is_empty() {
        let confirmed = At::Epoch(head.minus(app.settings.confirmation_epochs));
        let (confirmed, gone) = chain.read(confirmed, chain_states(chain, gone)).await?;
        candidates.extend(
            gone.into_iter()
                .zip(at_head)
                .map(|((tracked, then), now)| Candidate {
                    status: SetStatus::of(tracked.set.seen, now, (confirmed, then)),
                    tracked,
                }),
        );
    }
    Ok(candidates)
}
