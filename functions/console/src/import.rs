//! `deals import`: one batch of dealbot's rows. Only rows that would change are written.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use slotkeeper_aws::table::{MAX_WRITES, Row};
use slotkeeper_domain::{
    checks::{
        deal::Deal,
        import::{self, DealbotRow, Imported, MAX_BATCH},
    },
    failure::Failure,
    ids::{DataSetId, DealId},
};
use slotkeeper_runtime::App;

use crate::{CommandError, Request};

/// How many sets' rows are stored at once.
const SETS_AT_ONCE: usize = 8;
/// How many of a set's rows are searched for the deal job's own. Reading all of a larger set for each batch would
/// make an import quadratic.
const SEARCHED_ROWS: usize = 500;

type Copies = BTreeMap<DealId, Vec<Deal>>;

pub(super) async fn import(
    request: &Request<'_>,
    mut rows: Vec<DealbotRow>,
) -> Result<Imported, CommandError> {
    let (app, given) = (request.app, rows.len());
    if given > MAX_BATCH {
        return Err(CommandError::BadRequest(format!(
            "one command takes at most {MAX_BATCH} rows"
        )));
    }
    for (number, row) in (1..).zip(&rows) {
        row.check().map_err(|why| {
            CommandError::BadRequest(format!("row {number}: {why}; nothing was imported"))
        })?;
    }
    rows.retain(|row| {
        row.network == app.settings.network.name && row.wallet_address == app.settings.payer
    });
    let skipped = Imported {
        skipped: given - rows.len(),
        ..Imported::default()
    };

    let mut sets = BTreeMap::<_, Copies>::new();
    for deal in rows
        .into_iter()
        .map(|row| row.into_deal(app.settings.scope()))
    {
        sets.entry(deal.data_set_id)
            .or_default()
            .entry(deal.id)
            .or_default()
            .push(deal);
    }
    let work: Vec<_> = sets
        .into_iter()
        .map(|(set, copies)| import_set(app, set, copies))
        .collect();
    Ok(stream::iter(work)
        .buffer_unordered(SETS_AT_ONCE)
        .try_fold(skipped, async |sum, set| Ok(sum + set))
        .await?)
}

async fn import_set(
    app: &App,
    set: Option<DataSetId>,
    copies: Copies,
) -> Result<Imported, Failure> {
    let (table, scope) = (&app.table, app.settings.scope());
    let rows: usize = copies.values().map(Vec::len).sum();
    let deals: Vec<_> = copies
        .into_values()
        .filter_map(import::merge_copies)
        .collect();

    let (mut new, mut changed) = (Vec::new(), Vec::new());
    for deals in deals.chunks(MAX_WRITES) {
        let mut stored = table
            .fetch(&Vec::from_iter(deals.iter().map(|deal| deal.key(scope))))
            .await?;
        for deal in deals {
            match stored.take::<Deal>(&deal.key(scope))? {
                Some(old) => changed
                    .extend(Some(import::merge_into(old.clone(), deal)).filter(|it| *it != old)),
                None => new.push(deal.clone()),
            }
        }
    }
    if set.is_some() && !new.is_empty() {
        // The deal job names its rows by its runs. Where it has one for the same piece, that row stands as it is.
        let piece = |deal: &Deal| Some((deal.piece_id?, deal.piece_cid.clone()));
        let held: BTreeSet<_> = table
            .deals(None, set, SEARCHED_ROWS, None)
            .await?
            .rows
            .iter()
            .filter_map(piece)
            .collect();
        new.retain(|deal| piece(deal).is_none_or(|piece| !held.contains(&piece)));
    }
    let counts = Imported {
        imported: new.len(),
        merged: rows - new.len(),
        skipped: 0,
        updated: changed.len(),
    };
    table.save_deals(&[new, changed].concat()).await?;
    Ok(counts)
}
