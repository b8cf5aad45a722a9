//! `deals import`: checks the whole file, then sends its rows to the console in batches.
//!
//! Only each row's key and offset are kept in memory, so a file of any size can be imported. The
//! rows are sent in order of key, which keeps a set's rows and a deal's copies together.

mod bad_rows;
mod export;
mod header;
mod row;
mod utf8_copy;
mod values;

#[cfg(test)]
mod tests;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use serde::Serialize;
use slotkeeper_console::{
    Command,
    commands::{DealsCommand, import::ImportArgs},
};
use slotkeeper_domain::{
    checks::import::{DealbotRow, Imported, MAX_BATCH},
    ids::{DataSetId, DealId},
    natural_key::Scope,
};

use self::{bad_rows::BadRows, export::Export};
use crate::{stack::Stack, usage::Usage};

/// A file that has been read to its end.
pub struct Checked {
    export: Export,
    /// Where the good rows start, in the order in which to send them.
    offsets: Vec<u64>,
    bad_rows: BadRows,
}

/// What an import did.
#[derive(Debug, Serialize)]
pub struct ImportReport {
    #[serde(flatten)]
    pub counts: Imported,
    /// The rows that were left out.
    #[serde(flatten)]
    pub bad_rows: BadRows,
}

/// Reads the file, and refuses it if a row is bad, unless those are to be left out.
pub fn check(args: &ImportArgs) -> Result<Checked, Usage> {
    let name = args.file.display();
    let checked = read(args).map_err(|error| Usage(format!("cannot import {name}: {error:#}")))?;
    let bad_rows = &checked.bad_rows;
    if !bad_rows.is_empty() && !args.skip_bad_rows {
        return Err(Usage(format!(
            "nothing was imported from {name}. {bad_rows}\nFix them, or add --skip-bad-rows."
        )));
    }
    Ok(checked)
}

fn read(args: &ImportArgs) -> Result<Checked> {
    let mut export = Export::open(&args.file, args.dates)?;
    let mut good_rows = Vec::new();
    let mut bad_rows = BadRows::default();
    while let Some((offset, row)) = export.next_row()? {
        match row {
            Ok(row) => good_rows.push((sort_key(&row), offset)),
            Err(problem) => bad_rows.add(problem),
        }
    }
    good_rows.sort_unstable();
    let offsets = good_rows.iter().map(|&(_, offset)| offset).collect();
    Ok(Checked {
        export,
        offsets,
        bad_rows,
    })
}

fn sort_key(row: &DealbotRow) -> (Option<DataSetId>, DealId) {
    // A deployed stack's scope is not known here, and any scope gives a deal's copies one id.
    let scope = Scope {
        chain_id: 0,
        payer: row.wallet_address,
    };
    (row.data_set_id, DealId(row.id(scope)))
}

/// Stores the good rows.
pub async fn send(stack: &Stack, mut checked: Checked) -> Result<ImportReport> {
    let total = checked.offsets.len();
    let bar = ProgressBar::new(total as u64);
    let mut counts = Imported::default();
    let mut sent = 0;
    for batch in checked.offsets.chunks(MAX_BATCH) {
        let mut args = ImportArgs::default();
        for &offset in batch {
            args.rows.push(checked.export.row_at(offset)?);
        }
        let answer = stack.ask(Command::Deals(DealsCommand::Import(args))).await;
        let batch_counts: Imported = answer.with_context(|| {
            format!(
                "the import stopped after {sent} of {total} rows, and running it again finishes it"
            )
        })?;
        counts = counts + batch_counts;
        sent += batch.len();
        bar.inc(batch.len() as u64);
    }
    bar.finish_and_clear();
    Ok(ImportReport {
        counts,
        bad_rows: checked.bad_rows,
    })
}
