//! `deals import`: checks the whole file, then sends its rows to the console in batches.
//!
//! Only each row's key and place are kept in memory. Sorted by them, a set's rows and a deal's copies travel together.

mod export;
mod values;

#[cfg(test)]
mod tests;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use serde::Serialize;
use slotkeeper_console::{Command, commands::DealsCommand, commands::import::ImportArgs};
use slotkeeper_domain::{
    checks::import::{Imported, MAX_BATCH},
    natural_key::Scope,
};

use self::export::Export;
use crate::{Usage, stack::Stack};

/// How many bad rows are named.
const NAMED: usize = 20;

/// A file that has been read to its end.
pub struct Checked {
    export: Export,
    /// Where the good rows start, in the order in which to send them.
    offsets: Vec<u64>,
    bad: usize,
    problems: Vec<String>,
}

/// What an import did.
#[derive(Debug, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub counts: Imported,
    /// How many bad rows were left out.
    pub bad: usize,
    /// What is wrong with the first of them.
    pub problems: Vec<String>,
}

/// Reads the file, and refuses it if a row is bad, unless those are to be left out.
pub fn check(args: &ImportArgs) -> Result<Checked, Usage> {
    let name = args.file.display();
    let checked = read(args).map_err(|error| Usage(format!("cannot import {name}: {error:#}")))?;
    if checked.bad > 0 && !args.skip_bad_rows {
        let problems = problems(checked.bad, &checked.problems);
        return Err(Usage(format!(
            "nothing was imported from {name}. {problems}\nFix them, or add --skip-bad-rows."
        )));
    }
    Ok(checked)
}

/// The first bad rows, one to a line.
pub fn problems(bad: usize, named: &[String]) -> String {
    let rest = if bad > named.len() {
        format!("\n  and {} more", bad - named.len())
    } else {
        String::new()
    };
    format!("Bad rows: {bad}\n  {}{rest}", named.join("\n  "))
}

fn read(args: &ImportArgs) -> Result<Checked> {
    let mut export = Export::open(&args.file, args.dates)?;
    let (mut places, mut bad, mut problems) = (Vec::new(), 0, Vec::new());
    while let Some((offset, row)) = export.next_row()? {
        match row {
            // A deployed stack's scope is not known here, and any scope brings copies together.
            Ok(row) => places.push((
                row.data_set_id,
                row.id(Scope {
                    chain_id: 0,
                    payer: row.wallet_address,
                }),
                offset,
            )),
            Err(problem) => {
                bad += 1;
                problems.extend(Some(problem).filter(|_| bad <= NAMED));
            }
        }
    }
    places.sort_unstable();
    Ok(Checked {
        export,
        offsets: places.iter().map(|&(.., offset)| offset).collect(),
        bad,
        problems,
    })
}

/// Stores the good rows.
pub async fn send(
    stack: &Stack,
    Checked {
        mut export,
        offsets,
        bad,
        problems,
    }: Checked,
) -> Result<Report> {
    let (bar, mut counts) = (ProgressBar::new(offsets.len() as u64), Imported::default());
    for (sent, batch) in (0..).step_by(MAX_BATCH).zip(offsets.chunks(MAX_BATCH)) {
        let rows = batch
            .iter()
            .map(|&offset| export.row_at(offset))
            .collect::<Result<_>>()?;
        let answer = stack
            .ask(&Command::Deals(DealsCommand::Import(ImportArgs {
                rows,
                ..ImportArgs::default()
            })))
            .await;
        let total = offsets.len();
        let partly = || {
            format!(
                "the import stopped after {sent} of {total} rows, and running it again finishes it"
            )
        };
        counts = counts + answer.with_context(partly)?;
        bar.inc(batch.len() as u64);
    }
    bar.finish_and_clear();
    Ok(Report {
        counts,
        bad,
        problems,
    })
}
