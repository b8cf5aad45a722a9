//! The inventory: the table's copy of the payer's sets, which spares runs from reading them all.
//!
//! Set ids only rise. So the table holds every unended set up to some id, as of a confirmed block,
//! and a survey of the wallet reads only the sets above it. Without the table, the next survey
//! reads them all again.
//!
//! A set that this stack has ordered is not read at all. Its order says what it is, and its number
//! shows which id it has at the block that is read.

use std::collections::BTreeMap;

use slotkeeper_domain::{
    failure::{Failure, Reason},
    ids::{DataSetId, Epoch},
    slots::data_set::{OrderedSet, WalletSet},
};
use slotkeeper_filecoin::{
    car::Seed,
    chain::{At, Chain, Query, WalletStart},
};

use crate::app::App;

/// How many sets are read between two saves of the progress.
const SETS_PER_STEP: usize = 500;

/// Whether a survey may write to the table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// It saves what it has read, so that the next survey need not read it again.
    Store,
    /// It saves nothing, as a preview must not.
    ReadOnly,
}

/// What a survey needs from the head. It can share a request with other reads.
pub struct SurveyStart {
    /// The highest id that the inventory covers.
    through: DataSetId,
    wallet: WalletStart,
    orders: Orders,
}

/// The sets that this stack has ordered, by the ids that they have at the head.
struct Orders(BTreeMap<DataSetId, OrderedSet>);

impl Orders {
    /// Those of `ids` that were ordered, as sets that were `seen` at a block.
    ///
    /// Each is taken to hold the seed piece. A run reads the size of any set that it decides on,
    /// and the audit corrects the inventory's.
    fn sets_among(&self, ids: &[DataSetId], seen: Epoch) -> Vec<WalletSet> {
        let leaves = Seed::get().piece_cid.leaves();
        let as_set = |&id| Some(self.0.get(&id)?.landed(id, leaves, seen));
        ids.iter().filter_map(as_set).collect()
    }

    fn orders_among(&self, ids: &[DataSetId]) -> Vec<&OrderedSet> {
        ids.iter().filter_map(|id| self.0.get(id)).collect()
    }

    fn others_among(&self, ids: &[DataSetId]) -> Vec<DataSetId> {
        let mut others = ids.to_vec();
        others.retain(|id| !self.0.contains_key(id));
        others
    }
}

/// The read that starts a survey.
pub async fn survey_start(app: &App, chain: &Chain) -> Result<Query<SurveyStart>, Failure> {
    // An order's row goes only after the inventory has reached its set. So read in this order, the
    // set is in at least one of the two.
    let orders = app.table.ordered_sets().await?;
    let through = app.table.surveyed_through().await?;

    let with_id = |order: OrderedSet| {
        let number = chain.used_number(order.client_id.0);
        number.map(|used| Some((used?.set, order)))
    };
    let orders = Query::all(orders.into_iter().map(with_id));
    let reads = chain.wallet_start().and(orders);
    Ok(reads.map(move |(wallet, orders)| SurveyStart {
        through,
        wallet,
        orders: Orders(orders.into_iter().flatten().collect()),
    }))
}

/// Reads the wallet's sets that the inventory lacks at `head`, and returns those that it still
/// lacks afterwards.
///
/// Between them, the two have every set that is unended at the head or that a reorg could bring
/// back.
pub async fn survey(
    app: &App,
    chain: &Chain,
    head: Epoch,
    mode: Mode,
) -> Result<Vec<WalletSet>, Failure> {
    let reads = survey_start(app, chain).await?;
    let (_, start) = chain.read(At::Block(head), reads).await?;
    survey_from(app, chain, head, start, mode).await
}

/// The same, with a `start` that was read at `head`.
pub async fn survey_from(
    app: &App,
    chain: &Chain,
    head: Epoch,
    start: SurveyStart,
    mode: Mode,
) -> Result<Vec<WalletSet>, Failure> {
    let confirmed = At::Epoch(head.minus(app.settings.confirmation_epochs));
    let ((confirmed, mut confirmed_ids), mut young_ids) = tokio::try_join!(
        chain.wallet_ids(confirmed),
        chain.rest_of_wallet(head, start.wallet)
    )?;
    young_ids.retain(|id| *id > start.through && confirmed_ids.binary_search(id).is_err());
    confirmed_ids.retain(|id| *id > start.through);

    let orders = start.orders;
    let mut unstored = Vec::new();
    for ids in confirmed_ids.chunks(SETS_PER_STEP) {
        let mut found = unended_among(chain, confirmed, &orders.others_among(ids)).await?;
        found.extend(orders.sets_among(ids, confirmed));
        match mode {
            Mode::Store => {
                let through = ids[ids.len() - 1];
                let fulfilled = orders.orders_among(ids);
                app.table
                    .extend_inventory(&found, through, &fulfilled)
                    .await?;
            }
            Mode::ReadOnly => unstored.extend(found),
        }
    }

    // A reorg could still renumber these, so they stay out of the inventory.
    unstored.extend(orders.sets_among(&young_ids, head));
    let others = orders.others_among(&young_ids);
    let reads = others.into_iter().map(|id| chain.wallet_set(id, head));
    for set in chain.read_each(head, reads.collect()).await? {
        unstored.push(set.ok_or_else(listed_but_unknown)?);
    }
    Ok(unstored)
}

/// Reads the metadata only of the sets that have not ended, which in an old wallet are few.
async fn unended_among(
    chain: &Chain,
    block: Epoch,
    ids: &[DataSetId],
) -> Result<Vec<WalletSet>, Failure> {
    let reads = ids.iter().map(|&id| chain.data_set(id));
    let mut descriptions = Vec::new();
    for record in chain.read_each(block, reads.collect()).await? {
        let record = record.ok_or_else(listed_but_unknown)?;
        if !record.ended {
            descriptions.push(chain.describe(record, block));
        }
    }
    chain.read_each(block, descriptions).await
}

/// Two reads of one height disagree, as they can when a reorg comes between them.
fn listed_but_unknown() -> Failure {
    let message = "the node lists a set in the wallet that it has no record of";
    Failure::new(Reason::NodeBadAnswer, message)
}
