//! Comparing the sets that the table knows with the chain, for those that no run looks at.
//!
//! A run notices the end of its own slots' sets. Any other set, such as a surplus one or one that
//! is known only by imported deals, is noticed here. Everything is read at a confirmed block, so no
//! reorg can undo what an audit records.

use std::collections::BTreeMap;

use alloy_primitives::Address;
use slotkeeper_domain::{
    failure::Failure,
    ids::DataSetId,
    slots::{data_set::WalletSet, observation::ChainState},
};
use slotkeeper_filecoin::chain::{At, Chain, Query};

use crate::{app::App, ended};

/// How many sets one audit reads.
const SETS_PER_AUDIT: usize = 1_000;

/// A set whose end the audit looks out for.
struct Watched {
    id: DataSetId,
    provider: Address,
    /// Its row in the inventory, which a set that is known only by its deals lacks.
    stored: Option<WalletSet>,
}

/// Audits the next sets above `after`: records those that have ended, and updates the others'
/// sizes. Returns the `after` for the next audit.
pub async fn audit(app: &App, chain: &Chain, after: DataSetId) -> Result<DataSetId, Failure> {
    let from_the_start = DataSetId::default();
    let surveyed_through = app.table.surveyed_through().await?;
    let sets = watched(app, after).await?;
    if sets.is_empty() {
        return Ok(from_the_start);
    }
    let reads = Query::all(
        sets.iter()
            .map(|set| state_of(chain, set, surveyed_through)),
    );
    let confirmed = chain.head().minus(app.settings.confirmation_epochs);
    let (confirmed, states) = chain.read(At::Epoch(confirmed), reads).await?;

    let mut writes = Vec::new();
    for (watched, state) in sets.iter().zip(states) {
        match (state, &watched.stored) {
            (ChainState::Over, _) => {
                ended::record(app, watched.id, watched.provider, None).await?;
            }
            (ChainState::Unended { leaves }, Some(set)) if leaves != set.leaves => {
                writes.push(app.table.update_set_size(set, leaves));
            }
            // A reorg has undone its creation for good.
            (ChainState::Unborn, Some(set)) if confirmed >= set.seen => {
                writes.push(app.table.delete_set(set));
            }
            _ => {}
        }
    }
    app.table.write_each(writes).await?;

    match sets.get(SETS_PER_AUDIT - 1) {
        Some(last) => Ok(last.id),
        None => Ok(from_the_start),
    }
}

/// The next sets above `after`, of those in the inventory and those that have Deal rows.
async fn watched(app: &App, after: DataSetId) -> Result<Vec<Watched>, Failure> {
    let (stored, with_deals) =
        tokio::try_join!(app.table.wallet_sets(None), app.table.sets_with_deals())?;
    let mut by_id = BTreeMap::new();
    for set in with_deals {
        let watched = Watched {
            id: set.data_set_id,
            provider: set.sp_address,
            stored: None,
        };
        by_id.insert(watched.id, watched);
    }
    for set in stored {
        let watched = Watched {
            id: set.id,
            provider: set.provider,
            stored: Some(set),
        };
        by_id.insert(watched.id, watched);
    }
    let next = by_id.into_values().filter(|set| set.id > after);
    Ok(next.take(SETS_PER_AUDIT).collect())
}

fn state_of(chain: &Chain, watched: &Watched, surveyed_through: DataSetId) -> Query<ChainState> {
    let id = watched.id;
    if let Some(set) = &watched.stored {
        return chain.chain_state(id, set.client_id);
    }
    chain.data_set(id).map(move |record| match record {
        Some(record) if !record.ended => ChainState::Unended { leaves: 0 },
        // Beyond what is surveyed, a set that the confirmed block lacks may only be young.
        None if id > surveyed_through => ChainState::Unborn,
        _ => ChainState::Over,
    })
}
