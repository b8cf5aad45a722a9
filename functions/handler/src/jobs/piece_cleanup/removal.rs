//! Having pieces removed, and learning from the chain which of them really are.
//!
//! A removal is only scheduled at first: the piece leaves at the set's next proving period. A piece
//! counts as removed once the chain shows it as scheduled or gone, whatever the provider answered.

use alloy_primitives::Address;
use slotkeeper_domain::{
    failure::{Failure, Fault, Reason, Step},
    ids::{DataSetId, PieceId},
    money::account::Account,
    slots::data_set::WalletSet,
};
use slotkeeper_filecoin::chain::{At, Chain, Query};

use super::calls::{self, Calls, PiecesBySet};
use crate::{paid::confirm, run::Run};

/// What has come of asking a provider to remove some pieces.
pub struct Removed {
    /// The pieces that the chain shows as scheduled for removal, or gone.
    pub scheduled: PiecesBySet,
    /// The pieces that the provider has no record of, and so cannot remove.
    pub unknown: PiecesBySet,
    /// Why it took no more, if it refused any others.
    pub refusal: Option<Failure>,
}

impl Removed {
    pub fn has_scheduled(&self, set: DataSetId, piece: PieceId) -> bool {
        let of_set = self.scheduled.get(&set);
        of_set.is_some_and(|pieces| pieces.contains(&piece))
    }
}

/// Hands `batches` to the provider, and waits until the chain shows those that it took.
pub async fn remove(
    run: &mut Run<'_>,
    account: &Account,
    batches: Vec<(&WalletSet, Vec<PieceId>)>,
) -> Result<Removed, Failure> {
    let key = calls::requirements(account, batches.len()).check(run, account)?;
    run.step(Step::Submit);
    let mut calls = Calls::new(account, &key);
    for (set, pieces) in batches {
        calls.send(run, set, &pieces).await;
    }
    let answers = calls.answers;
    // With nothing sent, a 404 may be about the route and not the pieces.
    if let Some(failure) = answers.not_found
        && answers.sent.is_empty()
    {
        return Err(failure);
    }

    run.step(Step::Confirm);
    if let Err(failure) = wait_until_scheduled(run, &answers.sent).await {
        return Err(unless_payers(run, key.address(), failure).await?);
    }
    let mut removed = Removed {
        scheduled: answers.sent,
        unknown: answers.unknown,
        refusal: None,
    };
    if let Some(failure) = answers.refusal {
        removed.refusal = Some(unless_payers(run, key.address(), failure).await?);
    }
    if !answers.doubtful.is_empty() {
        let landed = scheduled_among(&run.chain, &answers.doubtful).await?;
        if landed == answers.doubtful {
            removed.refusal = None;
        }
        for (set, pieces) in landed {
            calls::add(&mut removed.scheduled, set, &pieces);
        }
    }
    Ok(removed)
}

async fn wait_until_scheduled(run: &Run<'_>, sent: &PiecesBySet) -> Result<(), Failure> {
    if sent.is_empty() {
        return Ok(());
    }
    let message = "the provider's removals are not on chain";
    let unconfirmed = Failure::new(Reason::NotConfirmed, message);
    let all_scheduled = || async {
        let scheduled = scheduled_among(&run.chain, sent).await?;
        Ok((scheduled == *sent).then_some(()))
    };
    run.wait_for_chain(unconfirmed, all_scheduled).await
}

/// `failure`, unless it is the provider's and the payer's funds or key explain it. Curio does not
/// say why a removal would revert. An `Err` is a failure to read the chain.
async fn unless_payers(
    run: &mut Run<'_>,
    signer: Address,
    failure: Failure,
) -> Result<Failure, Failure> {
    if failure.fault() != Fault::Provider {
        return Ok(failure);
    }
    let account = confirm::catch_up_with_provider(run).await?;
    match calls::requirements(&account, 1).payers_part(run, &account, signer) {
        Some(cause) => Ok(failure.explained_by(cause)),
        None => Ok(failure),
    }
}

/// Those of `batches` that the head shows as scheduled for removal. The provider may carry a
/// removal out between two looks, so a piece that is gone counts too.
async fn scheduled_among(chain: &Chain, batches: &PiecesBySet) -> Result<PiecesBySet, Failure> {
    let mut reads = Vec::new();
    for (&set, pieces) in batches {
        let cids = Query::all(pieces.iter().map(|&id| chain.piece(set, id)));
        reads.push(cids.and(chain.scheduled_removals(set)));
    }
    let (_, answers) = chain.read(At::Head, Query::all(reads)).await?;

    let mut found = PiecesBySet::new();
    for ((&set, pieces), (cids, queue)) in batches.iter().zip(answers) {
        let of_set = found.entry(set).or_default();
        for (&id, cid) in pieces.iter().zip(cids) {
            if cid.is_none() || queue.contains(&id) {
                of_set.push(id);
            }
        }
    }
    Ok(found)
}
