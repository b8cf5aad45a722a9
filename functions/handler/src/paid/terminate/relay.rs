//! Ending a set through its provider, who sends the transaction on the payer's authorisation.
//!
//! Curio accepts the request before it checks the signature, and silently drops one that would
//! revert. So only the chain shows whether it worked.

use std::time::Duration;

use slotkeeper_domain::{
    failure::{Failure, Reason},
    ids::DataSetId,
    money::account::Permission,
    slots::data_set::WalletSet,
};
use slotkeeper_filecoin::signing::Authorizer;
use tracing::info;

use super::on_chain::has_ended;
use crate::{
    paid::confirm::Unconfirmed,
    run::{Patience, PayerAtHead, Run},
};

/// How long a provider that has accepted a termination is waited for.
const RELAY_TIME: Patience = Patience {
    epochs: 10,
    at_least: Duration::from_secs(5),
};

/// A key that may authorise a termination which the contract will accept from a provider.
pub fn authorizer(run: &Run<'_>, payer: &PayerAtHead) -> Result<Authorizer, Failure> {
    if payer.in_debt.clone()? {
        let message = "the payer is in debt, so no provider can relay a termination";
        return Err(Failure::new(Reason::PayerFunds, message));
    }
    run.authorizer(&[Permission::TerminateService])
}

/// Asks the provider to end `set`, and waits until the chain shows that it has.
///
/// `longest_wait` says, once the provider has accepted, how much of the run's time it may have.
pub async fn end(
    run: &mut Run<'_>,
    payer: &PayerAtHead,
    set: &WalletSet,
    longest_wait: impl Fn(&Run<'_>) -> Duration,
) -> Result<(), Unconfirmed> {
    let authorizer = authorizer(run, payer).map_err(Unconfirmed::Refused)?;
    submit(run, &authorizer, set.id)
        .await
        .map_err(Unconfirmed::Refused)?;

    let until = run.now() + longest_wait(run).min(run.length_of(RELAY_TIME));
    let ended = run.poll_chain(until, || has_ended(run, set)).await;
    if ended.map_err(Unconfirmed::Pending)?.is_none() {
        let failure = why_not_relayed(run, &authorizer).await;
        return Err(Unconfirmed::Pending(failure));
    }
    run.progress.tx_hash = run.curio().termination_hash(set.id).await;
    Ok(())
}

async fn submit(run: &Run<'_>, authorizer: &Authorizer, set: DataSetId) -> Result<(), Failure> {
    let signed = authorizer.terminate(set).await?;
    run.curio().relay_termination(set, &signed).await?;
    info!(
        event = "dataset_terminate_submitted",
        dataSetId = %set,
        "The provider has taken the termination"
    );
    Ok(())
}

/// A termination reverts once the payer is in debt or the key is revoked, which is not the
/// provider's fault.
async fn why_not_relayed(run: &mut Run<'_>, signed_with: &Authorizer) -> Failure {
    let stalled = Failure::new(
        Reason::NotConfirmed,
        "the provider took the termination and has not carried it out",
    );
    let payer = run.read_payer().await;
    match payer.and_then(|payer| authorizer(run, &payer)) {
        Ok(key) if key.address() == signed_with.address() => stalled,
        Ok(_) => {
            let message = "the key that signed has lost its permission";
            stalled.explained_by(Failure::new(Reason::PayerKey, message))
        }
        Err(cause) => stalled.explained_by(cause),
    }
}
