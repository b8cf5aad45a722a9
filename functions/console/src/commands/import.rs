//! `deals import`: stores one batch of dealbot's rows as Deal rows.
//!
//! Only rows that would change are written, so an import that stopped can simply be repeated.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use clap::{Args, ValueEnum};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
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

use crate::{error::CommandError, request::Request};

/// How many sets' rows are stored at once.
const SETS_AT_ONCE: usize = 8;
/// How many of a set's rows are searched for the deal job's own. Reading all of a larger set for
/// each batch would make an import quadratic.
const SEARCHED_ROWS: usize = 500;

/// What to import. The CLI reads a file, and sends its rows in batches.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
pub struct ImportArgs {
    /// The export, with a header row
    #[serde(skip)]
    pub file: PathBuf,
    /// How to read a date such as 03/11/2026
    #[arg(long, value_name = "ORDER")]
    #[serde(skip)]
    pub dates: Option<DateOrder>,
    /// Import the good rows even if some are bad
    #[arg(long)]
    #[serde(skip)]
    pub skip_bad_rows: bool,
    /// One batch.
    #[arg(skip)]
    pub rows: Vec<DealbotRow>,
}

/// The order of a date's numbers.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum DateOrder {
    /// 3 November
    DayFirst,
    /// March 11
    MonthFirst,
}

/// The rows of one set, by deal. dealbot may have several rows for one deal.
type CopiesByDeal = BTreeMap<DealId, Vec<Deal>>;

/// The Deal rows that have to be written.
#[derive(Default)]
struct Changes {
    new: Vec<Deal>,
    updated: Vec<Deal>,
}

pub(super) async fn import(
    request: &Request<'_>,
    args: ImportArgs,
) -> Result<Imported, CommandError> {
    check_rows(&args.rows)?;
    let app = request.app;
    let settings = &app.settings;

    let mut counts = Imported::default();
    let mut sets = BTreeMap::<_, CopiesByDeal>::new();
    for row in args.rows {
        if row.network != settings.network.name || row.wallet_address != settings.payer {
            counts.skipped += 1;
            continue;
        }
        let deal = row.into_deal(settings.scope());
        let copies = sets.entry(deal.data_set_id).or_default();
        copies.entry(deal.id).or_default().push(deal);
    }

    let imports: Vec<_> = sets
        .into_iter()
        .map(|(set, copies)| import_set(app, set, copies))
        .collect();
    let mut imports = stream::iter(imports).buffer_unordered(SETS_AT_ONCE);
    while let Some(set_counts) = imports.try_next().await? {
        counts = counts + set_counts;
    }
    Ok(counts)
}

fn check_rows(rows: &[DealbotRow]) -> Result<(), CommandError> {
    if rows.len() > MAX_BATCH {
        let why = format!("one command takes at most {MAX_BATCH} rows");
        return Err(CommandError::bad_request(why));
    }
    for (number, row) in (1..).zip(rows) {
        if let Err(problem) = row.check() {
            let why = format!("row {number}: {problem}; nothing was imported");
            return Err(CommandError::bad_request(why));
        }
    }
    Ok(())
}

async fn import_set(
    app: &App,
    set: Option<DataSetId>,
    copies: CopiesByDeal,
) -> Result<Imported, Failure> {
    let row_count: usize = copies.values().map(Vec::len).sum();
    let deals: Vec<_> = copies
        .into_values()
        .filter_map(import::merge_copies)
        .collect();

    let Changes { mut new, updated } = compare_with_stored(app, &deals).await?;
    if set.is_some() && !new.is_empty() {
        drop_stored_pieces(app, set, &mut new).await?;
    }
    let counts = Imported {
        imported: new.len(),
        merged: row_count - new.len(),
        skipped: 0,
        updated: updated.len(),
    };
    app.table.save_deals(&[new, updated].concat()).await?;
    Ok(counts)
}

async fn compare_with_stored(app: &App, deals: &[Deal]) -> Result<Changes, Failure> {
    let scope = app.settings.scope();
    let mut changes = Changes::default();
    for batch in deals.chunks(MAX_WRITES) {
        let keys: Vec<_> = batch.iter().map(|deal| deal.key(scope)).collect();
        let mut fetched = app.table.fetch(&keys).await?;
        for (deal, key) in batch.iter().zip(&keys) {
            let Some(stored) = fetched.take::<Deal>(key)? else {
                changes.new.push(deal.clone());
                continue;
            };
            let merged = import::merge_into(stored.clone(), deal);
            if merged != stored {
                changes.updated.push(merged);
            }
        }
    }
    Ok(changes)
}

/// Leaves out the deals whose piece already has a row under another id, as it does if the deal job
/// stored it. That row stays as it is.
async fn drop_stored_pieces(
    app: &App,
    set: Option<DataSetId>,
    deals: &mut Vec<Deal>,
) -> Result<(), Failure> {
    let piece_of = |deal: &Deal| Some((deal.piece_id?, deal.piece_cid.clone()));
    let page = app.table.deals(None, set, SEARCHED_ROWS, None).await?;
    let stored: BTreeSet<_> = page.rows.iter().filter_map(piece_of).collect();
    deals.retain(|deal| piece_of(deal).is_none_or(|piece| !stored.contains(&piece)));
    Ok(())
}
