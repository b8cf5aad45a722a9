//! Ending a set: through its provider if that works, and otherwise from the payer's own wallet.

use std::time::Duration;

use slotkeeper_domain::{
    failure::{Failure, Reason, Step},
    ids::DataSetId,
    money::{account::Permission, outbox::Outbox},
    slots::{data_set::WalletSet, observation::ChainState},
    time,
};
use slotkeeper_filecoin::{
    chain::{At, Query, Wallet, termination_calldata},
    signing::Authorizer,
};
use tracing::{info, warn};

use crate::{
    run::{Head, Run},
    submit::Unconfirmed,
};

/// For how many blocks, and at least how long, a provider that has accepted a termination is waited for.
const RELAY_PATIENCE: (u64, Duration) = (10, Duration::from_secs(5));
/// For how many blocks, and at least how long, a transaction waits before it is offered at a higher price.
const REPRICE_AFTER: (u64, Duration) = (3, Duration::from_secs(2));

/// Checks that there is a way to end `set`.
pub fn check(run: &Run<'_>, head: &Head, set: DataSetId) -> Result<(), Failure> {
    match relay_authorizer(run, head) {
        Err(failure) if !has_wallet(run) => Err(leave_to_payer(run, set, failure)),
        _ => Ok(()),
    }
}

/// Returns once the chain shows that `set` has ended, and says how it did.
pub async fn end(
    run: &mut Run<'_>,
    head: &Head,
    set: &WalletSet,
) -> Result<&'static str, Unconfirmed> {
    run.step(Step::Relay);
    let why = match relay(run, head, set).await {
        Ok(()) => return Ok("was ended through its provider"),
        Err(why) => why,
    };
    let (keys, chain) = (run.keys.clone(), run.chain.clone());
    match (keys.as_ref().ok().and_then(|keys| keys.wallet(&chain)), why) {
        (Some(wallet), why) => {
            warn!(event = "dataset_relay_failed", dataSetId = %set.id, "Ending it directly: {}", why.failure());
            run.step(Step::Terminate);
            directly(run, &wallet, set)
                .await
                .map_err(Unconfirmed::Pending)?;
            Ok("was ended from the payer's wallet")
        }
        (None, Unconfirmed::Refused(failure)) => {
            Err(Unconfirmed::Refused(leave_to_payer(run, set.id, failure)))
        }
        (None, Unconfirmed::Pending(failure)) => {
            Err(Unconfirmed::Pending(leave_to_payer(run, set.id, failure)))
        }
    }
}

async fn relay(run: &mut Run<'_>, head: &Head, set: &WalletSet) -> Result<(), Unconfirmed> {
    let authorizer = relay_authorizer(run, head).map_err(Unconfirmed::Refused)?;
    let curio = run.curio();
    curio
        .relay_termination(set.id, &authorizer.terminate(set.id))
        .await
        .map_err(Unconfirmed::Refused)?;
    info!(event = "dataset_terminate_submitted", dataSetId = %set.id, "The provider has taken the termination");

    // Half of the time is kept for the direct way, if there is one.
    let left =
        time::between(run.now(), run.deadline).mul_f64(if has_wallet(run) { 0.5 } else { 0.9 });
    let patience = left.min(run.epochs(RELAY_PATIENCE.0).max(RELAY_PATIENCE.1));
    let ended = run
        .poll_chain(run.now() + patience, || has_ended(run, set))
        .await
        .map_err(Unconfirmed::Pending)?;
    if ended.is_none() {
        return Err(Unconfirmed::Pending(
            why_not_relayed(run, &authorizer).await,
        ));
    }
    run.progress.tx_hash = curio.termination_hash(set.id).await;
    Ok(())
}

/// The provider drops a termination that would revert, as it does once the payer is in debt or the key is revoked.
async fn why_not_relayed(run: &mut Run<'_>, signed_with: &Authorizer) -> Failure {
    let stalled = Failure::new(
        Reason::NotConfirmed,
        "the provider took the termination and has not carried it out",
    );
    let head = run.look(Query::ready(())).await;
    match head.and_then(|(head, ())| relay_authorizer(run, &head)) {
        Ok(key) if key.address() == signed_with.address() => stalled,
        Ok(_) => stalled.explained_by(Failure::new(
            Reason::PayerKey,
            "the key that signed has lost its permission",
        )),
        Err(cause) => stalled.explained_by(cause),
    }
}

