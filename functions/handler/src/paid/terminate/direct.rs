//! Ending a set with a transaction from the payer's own wallet.
//!
//! Runs at different providers share the wallet's nonces. So every transaction is put in the
//! outbox, a row that they share, before it is broadcast, and each run also broadcasts those ahead
//! of its own. A run that dies here therefore leaves nothing stuck.

use alloy_primitives::TxHash;
use slotkeeper_domain::{
    failure::{Failure, Reason},
    ids::DataSetId,
    money::outbox::Outbox,
    slots::data_set::WalletSet,
};
use slotkeeper_filecoin::chain::Wallet;

use super::on_chain::{has_ended, state_at_head};
use crate::run::{Patience, Run};

/// How long a transaction waits before it is offered at a higher price.
const REPRICE_AFTER: Patience = Patience::epochs(3);

/// What has come of one round of broadcasts.
#[derive(Default)]
struct Broadcast {
    /// The last transaction in the queue for the set, which is the set's own if it has one.
    hash: Option<TxHash>,
    /// Why the node refused a transaction that it did not hold already.
    refusal: Option<Failure>,
}

/// Returns once the chain shows that `set` has ended.
pub async fn end(run: &mut Run<'_>, wallet: &Wallet<'_>, set: &WalletSet) -> Result<(), Failure> {
    wait_for_confirmations(run, set).await?;

    let mut hashes = Vec::new();
    while has_ended(run, set).await?.is_none() {
        let broadcast = broadcast(run, wallet, set.id).await?;
        hashes.extend(broadcast.hash);
        run.progress.tx_hash = hashes.last().copied();

        let reprice_at = run.now() + run.length_of(REPRICE_AFTER);
        let ended = run.poll_chain(reprice_at, || has_ended(run, set)).await;
        if let Ok(Some(())) = ended {
            break;
        }
        if run.is_out_of_time() {
            let unmined = "the payer's termination has not been mined";
            let cause = broadcast.refusal.or(ended.err());
            let failure = cause.unwrap_or_else(|| Failure::new(Reason::NotMined, unmined));
            return Err(failure.at_deadline());
        }
    }

    // Any of the prices that were offered may be the one that was mined.
    hashes.dedup();
    for &hash in hashes.iter().rev() {
        if wallet.succeeded(hash).await {
            run.progress.tx_hash = Some(hash);
            break;
        }
    }
    Ok(())
}

/// The call names the set by its id alone, which a reorg could give to another while it is young.
async fn wait_for_confirmations(run: &Run<'_>, set: &WalletSet) -> Result<(), Failure> {
    let confirmed_at = set.seen.0 + run.app.settings.confirmation_epochs;
    if run.chain.head().0 >= confirmed_at {
        return Ok(());
    }
    let message = format!("set {} awaits its confirmations", set.id);
    let too_young = Failure::new(Reason::SetTooNew, message);
    let is_confirmed = || async {
        let (head, _) = state_at_head(run, set).await?;
        Ok((head.0 >= confirmed_at).then_some(()))
    };
    run.wait_for_chain(too_young, is_confirmed).await
}

/// Puts the termination in the outbox, or raises its price, and broadcasts the queue up to it.
async fn broadcast(
    run: &Run<'_>,
    wallet: &Wallet<'_>,
    set: DataSetId,
) -> Result<Broadcast, Failure> {
    let market = wallet.market().await?;
    let gas = wallet.gas_to_terminate(set, market.fees).await?;
    let now = run.now();
    let reprice_after = run.length_of(REPRICE_AFTER);
    let push = |outbox: &mut Outbox| {
        outbox.push(set, gas, market, reprice_after, now);
        Ok(())
    };
    let outbox = run.app.table.modify(push).await?;

    let mut broadcast = Broadcast::default();
    for termination in outbox.up_to(set) {
        let signed = wallet.sign(termination).await?;
        broadcast.hash = Some(signed.hash);
        // What the node holds needs no second broadcast, unless it has been re-priced.
        let node_holds_it = termination.nonce < market.next;
        if node_holds_it && termination.raises == 0 {
            continue;
        }
        if let Err(refusal) = wallet.broadcast(&signed).await
            && !node_holds_it
        {
            broadcast.refusal = Some(refusal.into());
        }
    }
    Ok(broadcast)
}
