//! Having a provider store a piece or send a transaction, and learning from the chain whether it did.

use std::time::Duration;

use alloy_primitives::{Address, Bytes};
use slotkeeper_domain::{
    failure::{Failure, Reason, Step},
    ids::Epoch,
    money::account::{Account, Need, Permission},
    slots::data_set::WalletSet,
};
use slotkeeper_filecoin::{
    chain::{At, Query},
    curio::{Liveness, Submission},
    http::RETRY_PAUSES,
    piece::PieceCid,
    revert::RevertKind,
    signing::Authorizer,
};

use crate::{run::Run, slots::probe};

/// For how many blocks, and at least how long, a transaction is looked for that may never have been sent.
const DOUBT: (u64, Duration) = (5, Duration::from_secs(2));
/// How often an authorisation is handed over again. Each add may be an offense, and a minute allows three.
const RESENDS: usize = 2;

/// What an action asks of the payer.
pub struct Order {
    pub permissions: &'static [Permission],
    pub need: Need,
}

/// Why the chain does not show what a provider was asked to do.
pub enum Unconfirmed {
    /// Nothing is on its way.
    Refused(Failure),
    /// It may yet land.
    Pending(Failure),
}

/// What a provider has made of an authorisation, over all the times that it was handed over.
pub struct Handover {
    pub last: Submission,
    /// Whether an earlier time may have led to a transaction.
    in_doubt: bool,
}

impl Unconfirmed {
    pub fn failure(self) -> Failure {
        let (Self::Refused(failure) | Self::Pending(failure)) = self;
        failure
    }
}

impl Order {
    /// Checks that the payer can pay for it, and gives a key that may sign for it.
    pub fn check(&self, run: &Run<'_>, account: &Account) -> Result<Authorizer, Failure> {
        let authorizer = run.authorizer(self.permissions)?;
        account
            .afford(self.need)
            .map_err(|shortfall| Failure::caused_by(Reason::PayerFunds, shortfall))?;
        Ok(authorizer)
    }

    /// What about the payer, as `run` has just read it, explains why a transaction that `signer` authorised reverts.
    pub fn payers_part(
        &self,
        run: &Run<'_>,
        account: &Account,
        signer: Address,
    ) -> Option<Failure> {
        // Any fee can make FWSS refill the set's reserve, which takes up to a whole reserve from the deposit.
        let need = Need {
            funds: self.need.funds + account.prices.reserve,
            ..self.need
        };
        match (Self { need, ..*self }).check(run, account) {
            Err(failure) => Some(failure),
            Ok(key) if key.address() != signer => Some(Failure::new(
                Reason::PayerKey,
                format!("the key {signer:#x} has lost its permission"),
            )),
            Ok(_) => None,
        }
    }
}

/// Waits until the provider can add an uploaded piece to a set.
pub async fn wait_until_held(run: &Run<'_>, cid: &PieceCid) -> Result<(), Failure> {
    let curio = run.curio();
    let lost = Failure::new(
        Reason::PieceNotFound,
        "the provider took the piece and does not find it",
    );
    let held = run
        .wait_for_provider(lost, || async { Ok(curio.holds(cid).await?.then_some(())) })
        .await;
    held.map_err(|failure| failure.at(Step::Upload))
}

/// Asks the provider to create a set with `piece` in it.
pub async fn create_and_add(run: &Run<'_>, piece: &PieceCid, signed: &Bytes) -> Handover {
    let fwss = run.app.settings.network.fwss;
    let mut handover = Handover::first(run.curio().create_and_add(fwss, piece, signed).await);
    for pause in &RETRY_PAUSES[..RESENDS] {
        if !handover.pause_for_another_try(run, *pause).await {
            break;
        }
        handover = handover.followed_by(run.curio().create_and_add(fwss, piece, signed).await);
    }
    handover
}

/// Asks the provider to add `piece` to `set`.
pub async fn add_piece(
    run: &mut Run<'_>,
    set: &WalletSet,
    piece: &PieceCid,
    signed: &Bytes,
) -> Result<Handover, Failure> {
    let mut handover = Handover::first(add_once(run, set, piece, signed).await?);
    for pause in &RETRY_PAUSES[..RESENDS] {
        if !handover.pause_for_another_try(run, *pause).await {
            break;
        }
        handover = handover.followed_by(add_once(run, set, piece, signed).await?);
    }
    match handover.last.liveness() {
        dead @ Liveness::Dead(_) => drop(probe::settle(run, [(set.id, Some(dead))].into()).await?),
        Liveness::Unknown if probe::is_new(run, set).await? => {
            return Err(probe::too_new(set).at(Step::Submit));
        }
        _ => {}
    }
    Ok(handover)
}