/// Every transaction is in the shared outbox before it is broadcast, so a run that dies here leaves nothing stuck.
async fn directly(run: &mut Run<'_>, wallet: &Wallet<'_>, set: &WalletSet) -> Result<(), Failure> {
    // The call names the set by its id alone, which a reorg could give to another while the set is young.
    let settled_at = set.seen.0 + run.app.settings.confirmation_epochs;
    if run.chain.head().0 < settled_at {
        let young = Failure::new(
            Reason::SetTooNew,
            format!("set {} awaits its confirmations", set.id),
        );
        run.wait_for_chain(young, || async {
            Ok((standing(run, set).await?.0 >= settled_at).then_some(()))
        })
        .await?;
    }

    let patience = run.epochs(REPRICE_AFTER.0).max(REPRICE_AFTER.1);
    let mut hashes = Vec::new();
    while has_ended(run, set).await?.is_none() {
        let market = wallet.market().await?;
        let (gas, now) = (
            wallet.gas_to_terminate(set.id, market.fees).await?,
            run.now(),
        );
        let push = |outbox: &mut Outbox| {
            outbox.push(set.id, gas, market, patience, now);
            Ok(())
        };
        let outbox = run.app.table.modify(push).await?;
        let (queue, mut refusal) = (outbox.up_to(set.id), None);
        // What the node holds needs no second broadcast, unless it has been re-priced.
        for sent in queue
            .iter()
            .filter(|sent| sent.nonce >= market.next || sent.raises > 0)
        {
            refusal = wallet
                .broadcast(sent)
                .await
                .err()
                .filter(|_| sent.nonce >= market.next)
                .or(refusal);
        }
        hashes.extend(queue.last().map(|ours| wallet.hash(ours)));
        run.progress.tx_hash = hashes.last().copied();
        let ended = run
            .poll_chain(run.now() + patience, || has_ended(run, set))
            .await;
        if matches!(ended, Ok(Some(()))) {
            break;
        }
        if run.is_out_of_time() {
            let unmined = || {
                Failure::new(
                    Reason::NotMined,
                    "the payer's termination has not been mined",
                )
            };
            return Err(refusal
                .map(Failure::from)
                .or(ended.err())
                .unwrap_or_else(unmined)
                .at_deadline());
        }
    }

    hashes.dedup();
    for &hash in hashes.iter().rev() {
        if wallet.succeeded(hash).await {
            run.progress.tx_hash = Some(hash);
            break;
        }
    }
    Ok(())
}

async fn has_ended(run: &Run<'_>, set: &WalletSet) -> Result<Option<()>, Failure> {
    Ok((standing(run, set).await?.1 == ChainState::Over).then_some(()))
}

async fn standing(run: &Run<'_>, set: &WalletSet) -> Result<(u64, ChainState), Failure> {
    match run
        .chain
        .read(At::Head, run.chain.chain_state(set.id, set.client_id))
        .await?
    {
        (_, ChainState::Unborn) => Err(Failure::new(
            Reason::Reorg,
            format!("a reorg has undone set {}", set.id),
        )),
        (epoch, standing) => Ok((epoch.0, standing)),
    }
}

fn relay_authorizer(run: &Run<'_>, head: &Head) -> Result<Authorizer, Failure> {
    if head.in_debt.clone()? {
        return Err(Failure::new(
            Reason::PayerFunds,
            "the payer is in debt, so no provider can relay a termination",
        ));
    }
    run.authorizer(&[Permission::TerminateService])
}

fn has_wallet(run: &Run<'_>) -> bool {
    run.keys
        .as_ref()
        .is_ok_and(|keys| keys.identity().has_wallet_key)
}

/// Adds to `failure` what the payer can send by hand.
fn leave_to_payer(run: &Run<'_>, set: DataSetId, failure: Failure) -> Failure {
    let (fwss, calldata) = (run.app.settings.network.fwss, termination_calldata(set));
    let message =
        format!("{failure}. The payer can end set {set} by calling {fwss} with {calldata}");
    failure.reworded(message)
}
