//! Giving a set its seed piece: a tiny, fixed piece, without which the set would never be proved.
//!
//! A set is normally created with its seed. This is for one that another writer made empty, or
//! whose provider sent the creation alone.

use alloy_primitives::Bytes;
use slotkeeper_domain::{
    failure::{Failure, Step},
    ids::{DataSetId, SlotIndex},
    money::account::{Account, Permission},
    runs::record::Outcome,
    slots::{
        action::{Action, Obstacle},
        record::SlotState,
    },
};
use slotkeeper_filecoin::{car::Seed, signing::NewPiece};

use super::{
    attempt::{self, Attempted},
    numbers,
};
use crate::{
    paid::{
        confirm,
        intent::{self, Clearance},
        requirements::Requirements,
        submit,
    },
    run::Run,
    slots::{ObservedSlots, new_set},
};

/// What seeding a set asks of the payer.
pub fn requirements(account: &Account) -> Requirements {
    Requirements {
        permissions: &[Permission::AddPieces],
        need: account.prices.to_add(0, Seed::get().piece_cid.leaves()),
    }
}

/// Adds the seed piece to the empty set `id`, which fills `slot`.
pub async fn seed(
    run: &mut Run<'_>,
    observed: &ObservedSlots,
    slot: SlotIndex,
    id: DataSetId,
) -> Result<Attempted, Failure> {
    let set = &observed.tracked(id).set;
    run.progress.data_set_id = Some(id);
    run.step(Step::Observe);
    let scope = run.app.settings.scope();
    let nonce_for = |round| scope.seed_nonce(set.client_id, round);
    let head = observed.observation.epoch;
    let unused = numbers::first_unused(run, head, |round| nonce_for(round).0).await?;
    let nonce = nonce_for(unused.counter);

    if observed.unknown_to_provider.contains(&id) && new_set::is_new(run, set).await? {
        new_set::wait_until_known(run, set).await?;
    }
    let pieces = [upload(run).await?];

    let clearance = intent::record(run, Action::Seed(slot, id), nonce.0, Vec::new()).await?;
    if let Clearance::Denied(cap) = clearance {
        return Ok(Attempted::HeldBack(Obstacle::Cap(cap)));
    }
    let requirements = requirements(observed.account()?);
    let key = run.authorizer(requirements.permissions)?;
    let signed = key.add_pieces(set.client_id, nonce, &pieces).await?;
    let handover = submit::add_piece(run, set, &pieces[0].cid, &signed).await?;

    let chain = run.chain.clone();
    let added = || chain.used_number(nonce.0);
    if let Err(why) = confirm::wait(run, requirements, key.address(), handover, added).await {
        return Err(attempt::give_up(run, slot, SlotState::Empty, why));
    }
    attempt::fill(run, slot, SlotState::Live, id);
    let detail = format!("slot {slot}: added the seed piece to set {id}");
    Ok(Attempted::Done(Outcome::Seeded.because(detail)))
}

/// Uploads the seed piece, and returns once the provider can add it to a set.
pub async fn upload(run: &mut Run<'_>) -> Result<NewPiece, Failure> {
    let seed = Seed::get();
    run.step(Step::Upload);
    let bytes = Bytes::from_static(&seed.car);
    run.curio().upload(&seed.piece_cid, bytes).await?;
    submit::wait_until_held(run, &seed.piece_cid).await?;
    run.step(Step::Submit);
    Ok(NewPiece {
        cid: seed.piece_cid.clone(),
        metadata: vec![("ipfsRootCID".to_owned(), seed.root_cid.clone())],
    })
}
