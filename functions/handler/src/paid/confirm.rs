//! Learning from the chain whether a provider has carried out an authorisation.
//!
//! Only the chain says that it has. The provider's word can only end the wait early, and even then
//! the chain is read once more, and the payer's part is ruled out before the provider is blamed.

use alloy_primitives::Address;
use slotkeeper_domain::{
    failure::{Failure, Reason, Step},
    ids::Epoch,
    money::account::Account,
};
use slotkeeper_filecoin::{
    chain::{At, Query},
    curio::{SentTransaction, Submission},
    revert::RevertKind,
};

use super::{requirements::Requirements, submit::Handover};
use crate::run::{Patience, Run};

/// How long a transaction is looked for that may never have been sent.
const DOUBT: Patience = Patience::epochs(5);

/// Why the chain does not show what a provider was asked to do.
pub enum Unconfirmed {
    /// Nothing is on its way.
    Refused(Failure),
    /// It may yet land.
    Pending(Failure),
}

impl Unconfirmed {
    pub fn failure(self) -> Failure {
        match self {
            Self::Refused(failure) | Self::Pending(failure) => failure,
        }
    }
}

/// The effect of a transaction, and the block at which it was first seen.
pub struct Landed<T> {
    pub seen: Epoch,
    pub effect: T,
}

/// How the wait for a transaction that the provider has sent ended.
enum Awaited<T> {
    Landed(Landed<T>),
    /// The provider says that it will not land, for this reason.
    GivenUp(Failure),
}

/// Waits until the query that `effect` makes finds the transaction's effect at the head.
///
/// `signer` is the key that authorised it, for an action with these `requirements`.
pub async fn wait<T: 'static>(
    run: &mut Run<'_>,
    requirements: Requirements,
    signer: Address,
    handover: Handover,
    effect: impl Fn() -> Query<Option<T>>,
) -> Result<Landed<T>, Unconfirmed> {
    let failure = match handover.last {
        Submission::Sent(sent) => {
            run.step(Step::Confirm);
            run.progress.tx_hash = Some(sent.hash);
            let awaited = wait_for_sent(run, &sent, &effect).await;
            match awaited.map_err(Unconfirmed::Pending)? {
                Awaited::Landed(landed) => return Ok(landed),
                Awaited::GivenUp(failure) => failure,
            }
        }
        // An earlier attempt holds the number, and has landed or is about to.
        Submission::WouldRevert(revert) if revert.kind() == RevertKind::NumberAlreadyUsed => {
            run.step(Step::Confirm);
            let landed = run
                .wait_for_chain(not_on_chain(), || find(run, &effect))
                .await;
            return landed.map_err(Unconfirmed::Pending);
        }
        Submission::WouldRevert(revert) => {
            let message = format!("the provider says that it would revert: {revert}");
            Failure::new(Reason::TransactionFailed, message).with_source(revert)
        }
        Submission::Refused(error) if !handover.in_doubt => {
            return Err(Unconfirmed::Refused(error.from_provider()));
        }
        Submission::Refused(error) | Submission::Unclear(error) => {
            let landed = find_despite(run, error.from_provider(), &effect).await;
            return landed.map_err(Unconfirmed::Pending);
        }
    };

    // A transaction also reverts when an earlier attempt was mined first, or when the payer's funds
    // or key have changed.
    let account = catch_up_with_provider(run)
        .await
        .map_err(Unconfirmed::Pending)?;
    if let Some(landed) = find(run, &effect).await.map_err(Unconfirmed::Pending)? {
        return Ok(landed);
    }
    let failure = match requirements.payers_part(run, &account, signer) {
        Some(cause) => failure.explained_by(cause),
        None => failure,
    };
    Err(Unconfirmed::Refused(failure))
}

/// The payer's account at a block that was mined after the provider's last word.
///
/// The provider's own node may be ahead of this one, and its gas estimates see transactions that
/// are yet to be mined.
pub async fn catch_up_with_provider(run: &mut Run<'_>) -> Result<Account, Failure> {
    let since = run.now();
    let newer_block = || async {
        run.chain.read(At::Head, Query::ready(())).await?;
        Ok(run.chain.head_mined().filter(|&mined| mined >= since))
    };
    run.poll_chain(since + run.length_of(DOUBT), newer_block)
        .await?;
    run.read_payer().await?.account
}

async fn find<T: 'static>(
    run: &Run<'_>,
    effect: &impl Fn() -> Query<Option<T>>,
) -> Result<Option<Landed<T>>, Failure> {
    let (seen, effect) = run.chain.read(At::Head, effect()).await?;
    Ok(effect.map(|effect| Landed { seen, effect }))
}

async fn wait_for_sent<T: 'static>(
    run: &Run<'_>,
    sent: &SentTransaction,
    effect: &impl Fn() -> Query<Option<T>>,
) -> Result<Awaited<T>, Failure> {
    let curio = run.curio();
    let landed_or_given_up = || async {
        if let Some(landed) = find(run, effect).await? {
            return Ok(Some(Awaited::Landed(landed)));
        }
        Ok(curio.given_up(sent).await.map(Awaited::GivenUp))
    };
    run.wait_for_chain(not_on_chain(), landed_or_given_up).await
}

/// Looks for a transaction that may have been sent although the request ended in `failure`.
async fn find_despite<T: 'static>(
    run: &Run<'_>,
    failure: Failure,
    effect: &impl Fn() -> Query<Option<T>>,
) -> Result<Landed<T>, Failure> {
    if failure.timed_out {
        return Err(failure);
    }
    let until = run.now() + run.length_of(DOUBT);
    let landed = run.poll_chain(until, || find(run, effect)).await?;
    landed.ok_or(failure)
}

fn not_on_chain() -> Failure {
    let message = "the provider's transaction is not on chain";
    Failure::new(Reason::NotConfirmed, message)
}
