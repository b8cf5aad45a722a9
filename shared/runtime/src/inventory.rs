//! The inventory of the payer's sets, which spares each run from reading the whole wallet.
//!
//! Set ids only rise. So the table holds every unended set up to some id, as of a confirmed block, and a look at the
//! wallet reads only the sets above it. Without the table, the next look reads them all again.
//!
//! A set that this stack has ordered is not read at all. Its number shows which id it has at the block that is read.

use std::collections::BTreeMap;

use alloy_primitives::Address;
use slotkeeper_domain::{
    checks::deal::EndedSet,
    failure::{Failure, Reason},
    ids::{DataSetId, Epoch},
    slots::{
        data_set::{OrderedSet, WalletSet},
        observation::ChainState,
    },
};
use slotkeeper_filecoin::{
    car::Seed,
    chain::{At, Chain, Query, SetInfo, WalletStart},
};
use tracing::info;

use crate::App;

/// How many sets are read between two saves of the progress.
const SETS_PER_STEP: usize = 500;
/// How many sets one audit reads.
const SETS_PER_AUDIT: usize = 1_000;

/// Whether a survey may write to the table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// It saves what it has read, so that the next survey need not read it again.
    Store,
    /// It saves nothing, as a preview must not.
    ReadOnly,
}

/// What a survey needs from the head. It can share a request with other reads.
pub struct Opening {
    through: DataSetId,
    wallet: WalletStart,
    /// The sets that this stack has ordered, by the ids that they have at the head.
    ordered: BTreeMap<DataSetId, OrderedSet>,
}

/// The read that opens a survey.
pub async fn opening(app: &App, chain: &Chain) -> Result<Query<Opening>, Failure> {
    // An order's row goes after the inventory has reached its set, so in this order the set is in one of the two.
    let ordered = app.table.ordered_sets().await?;
    let through = app.table.surveyed_through().await?;
    let with_id = |order: OrderedSet| {
        chain
            .spent(order.client_id.0)
            .map(|spent| Some((spent?.set, order)))
    };
    let reads = chain
        .wallet_start()
        .and(Query::all(ordered.into_iter().map(with_id)));
    Ok(reads.map(move |(wallet, ordered)| Opening {
        through,
        wallet,
        ordered: ordered.into_iter().flatten().collect(),
    }))
}

/// Reads the wallet's sets that the inventory lacks at `head`, and returns those that it still lacks afterwards.
///
/// Between them, the two have every set that is unended at the head or that a reorg could bring back.
pub async fn survey(
    app: &App,
    chain: &Chain,
    head: Epoch,
    mode: Mode,
) -> Result<Vec<WalletSet>, Failure> {
    let (_, opening) = chain
        .read(At::Block(head), opening(app, chain).await?)
        .await?;
    survey_from(app, chain, head, opening, mode).await
}

/// The same, with an `opening` that was read at `head`.
pub async fn survey_from(
    app: &App,
    chain: &Chain,
    head: Epoch,
    Opening {
        through,
        wallet,
        ordered,
    }: Opening,
    mode: Mode,
) -> Result<Vec<WalletSet>, Failure> {
    let confirmed = At::Epoch(head.minus(app.settings.confirmation_epochs));
    let ((confirmed, mut old), mut young) = tokio::try_join!(
        chain.wallet_ids(confirmed),
        chain.rest_of_wallet(head, wallet)
    )?;
    young.retain(|id| *id > through && old.binary_search(id).is_err());
    old.retain(|id| *id > through);

    // A run reads the size of any set that it decides on, and the audit corrects the inventory's.
    let as_ordered = |id: &DataSetId, seen| {
        Some(
            ordered
                .get(id)?
                .landed(*id, Seed::get().piece_cid.leaves(), seen),
        )
    };
    let others = |ids: &[DataSetId]| {
        Vec::from_iter(ids.iter().copied().filter(|id| !ordered.contains_key(id)))
    };

    let mut unstored = Vec::new();
    for ids in old.chunks(SETS_PER_STEP) {
        let mut found = unended_among(chain, confirmed, &others(ids)).await?;
        found.extend(ids.iter().filter_map(|id| as_ordered(id, confirmed)));
        let landed: Vec<_> = ids.iter().filter_map(|id| ordered.get(id)).collect();
        match mode {
            Mode::Store => {
                app.table
                    .extend_inventory(&found, ids[ids.len() - 1], &landed)
                    .await?
            }
            Mode::ReadOnly => unstored.extend(found),
        }
    }
    unstored.extend(young.iter().filter_map(|id| as_ordered(id, head)));
    let reads = others(&young)
        .into_iter()
        .map(|id| chain.wallet_set(id, head))
        .collect();
    for set in chain.read_each(head, reads).await? {
        unstored.push(set.ok_or_else(unlisted)?);
    }
    Ok(unstored)
}

