//! Creating a slot's set with its seed piece, and seeding a set that has none.

use alloy_primitives::{Bytes, U256};
use slotkeeper_domain::{
    failure::{Failure, Reason, Step},
    ids::{AddNonce, ClientDataSetId, DataSetId, Epoch, SlotIndex},
    money::account::{Account, Need, Permission},
    runs::record::{Outcome, Report},
    slots::{
        action::{Action, Obstacle},
        data_set::{OrderedSet, WalletSet},
        observation::SetStatus,
        record::SlotState,
        tracked::TrackedSet,
    },
    time::{DAY, Timestamp},
};
use slotkeeper_filecoin::{
    car::Seed,
    chain::{At, Query, UsedNumber},
    signing::NewPiece,
};
use slotkeeper_runtime::sets;
use tracing::info;

use super::{
    ObservedSlots,
    act::{commit, give_up, held_back},
    probe,
};
use crate::{
    run::{Flow, Run},
    submit::{self, Order},
};

/// How many numbers the first read tries. Each later read tries twice as many.
const FIRST_WINDOW: u64 = 16;
/// More sets than one slot can lose in a lifetime, under the pauses that follow losses.
const MAX_GENERATIONS: usize = 16_384;

/// Checks that the payer can pay for `action` and that a key may sign it.
pub fn check(run: &Run<'_>, account: &Account, action: Action) -> Result<(), Failure> {
    order_for(action, account).check(run, account).map(drop)
}

fn order_for(action: Action, account: &Account) -> Order {
    let leaves = Seed::get().piece_cid.leaves();
    let (permissions, need): (&[_], Need) = match action {
        Action::Create(_) => (
            &[Permission::CreateDataSet, Permission::AddPieces],
            account.prices.to_create(leaves),
        ),
        _ => (&[Permission::AddPieces], account.prices.to_add(0, leaves)),
    };
    Order { permissions, need }
}

pub async fn create(run: &mut Run<'_>, observed: &ObservedSlots, slot: SlotIndex) -> Flow<Report> {
    let (settings, action, provider) = (
        &run.app.settings,
        Action::Create(slot),
        run.provider.clone(),
    );
    let (label, fwss, scope) = (
        settings.slots().label(slot),
        settings.network.fwss,
        settings.scope(),
    );
    let number = |generation| scope.client_data_set_id(fwss, provider.id, &label, generation);
    let order_under = |client_id, now: Timestamp| OrderedSet {
        client_id,
        provider_id: provider.id,
        provider: provider.address,
        metadata: label.metadata(),
        watched_until: now + DAY,
    };

    run.step(Step::Observe);
    let head = observed.observation.epoch;
    let (generation, predecessor) =
        first_unspent(run, head, |generation| number(generation).0).await?;
    if let Some(id) = predecessor {
        check_ended(
            run,
            observed,
            slot,
            order_under(number(generation - 1), run.now()).landed(id, 0, head),
        )
        .await?;
    }
    let (client_id, nonce) = (number(generation), scope.seed_nonce(number(generation), 0));

    info!(event = "creating_provisioned_data_set", dataSetIndex = slot.0, clientDataSetId = %client_id, "Creating a set");
    let pieces = [upload_seed(run).await?];
    let ordered = order_under(client_id, run.now());
    commit(run, action, client_id.0, vec![run.app.table.put(&ordered)]).await?;
    let order = order_for(action, observed.account()?);
    let authorizer = run.authorizer(order.permissions)?;
    let signed =
        authorizer.create_and_add(client_id, provider.payee, &label.metadata(), nonce, &pieces);
    let handover = submit::create_and_add(run, &pieces[0].cid, &signed).await;

    // A provider can send the creation without the piece, so both numbers are read.
    let chain = run.chain.clone();
    let landed = || {
        chain
            .spent(client_id.0)
            .and(chain.spent(nonce.0))
            .map(|(set, piece)| Some((set?.set, piece)))
    };
    let confirmed = submit::confirm(run, &order, authorizer.address(), handover, landed).await;
    let (seen, (id, seeded)) =
        confirmed.map_err(|why| give_up(run, slot, SlotState::Missing, why))?;

    let leaves = seeded.map_or(0, |_| pieces[0].cid.leaves());
    run.state.tracked.retain(|tracked| tracked.set.id != id);
    run.state
        .tracked
        .push(ordered.landed(id, leaves, seen).into());
    enter(
        run,
        slot,
        if seeded.is_some() {
            SlotState::Live
        } else {
            SlotState::Empty
        },
        id,
    );
    Ok(Outcome::Created.because(format!("slot {slot}: created set {id}")))
}

