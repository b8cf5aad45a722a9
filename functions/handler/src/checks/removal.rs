//! Having a provider schedule the removal of pieces, in as few paid calls as it allows.

use std::collections::BTreeMap;

use slotkeeper_domain::{
    failure::{Failure, Fault, Reason, Step},
    ids::{DataSetId, PieceId},
    money::account::{Account, Need, Permission},
    slots::data_set::WalletSet,
};
use slotkeeper_filecoin::{
    chain::{At, Chain, Query},
    curio::Removal,
    signing::Authorizer,
};

use crate::{
    run::Run,
    submit::{self, Order},
};

/// The most paid calls in one run. It matters for a Curio that takes one piece to a call.
const MAX_CALLS: usize = 100;

/// Pieces by their set.
pub type Batches = BTreeMap<DataSetId, Vec<PieceId>>;

/// What a provider has made of some batches.
#[derive(Default)]
pub struct Removed {
    /// The pieces that the chain shows as leaving.
    pub leaving: Batches,
    /// The pieces that it has no record of, and so cannot remove.
    pub unknown: Batches,
    /// Why it took no more, if it refused any others.
    pub refusal: Option<Failure>,
}

/// One run's calls.
struct Calls<'a> {
    account: &'a Account,
    authorizer: Authorizer,
    paid: usize,
    /// Whether the provider has shown that it takes no batch.
    singly: bool,
    /// A 404 that may be about the piece, or about the whole route.
    not_found: Option<Failure>,
    sent: Batches,
    /// The batches that got an error, but may have been sent all the same.
    doubtful: Batches,
    removed: Removed,
}

/// Hands `batches` to the provider, and waits until the chain shows those that it took.
pub async fn remove(
    run: &mut Run<'_>,
    account: &Account,
    batches: Vec<(&WalletSet, Vec<PieceId>)>,
) -> Result<Removed, Failure> {
    let authorizer = order(account, batches.len()).check(run, account)?;
    let signer = authorizer.address();
    let mut calls = Calls {
        account,
        authorizer,
        paid: 0,
        singly: false,
        not_found: None,
        sent: Batches::new(),
        doubtful: Batches::new(),
        removed: Removed::default(),
    };
    run.step(Step::Submit);
    for (set, pieces) in batches {
        calls.send(run, set, &pieces).await;
    }
    let Calls {
        sent,
        doubtful,
        not_found,
        mut removed,
        ..
    } = calls;
    if let Some(failure) = not_found.filter(|_| sent.is_empty()) {
        return Err(failure);
    }

    run.step(Step::Confirm);
    let chain = run.chain.clone();
    let mut confirmed = Ok(());
    if !sent.is_empty() {
        let unconfirmed = Failure::new(
            Reason::NotConfirmed,
            "the provider's removals are not on chain",
        );
        let all_leaving =
            || async { Ok((leaving_among(&chain, &sent).await? == sent).then_some(())) };
        confirmed = run.wait_for_chain(unconfirmed, all_leaving).await;
    }
    let in_doubt = confirmed
        .as_ref()
        .err()
        .or(removed.refusal.as_ref())
        .filter(|it| it.fault() == Fault::Provider);
    let mut payers_part = None;
    if in_doubt.is_some() {
        // Curio does not say why a removal would revert.
        let account = submit::catch_up_with_provider(run).await?;
        payers_part = order(&account, 1).payers_part(run, &account, signer);
    }
    let explain = |failure: Failure| match payers_part.clone() {
        Some(cause) => failure.explained_by(cause),
        None => failure,
    };
    confirmed.map_err(explain)?;

    removed.leaving = sent;
    removed.refusal = removed.refusal.map(explain);
    if !doubtful.is_empty() {
        let landed = leaving_among(&chain, &doubtful).await?;
        if landed == doubtful {
            removed.refusal = None;
        }
        for (set, pieces) in landed {
            removed.leaving.entry(set).or_default().extend(pieces);
        }
    }
    Ok(removed)
}

impl Calls<'_> {
    async fn send(&mut self, run: &mut Run<'_>, set: &WalletSet, pieces: &[PieceId]) {
        // What is still to be sent, with the oldest pieces last.
        let mut waiting = vec![pieces];
        // Whether a batch has failed, and one of its pieces has then gone through alone.
        let mut single_has_passed = false;
        let mut tries_single = false;
        while let Some(mut batch) = waiting.pop() {
            if self.paid == MAX_CALLS
                || order(self.account, self.paid + 1)
                    .check(run, self.account)
                    .is_err()
            {
                return;
            }
            if batch.len() > 1 && (self.singly || tries_single) {
                waiting.push(&batch[1..]);
                batch = &batch[..1];
            }
            let signed = self.authorizer.schedule_removals(set.client_id, batch);
            match run.curio().remove_pieces(set.id, batch, &signed).await {
                Removal::Sent(hash) => {
                    self.sent.entry(set.id).or_default().extend(batch);
                    self.paid += 1;
                    run.progress.tx_hash = Some(hash);
                    single_has_passed = std::mem::take(&mut tries_single);
                }
                Removal::UnknownPiece | Removal::NotFound(_) if batch.len() > 1 => {
                    // A refusal costs nothing, so halving finds the piece for a few more fees at most.
                    let (older, younger) = batch.split_at(batch.len() / 2);
                    waiting.extend([younger, older]);
                }
                Removal::UnknownPiece => self
                    .removed
                    .unknown
                    .entry(set.id)
                    .or_default()
                    .extend(batch),
                Removal::NotFound(failure) => {
                    self.removed
                        .unknown
                        .entry(set.id)
                        .or_default()
                        .extend(batch);
                    self.not_found = Some(failure);
                }
                // An old Curio fails every batch, and any Curio does in passing trouble. Single pieces cost a fee
                // each, so they take over only when batches fail both before and after one that goes through.
                Removal::Failed(_) if batch.len() > 1 => {
                    self.singly = single_has_passed;
                    tries_single = true;
                    waiting.push(batch);
                }
                // Its queue has filled with this run's own removals.
                Removal::QueueFull(_) if self.sent.contains_key(&set.id) => return,
                Removal::QueueFull(failure)
                | Removal::Failed(failure)
                | Removal::Refused(failure) => {
                    waiting.push(batch);
                    self.doubtful.insert(set.id, waiting.concat());
                    self.removed.refusal = Some(failure);
                    return;
                }
            }
        }
    }
}

fn order(account: &Account, calls: usize) -> Order {
    let need = Need {
        funds: account.prices.remove_pieces * calls,
        ..Need::default()
    };
    Order {
        permissions: &[Permission::SchedulePieceRemovals],
        need,
    }
}

/// Those of `batches` that the head shows as leaving. The provider may work its queue off between two looks, so a piece
/// that is gone counts too.
async fn leaving_among(chain: &Chain, batches: &Batches) -> Result<Batches, Failure> {
    let of_set = |(&set, pieces): (&DataSetId, &Vec<PieceId>)| {
        let liveness = pieces
            .iter()
            .map(|&id| chain.piece(set, id).map(move |cid| (id, cid.is_some())));
        Query::all(liveness)
            .and(chain.scheduled_removals(set))
            .map(move |(pieces, scheduled)| {
                let leaving = pieces
                    .into_iter()
                    .filter(|(id, is_live)| !is_live || scheduled.contains(id));
                (set, leaving.map(|(id, _)| id).collect())
            })
    };
    let reads = Query::all(batches.iter().map(of_set));
    Ok(chain.read(At::Head, reads).await?.1.into_iter().collect())
}
