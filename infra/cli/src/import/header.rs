//! Finding an export's header, and in it the position of each of dealbot's columns.
//!
//! A spreadsheet may have changed the separator, respelt the names or put a title above them.

use std::{collections::HashMap, fs::File, io::Seek};

use anyhow::{Context, Result, ensure};
use csv::{ByteRecord, Reader, ReaderBuilder};

/// Without any of these, a row's key or its status would be a guess.
const REQUIRED: [&str; 10] = [
    "sp_address",
    "network",
    "wallet_address",
    "file_name",
    "piece_cid",
    "data_set_id",
    "piece_id",
    "status",
    "cleaned_up",
    "created_at",
];
const OPTIONAL: [&str; 5] = [
    "file_size",
    "transaction_hash",
    "error_message",
    "cleaned_up_at",
    "metadata",
];
const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows may stand above the header.
const TITLE_ROWS: usize = 20;

pub struct Header {
    /// The position of each of dealbot's columns that the export has.
    pub columns: HashMap<&'static str, usize>,
    /// How many fields the header has, whether or not they are dealbot's.
    pub width: usize,
}

/// Where the header is, and how its fields are separated.
struct Location {
    separator: u8,
    row: usize,
}

/// The header, and a reader that stands at the row after it.
pub fn read(file: &mut File) -> Result<(Header, Reader<File>)> {
    let location = locate(file)?.context(
        "it has no header with dealbot's columns. It must be CSV, in UTF-8 or marked UTF-16",
    )?;
    let mut reader = csv_reader(file, location.separator)?;
    let record = reader.byte_records().nth(location.row);
    let record = record.context("the header is gone")??;
    Ok((parse(&record)?, reader))
}

/// The header is the row that names the most columns, under any separator.
fn locate(file: &mut File) -> Result<Option<Location>> {
    let mut best = None;
    let mut most_named = 0;
    for separator in SEPARATORS {
        let mut reader = csv_reader(file, separator)?;
        for (row, record) in reader.byte_records().take(TITLE_ROWS + 1).enumerate() {
            let named = record?.iter().filter_map(column_named).count();
            if named > most_named {
                most_named = named;
                best = Some(Location { separator, row });
            }
        }
    }
    Ok(best)
}

fn parse(record: &ByteRecord) -> Result<Header> {
    let mut columns = HashMap::new();
    for (index, field) in record.iter().enumerate() {
        if let Some(name) = column_named(field) {
            let earlier = columns.insert(name, index);
            ensure!(earlier.is_none(), "it has two columns called {name}");
        }
    }
    let mut missing = REQUIRED.to_vec();
    missing.retain(|name| !columns.contains_key(name));
    ensure!(
        missing.is_empty(),
        "its header lacks {}",
        missing.join(", ")
    );
    Ok(Header {
        columns,
        width: record.len(),
    })
}

fn csv_reader(file: &mut File, separator: u8) -> Result<Reader<File>> {
    file.rewind()?;
    let reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(file.try_clone()?);
    Ok(reader)
}

/// The column that a field names, in any letter case and with any marks between its words.
fn column_named(field: &[u8]) -> Option<&'static str> {
    // UTF-16 without a byte order mark has a NUL beside each letter, and must not pass for UTF-8.
    if field.contains(&0) {
        return None;
    }
    let letters = letters_of(field);
    let mut names = REQUIRED.into_iter().chain(OPTIONAL);
    names.find(|name| letters_of(name.as_bytes()) == letters)
}

fn letters_of(name: &[u8]) -> Vec<u8> {
    let mut letters = name.to_ascii_lowercase();
    letters.retain(u8::is_ascii_alphanumeric);
    letters
}