pub async fn seed(
    run: &mut Run<'_>,
    observed: &ObservedSlots,
    slot: SlotIndex,
    id: DataSetId,
) -> Flow<Report> {
    let (scope, action) = (run.app.settings.scope(), Action::Seed(slot, id));
    let set = &observed.tracked(id).set;
    let client_id: ClientDataSetId = set.client_id;
    run.progress.data_set_id = Some(id);
    run.step(Step::Observe);
    let (round, _) = first_unspent(run, observed.observation.epoch, |round| {
        scope.seed_nonce(client_id, round).0
    })
    .await?;
    let nonce: AddNonce = scope.seed_nonce(client_id, round);

    if observed.unknown_to_provider.contains(&id) && probe::is_new(run, set).await? {
        probe::wait_until_known(run, set).await?;
    }
    let pieces = [upload_seed(run).await?];
    commit(run, action, nonce.0, Vec::new()).await?;
    let order = order_for(action, observed.account()?);
    let authorizer = run.authorizer(order.permissions)?;
    let signed = authorizer.add_pieces(client_id, nonce, &pieces);
    let handover = submit::add_piece(run, set, &pieces[0].cid, &signed).await?;
    let chain = run.chain.clone();
    let confirmed = submit::confirm(run, &order, authorizer.address(), handover, || {
        chain.spent(nonce.0)
    })
    .await;
    confirmed.map_err(|why| give_up(run, slot, SlotState::Empty, why))?;

    enter(run, slot, SlotState::Live, id);
    Ok(Outcome::Seeded.because(format!("slot {slot}: added the seed piece to set {id}")))
}

/// The first `n` for which `number(n)` is unspent at `block`, and the set that the one before it was spent on.
async fn first_unspent(
    run: &Run<'_>,
    block: Epoch,
    number: impl Fn(u64) -> U256,
) -> Result<(u64, Option<DataSetId>), Failure> {
    let mut spent: Vec<UsedNumber> = Vec::new();
    while spent.len() < MAX_GENERATIONS {
        let first = spent.len() as u64;
        let window = first..(2 * first).max(FIRST_WINDOW);
        let reads = Query::all(window.clone().map(|n| run.chain.spent(number(n))));
        spent.extend(
            run.chain
                .read(At::Block(block), reads)
                .await?
                .1
                .into_iter()
                .map_while(|answer| answer),
        );
        if (spent.len() as u64) < window.end {
            return Ok((spent.len() as u64, spent.last().map(|last| last.set)));
        }
    }
    Err(Failure::new(
        Reason::NodeBadAnswer,
        format!("the node calls {MAX_GENERATIONS} of one slot's numbers spent"),
    ))
}

/// The guard that needs no table: a slot moves to its next number only when the last one's set is over for good.
async fn check_ended(
    run: &mut Run<'_>,
    observed: &ObservedSlots,
    slot: SlotIndex,
    last: WalletSet,
) -> Flow<()> {
    let (id, head) = (last.id, observed.observation.epoch);
    let status = match observed
        .observation
        .candidate(id)
        .filter(|known| known.tracked.set.client_id == last.client_id)
    {
        Some(known) => known.status,
        None => {
            let standing =
                sets::chain_states_at(&run.chain, head, vec![TrackedSet::from(last)]).await?;
            sets::statuses(run.app, &run.chain, head, standing).await?[0].status
        }
    };
    match status {
        SetStatus::Ended => {
            let now = run.now();
            run.state.note_loss(id, slot, now);
            Ok(())
        }
        SetStatus::Unended => {
            let message = format!(
                "set {id} was created for slot {slot} and has not ended, but does not read as its set"
            );
            Err(Failure::new(Reason::NodeBadAnswer, message).into())
        }
        _ => Err(held_back(run, slot, &Obstacle::Confirmations(id))),
    }
}

async fn upload_seed(run: &mut Run<'_>) -> Result<NewPiece, Failure> {
    let seed = Seed::get();
    run.step(Step::Upload);
    run.curio()
        .upload(&seed.piece_cid, Bytes::from_static(&seed.car))
        .await?;
    submit::wait_until_held(run, &seed.piece_cid).await?;
    run.step(Step::Submit);
    Ok(NewPiece {
        cid: seed.piece_cid.clone(),
        metadata: vec![("ipfsRootCID".to_owned(), seed.root_cid.clone())],
    })
}

fn enter(run: &mut Run<'_>, slot: SlotIndex, state: SlotState, set: DataSetId) {
    info!(event = "data_set_provisioning_progress", dataSetIndex = slot.0, dataSetId = %set, "The slot is {state}");
    let now = run.now();
    run.progress.data_set_id = Some(set);
    run.state.slot(slot).enter(state, Some(set), now);
}
