//! Reading what has become of sets that were once seen in the wallet.
//!
//! A set that is unended at the head needs no more. For any other, a confirmed block is read too,
//! which tells whether a reorg could still bring it back.

use slotkeeper_domain::{
    failure::Failure,
    ids::Epoch,
    slots::{
        observation::{Candidate, ChainState, SetStatus},
        tracked::TrackedSet,
    },
};
use slotkeeper_filecoin::chain::{At, Chain, Query};

use crate::app::App;

/// Each of `sets` with its state.
pub fn chain_states(chain: &Chain, sets: Vec<TrackedSet>) -> Query<Vec<(TrackedSet, ChainState)>> {
    Query::all(each_chain_state(chain, sets))
}

/// Each of `sets` with its state at `block`.
pub async fn chain_states_at(
    chain: &Chain,
    block: Epoch,
    sets: Vec<TrackedSet>,
) -> Result<Vec<(TrackedSet, ChainState)>, Failure> {
    chain.read_each(block, each_chain_state(chain, sets)).await
}

fn each_chain_state(chain: &Chain, sets: Vec<TrackedSet>) -> Vec<Query<(TrackedSet, ChainState)>> {
    let with_state = |tracked: TrackedSet| {
        let state = chain.chain_state(tracked.set.id, tracked.set.client_id);
        state.map(|state| (tracked, state))
    };
    sets.into_iter().map(with_state).collect()
}

/// The statuses of sets whose states at `head` are known. It costs a request only if one of them is
/// not unended.
pub async fn statuses(
    app: &App,
    chain: &Chain,
    head: Epoch,
    sets: Vec<(TrackedSet, ChainState)>,
) -> Result<Vec<Candidate>, Failure> {
    let mut candidates = Vec::new();
    let mut gone = Vec::new();
    let mut states_at_head = Vec::new();
    for (mut tracked, state) in sets {
        if let ChainState::Unended { leaves } = state {
            tracked.set.leaves = leaves;
            let status = SetStatus::Unended;
            candidates.push(Candidate { tracked, status });
        } else {
            gone.push(tracked);
            states_at_head.push(state);
        }
    }
    if gone.is_empty() {
        return Ok(candidates);
    }

    let confirmed = At::Epoch(head.minus(app.settings.confirmation_epochs));
    let (confirmed, gone) = chain.read(confirmed, chain_states(chain, gone)).await?;
    for ((tracked, at_confirmed), at_head) in gone.into_iter().zip(states_at_head) {
        let status = SetStatus::of(tracked.set.seen, at_head, (confirmed, at_confirmed));
        candidates.push(Candidate { tracked, status });
    }
    Ok(candidates)
}