async fn unended_among(
    chain: &Chain,
    block: Epoch,
    ids: &[DataSetId],
) -> Result<Vec<WalletSet>, Failure> {
    let records = chain
        .read_each(block, ids.iter().map(|&id| chain.data_set(id)).collect())
        .await?;
    let records: Vec<_> = records
        .into_iter()
        .collect::<Option<_>>()
        .ok_or_else(unlisted)?;
    let unended = records.into_iter().filter(|record| !record.ended);
    chain
        .read_each(
            block,
            unended
                .map(|record| chain.describe(record, block))
                .collect(),
        )
        .await
}

/// Two reads of one height disagree, as they can when a reorg comes between them.
fn unlisted() -> Failure {
    Failure::new(
        Reason::NodeBadAnswer,
        "the node lists a set in the wallet that it has no record of",
    )
}

/// A set whose end the audit looks out for.
struct Watched {
    id: DataSetId,
    provider: Address,
    /// Its row in the inventory, which a set that is known only by its deals lacks.
    stored: Option<WalletSet>,
}

/// Retires the sets that have ended where no run looks, updates the others' sizes, and says where to go on next time.
///
/// It covers the inventory and every set that has Deal rows, a thousand at a time from `after` on.
pub async fn audit(app: &App, chain: &Chain, after: DataSetId) -> Result<DataSetId, Failure> {
    let through = app.table.surveyed_through().await?;
    let sets = watched(app, after).await?;
    if sets.is_empty() {
        return Ok(DataSetId::default());
    }
    let standing = |&Watched { id, ref stored, .. }: &Watched| match stored {
        Some(set) => chain.chain_state(id, set.client_id),
        None => chain.data_set(id).map(move |record| match record {
            Some(SetInfo { ended: false, .. }) => ChainState::Unended { leaves: 0 },
            // Beyond what is surveyed, a set that the confirmed block lacks may only be young.
            None if id > through => ChainState::Unborn,
            _ => ChainState::Over,
        }),
    };
    let confirmed = At::Epoch(chain.head().minus(app.settings.confirmation_epochs));
    let (confirmed, chain_states) = chain
        .read(confirmed, Query::all(sets.iter().map(standing)))
        .await?;

    let mut writes = Vec::new();
    for (
        Watched {
            id,
            provider,
            stored,
        },
        standing,
    ) in sets.iter().zip(chain_states)
    {
        match (standing, stored) {
            (ChainState::Over, _) => {
                record_end(app, *id, *provider, None).await?;
            }
            (ChainState::Unended { leaves }, Some(set)) if leaves != set.leaves => {
                writes.push(app.table.resize(set, leaves))
            }
            (ChainState::Unborn, Some(set)) if confirmed >= set.seen => {
                writes.push(app.table.forget(set))
            }
            _ => {}
        }
    }
    app.table.write_each(writes).await?;
    Ok(sets
        .get(SETS_PER_AUDIT - 1)
        .map_or(DataSetId::default(), |last| last.id))
}

async fn watched(app: &App, after: DataSetId) -> Result<Vec<Watched>, Failure> {
    let (stored, with_deals) =
        tokio::try_join!(app.table.wallet_sets(None), app.table.sets_with_deals())?;
    let with_deals = with_deals.into_iter().map(|it| Watched {
        id: it.data_set_id,
        provider: it.sp_address,
        stored: None,
    });
    let stored = stored.into_iter().map(|set| Watched {
        id: set.id,
        provider: set.provider,
        stored: Some(set),
    });
    let by_id: BTreeMap<_, _> = with_deals.chain(stored).map(|set| (set.id, set)).collect();
    Ok(by_id
        .into_values()
        .filter(|set| set.id > after)
        .take(SETS_PER_AUDIT)
        .collect())
}

/// Retires a set that has ended, and returns how many of its Deal rows this marked. `cause` is why slotkeeper ended it.
pub async fn record_end(
    app: &App,
    set: DataSetId,
    provider: Address,
    cause: Option<&str>,
) -> Result<usize, Failure> {
    let reason = cause
        .unwrap_or("it was ended or deleted on chain")
        .to_owned();
    let ended = EndedSet {
        data_set_id: set,
        sp_address: provider,
        reason,
        retired_at: app.now(),
    };
    let marked = app.table.record_end(&ended).await?;
    info!(event = "data_set_retired", dataSetId = %set, dealsAffected = marked, "Retired: {}", ended.reason);
    Ok(marked)
}
