//! Allowing for a provider that has yet to see a set which is on chain.
//!
//! Curio records a set only once its own watcher has confirmed it. Until then it answers as it does
//! for a set that it has lost, and that must not count against it.

use slotkeeper_domain::{
    failure::{Failure, Reason},
    slots::{data_set::WalletSet, observation::ChainState},
};
use slotkeeper_filecoin::{
    chain::At,
    curio::{Liveness, SetListing},
};

use crate::run::{Patience, Run};

/// Within this many epochs of a set's creation, its provider may not know it yet.
const NEW_FOR_EPOCHS: u64 = 20;
/// How long a run waits for the provider to learn of it.
const LEARNING_TIME: Patience = Patience::epochs(3);

/// Whether `set` is so new that its provider may not know it yet.
pub async fn is_new(run: &Run<'_>, set: &WalletSet) -> Result<bool, Failure> {
    let long_ago = run.chain.head().minus(NEW_FOR_EPOCHS);
    if set.seen <= long_ago {
        return Ok(false);
    }
    let query = run.chain.chain_state(set.id, set.client_id);
    let (_, state_then) = run.chain.read(At::Epoch(long_ago), query).await?;
    Ok(state_then == ChainState::Unborn)
}

/// Gives the provider a few blocks to learn of a new set that it does not know.
pub async fn wait_until_known(run: &Run<'_>, set: &WalletSet) -> Result<(), Failure> {
    let curio = run.curio();
    let until = run.now() + run.length_of(LEARNING_TIME);
    let is_known = || async {
        match curio.listing(set.id).await {
            SetListing::Conclusive(Liveness::Unknown) => Ok(None),
            _ => Ok(Some(())),
        }
    };
    let known = run.poll_provider(until, is_known).await?;
    known.ok_or_else(|| too_new(set))
}

/// The failure of work on a set that its provider has yet to see. It defers the run.
pub fn too_new(set: &WalletSet) -> Failure {
    let id = set.id;
    let message = format!("set {id} is so new that its provider has yet to see it");
    Failure::new(Reason::SetTooNew, message)
}
