//! Creating a slot's data set, with its seed piece in the same transaction.
//!
//! The set is signed for under a number that is derived from the slot and its generation, the count
//! of sets that the slot has had. The contract accepts a number once, and a slot moves to its next
//! generation only when the last one's set has ended for good. So no repeat or crash can give a
//! slot two sets.

use slotkeeper_domain::{
    failure::{Failure, Reason, Step},
    ids::{AddNonce, DataSetId, SlotIndex},
    money::account::{Account, Permission},
    runs::record::Outcome,
    slots::{
        action::{Action, Obstacle},
        data_set::{OrderedSet, WalletSet},
        observation::SetStatus,
        record::SlotState,
        tracked::TrackedSet,
    },
    time::DAY,
};
use slotkeeper_filecoin::{
    car::Seed,
    chain::{Chain, Query},
};
use slotkeeper_runtime::sets;
use tracing::info;

use super::{
    attempt::{self, Attempted},
    numbers, seed,
};
use crate::{
    paid::{
        confirm::{self, Landed},
        intent::{self, Clearance},
        requirements::Requirements,
        submit,
    },
    run::Run,
    slots::ObservedSlots,
};

/// A set as the chain shows it just after its creation.
struct Created {
    id: DataSetId,
    /// A provider can send the creation without the piece.
    has_seed: bool,
}

/// What creating a set asks of the payer.
pub fn requirements(account: &Account) -> Requirements {
    Requirements {
        permissions: &[Permission::CreateDataSet, Permission::AddPieces],
        need: account.prices.to_create(Seed::get().piece_cid.leaves()),
    }
}

/// Creates the set for `slot`, which has none.
pub async fn create(
    run: &mut Run<'_>,
    observed: &ObservedSlots,
    slot: SlotIndex,
) -> Result<Attempted, Failure> {
    run.step(Step::Observe);
    let head = observed.observation.epoch;
    let number = |generation| order_for(run, slot, generation).client_id.0;
    let unused = numbers::first_unused(run, head, number).await?;
    let generation = unused.counter;
    if let Some(id) = unused.predecessor {
        let last_set = order_for(run, slot, generation - 1).landed(id, 0, head);
        if !has_ended_for_good(run, observed, slot, last_set).await? {
            return Ok(Attempted::HeldBack(Obstacle::Confirmations(id)));
        }
        let now = run.now();
        run.state.slots.note_loss(id, slot, now);
    }

    let order = order_for(run, slot, generation);
    let client_id = order.client_id;
    info!(
        event = "creating_provisioned_data_set",
        dataSetIndex = slot.0,
        clientDataSetId = %client_id,
        "Creating a set"
    );
    let pieces = [seed::upload(run).await?];

    // The stored order spares a later search of the wallet from reading the set.
    let writes = vec![run.app.table.put(&order)];
    let clearance = intent::record(run, Action::Create(slot), client_id.0, writes).await?;
    if let Clearance::Denied(cap) = clearance {
        return Ok(Attempted::HeldBack(Obstacle::Cap(cap)));
    }
    let requirements = requirements(observed.account()?);
    let key = run.authorizer(requirements.permissions)?;
    let nonce = run.app.settings.scope().seed_nonce(client_id, 0);
    let payee = run.provider.payee;
    let signed = key
        .create_and_add(client_id, payee, &order.metadata, nonce, &pieces)
        .await?;
    let handover = submit::create_and_add(run, &pieces[0].cid, &signed).await;

    let chain = run.chain.clone();
    let created = || find_created(&chain, &order, nonce);
    let landed = confirm::wait(run, requirements, key.address(), handover, created)
        .await
        .map_err(|why| attempt::give_up(run, slot, SlotState::Missing, why))?;
    record_created(run, slot, &order, &landed);
    let detail = format!("slot {slot}: created set {}", landed.effect.id);
    Ok(Attempted::Done(Outcome::Created.because(detail)))
}

/// The set that is asked for in one `generation` of `slot`.
fn order_for(run: &Run<'_>, slot: SlotIndex, generation: u64) -> OrderedSet {
    let settings = &run.app.settings;
    let label = settings.slots().label(slot);
    let fwss = settings.network.fwss;
    let provider = &run.provider;
    OrderedSet {
        client_id: settings
            .scope()
            .client_data_set_id(fwss, provider.id, &label, generation),
        provider_id: provider.id,
        provider: provider.address,
        metadata: label.metadata(),
        watched_until: run.now() + DAY,
    }
}

/// Whether the set of the slot's last generation has ended beyond the reach of a reorg.
///
/// Fails if it has not ended at all, since the slot should then not have read as missing.
async fn has_ended_for_good(
    run: &Run<'_>,
    observed: &ObservedSlots,
    slot: SlotIndex,
    last_set: WalletSet,
) -> Result<bool, Failure> {
    let id = last_set.id;
    let status = match observed.observation.candidate(id) {
        Some(known) if known.tracked.set.client_id == last_set.client_id => known.status,
        _ => {
            let head = observed.observation.epoch;
            let tracked = vec![TrackedSet::from(last_set)];
            let states = sets::chain_states_at(&run.chain, head, tracked).await?;
            let candidates = sets::statuses(run.app, &run.chain, head, states).await?;
            candidates[0].status
        }
    };
    if status == SetStatus::Unended {
        let message = format!(
            "set {id} was created for slot {slot} and has not ended, but does not read as its set"
        );
        return Err(Failure::new(Reason::NodeBadAnswer, message));
    }
    Ok(status == SetStatus::Ended)
}

fn find_created(chain: &Chain, order: &OrderedSet, nonce: AddNonce) -> Query<Option<Created>> {
    let numbers = chain
        .used_number(order.client_id.0)
        .and(chain.used_number(nonce.0));
    numbers.map(|(creation, addition)| {
        Some(Created {
            id: creation?.set,
            has_seed: addition.is_some(),
        })
    })
}

fn record_created(
    run: &mut Run<'_>,
    slot: SlotIndex,
    order: &OrderedSet,
    landed: &Landed<Created>,
) {
    let Created { id, has_seed } = landed.effect;
    let (state, leaves) = if has_seed {
        (SlotState::Live, Seed::get().piece_cid.leaves())
    } else {
        (SlotState::Empty, 0)
    };
    let tracked = &mut run.state.slots.tracked;
    // A set that a reorg has undone may have had the same id.
    tracked.retain(|tracked| tracked.set.id != id);
    tracked.push(order.landed(id, leaves, landed.seen).into());
    attempt::fill(run, slot, state, id);
}