/// An add to a set that the provider has given up or lost is an offense, so it is budgeted as a probe is.
async fn add_once(
    run: &mut Run<'_>,
    set: &WalletSet,
    piece: &PieceCid,
    signed: &Bytes,
) -> Result<Submission, Failure> {
    if let Some(free_at) = run.state.offenses.next_allowed(run.now()) {
        if free_at >= run.deadline {
            let message = "another add so soon could trip the provider's throttle";
            return Err(Failure::new(Reason::ThrottleTripped, message).at(Step::Submit));
        }
        run.sleep_until(free_at).await;
    }
    let before = run.state.offenses.clone();
    let now = run.now();
    run.state.offenses = before.and(1, now, now + run.http.timeout() * 2);
    run.save().await?;

    let submission = run.curio().add_piece(set.id, piece, signed).await;
    let sent_nothing = matches!(&submission, Submission::Refused(error) if error.sent_nothing());
    let offended = !sent_nothing && submission.liveness().may_have_offended();
    run.state.offenses = before.and(offended.into(), now, run.now());
    Ok(submission)
}

impl Handover {
    fn first(last: Submission) -> Self {
        Self {
            last,
            in_doubt: false,
        }
    }

    fn followed_by(self, last: Submission) -> Self {
        Self {
            last,
            in_doubt: self.in_doubt || matches!(self.last, Submission::Unclear(_)),
        }
    }

    async fn pause_for_another_try(&self, run: &Run<'_>, pause: Duration) -> bool {
        let _waiting = run.provider_time.start();
        self.last.may_pass() && run.http.deadline().pause(pause).await
    }
}

/// Waits until `landed` finds the transaction's effect at the head. The provider's word only ever ends the wait early.
pub async fn confirm<T: 'static>(
    run: &mut Run<'_>,
    order: &Order,
    signer: Address,
    Handover { last, in_doubt }: Handover,
    landed: impl Fn() -> Query<Option<T>>,
) -> Result<(Epoch, T), Unconfirmed> {
    let chain = run.chain.clone();
    let curio = run.curio();
    let look = || async {
        chain
            .read(At::Head, landed())
            .await
            .map(|(epoch, found)| Some((epoch, found?)))
    };
    let unconfirmed = Failure::new(
        Reason::NotConfirmed,
        "the provider's transaction is not on chain",
    );

    let failure = match last {
        Submission::Sent(ticket) => {
            run.step(Step::Confirm);
            run.progress.tx_hash = Some(ticket.hash);
            let landed_or_given_up = || async {
                let found = look().await?;
                Ok((found.is_some() || curio.has_given_up(&ticket).await).then_some(found))
            };
            let found = run
                .wait_for_chain(unconfirmed, landed_or_given_up)
                .await
                .map_err(Unconfirmed::Pending)?;
            if let Some(found) = found {
                return Ok(found);
            }
            Failure::new(
                Reason::TransactionFailed,
                format!("the transaction {} reverted or was lost", ticket.hash),
            )
        }
        // An earlier attempt holds the number, and has landed or is about to.
        Submission::WouldRevert(revert) if revert.kind() == RevertKind::NumberAlreadyUsed => {
            run.step(Step::Confirm);
            return run
                .wait_for_chain(unconfirmed, look)
                .await
                .map_err(Unconfirmed::Pending);
        }
        Submission::WouldRevert(revert) => {
            let message = format!("the provider says that it would revert: {revert}");
            Failure::new(Reason::TransactionFailed, message).with_source(revert)
        }
        Submission::Refused(error) if !in_doubt => {
            return Err(Unconfirmed::Refused(error.from_provider()));
        }
        Submission::Refused(error) | Submission::Unclear(error) => {
            let failure = error.from_provider();
            if failure.timed_out {
                return Err(Unconfirmed::Pending(failure));
            }
            let until = run.now() + run.epochs(DOUBT.0).max(DOUBT.1);
            let found = run
                .poll_chain(until, look)
                .await
                .map_err(Unconfirmed::Pending)?;
            return found.ok_or(Unconfirmed::Pending(failure));
        }
    };

    // A transaction also reverts when an earlier attempt has beaten it, or the payer's standing has changed.
    let account = catch_up_with_provider(run)
        .await
        .map_err(Unconfirmed::Pending)?;
    if let Some(found) = look().await.map_err(Unconfirmed::Pending)? {
        return Ok(found);
    }
    Err(Unconfirmed::Refused(
        match order.payers_part(run, &account, signer) {
            Some(cause) => failure.explained_by(cause),
            None => failure,
        },
    ))
}

/// The payer's standing at a block that is mined after the provider's last word. The provider's own node may be ahead
/// of this one, and its gas estimates see transactions that are yet to be mined.
pub async fn catch_up_with_provider(run: &mut Run<'_>) -> Result<Account, Failure> {
    let since = run.now();
    let newer_block = || async {
        run.chain.read(At::Head, Query::ready(())).await?;
        Ok(run.chain.head_mined().filter(|&mined| mined >= since))
    };
    run.poll_chain(since + run.epochs(DOUBT.0).max(DOUBT.1), newer_block)
        .await?;
    run.look(Query::ready(())).await?.0.account
}
