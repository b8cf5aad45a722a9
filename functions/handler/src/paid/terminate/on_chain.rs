//! Reading whether a set that is being ended has ended.
//!
//! A reorg can undo the set's creation and give its id to another. Every read here checks for
//! that, so that no other set is taken for this one.

use slotkeeper_domain::{
    failure::{Failure, Reason},
    ids::Epoch,
    slots::{data_set::WalletSet, observation::ChainState},
};
use slotkeeper_filecoin::chain::At;

use crate::run::Run;

/// Gives a value once `set` has ended at the head, as a poll expects.
pub async fn has_ended(run: &Run<'_>, set: &WalletSet) -> Result<Option<()>, Failure> {
    let (_, state) = state_at_head(run, set).await?;
    Ok((state == ChainState::Over).then_some(()))
}

/// The head, and what it says of `set`.
pub async fn state_at_head(run: &Run<'_>, set: &WalletSet) -> Result<(Epoch, ChainState), Failure> {
    let query = run.chain.chain_state(set.id, set.client_id);
    let (head, state) = run.chain.read(At::Head, query).await?;
    if state == ChainState::Unborn {
        let message = format!("a reorg has undone set {}", set.id);
        return Err(Failure::new(Reason::Reorg, message));
    }
    Ok((head, state))
}
