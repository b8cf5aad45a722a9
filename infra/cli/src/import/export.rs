//! A CSV export of dealbot's `deals` table: its header, and its rows by the names of their columns.

use std::{
    collections::HashMap,
    fs::File,
    io::{BufRead, BufReader, BufWriter, Seek, Write},
    path::Path,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::{ByteRecord, Position, Reader, ReaderBuilder};
use encoding_rs_io::DecodeReaderBytesBuilder;
use slotkeeper_console::commands::import::DateOrder;
use slotkeeper_domain::{
    checks::import::{DealbotRow, MAX_MESSAGE_CHARS},
    ids::{DataSetId, PieceId},
    text,
};

use super::values;

/// Without any of these, a row's key or its standing would be a guess.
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
/// What programs write for SQL's NULL.
const NULLS: [&str; 6] = ["", "null", "[null]", "\\n", "nan", "none"];

pub struct Export {
    reader: Reader<File>,
    record: ByteRecord,
    columns: HashMap<&'static str, usize>,
    width: usize,
    dates: Option<DateOrder>,
}

impl Export {
    /// Reads up to the header, which is the row that names the most columns under any separator.
    pub fn open(path: &Path, dates: Option<DateOrder>) -> Result<Self> {
        let mut text = as_utf8_lines(File::open(path)?)?;
        let mut best = (0, SEPARATORS[0], 0);
        for separator in SEPARATORS {
            for (index, record) in reader(&mut text, separator)?
                .byte_records()
                .take(TITLE_ROWS + 1)
                .enumerate()
            {
                let named = record?.iter().filter_map(column_named).count();
                best = if named > best.0 {
                    (named, separator, index)
                } else {
                    best
                };
            }
        }
        let (named, separator, index) = best;
        ensure!(
            named > 0,
            "it has no header with dealbot's columns. It must be CSV, in UTF-8 or marked UTF-16"
        );
        let mut reader = reader(&mut text, separator)?;
        let header = reader
            .byte_records()
            .nth(index)
            .context("the header is gone")??;

        let mut columns = HashMap::new();
        for (index, name) in header
            .iter()
            .enumerate()
            .filter_map(|(index, it)| Some((index, column_named(it)?)))
        {
            ensure!(
                columns.insert(name, index).is_none(),
                "it has two columns called {name}"
            );
        }
        let missing: Vec<_> = REQUIRED
            .into_iter()
            .filter(|name| !columns.contains_key(name))
            .collect();
        ensure!(
            missing.is_empty(),
            "its header lacks {}",
            missing.join(", ")
        );
        Ok(Self {
            reader,
            record: ByteRecord::new(),
            columns,
            width: header.len(),
            dates,
        })
    }

    /// Where the next row starts, and that row or what is wrong with it.
    pub fn next_row(&mut self) -> Result<Option<(u64, Result<DealbotRow, String>)>> {
        loop {
            let offset = self.reader.position().byte();
            if !self.reader.read_byte_record(&mut self.record)? {
                return Ok(None);
            }
            let fields = self.record.as_slice();
            if fields.trim_ascii().is_empty() {
                continue;
            }
            // The reader's own line for a record is that of the empty lines before it.
            let breaks = fields.iter().filter(|&&byte| byte == b'\n').count() as u64;
            let line = self.reader.position().line() - breaks;
            if fields.ends_with(END)
                && self.reader.position().byte() == self.reader.get_ref().metadata()?.len()
            {
                bail!("a quote in the row at line {line} is never closed");
            }
            return Ok(Some((
                offset,
                self.row()
                    .map_err(|why| format!("line {}: {why}", line - 1)),
            )));
        }
    }

    /// A row that [`Self::next_row`] has found good.
    pub fn row_at(&mut self, offset: u64) -> Result<DealbotRow> {
        self.reader.seek(Position::new().set_byte(offset).clone())?;
        self.reader.read_byte_record(&mut self.record)?;
        self.row().map_err(|why| anyhow!(why))
    }

    fn row(&self) -> Result<DealbotRow, String> {
        let (found, width) = (self.record.len(), self.width);
        let overflows = self
            .record
            .iter()
            .skip(width)
            .any(|field| !field.trim_ascii().is_empty());
        if overflows || self.columns.values().any(|&index| index >= found) {
            return Err(format!("it has {found} fields, and the header has {width}"));
        }
        let time = |text: &str| values::time(text, self.dates);
        let row = DealbotRow {
            network: self.required("network", |it| {
                it.parse()
                    .map_err(|_| "is not mainnet, calibration or devnet")
            })?,
            wallet_address: self.required("wallet_address", values::address)?,
            sp_address: self.required("sp_address", values::address)?,
            data_set_id: self.optional("data_set_id", values::whole)?.map(DataSetId),
            piece_id: self.optional("piece_id", values::whole)?.map(PieceId),
            piece_cid: self.optional("piece_cid", |it| Ok(it.to_ascii_lowercase()))?,
            root_cid: self.optional("metadata", values::root_cid)?.flatten(),
            file_name: self.optional("file_name", |it| Ok(it.to_owned()))?,
            file_size: self.optional("file_size", values::whole)?,
            tx_hash: self.optional("transaction_hash", values::hash)?,
            status: self.required("status", |it| {
                it.parse().map_err(|_| "is not one of dealbot's statuses")
            })?,
            error_message: self.optional("error_message", |it| {
                Ok(it.chars().take(MAX_MESSAGE_CHARS).collect())
            })?,
            created_at: self.required("created_at", time)?,
            cleaned_up: self.required("cleaned_up", values::boolean)?,
            cleaned_up_at: self.optional("cleaned_up_at", time)?,
        };
        row.check().map(|()| row)
    }

    fn required<T>(
        &self,
        column: &str,
        parse: impl Fn(&str) -> values::Parsed<T>,
    ) -> Result<T, String> {
        self.optional(column, parse)?
            .ok_or_else(|| format!("{column} is empty"))
    }

    fn optional<T>(
        &self,
        column: &str,
        parse: impl Fn(&str) -> values::Parsed<T>,
    ) -> Result<Option<T>, String> {
        let field = self
            .columns
            .get(column)
            .map_or(&[][..], |&index| &self.record[index]);
        let value = str::from_utf8(field)
            .map_err(|_| format!("{column} is not UTF-8; save the file as CSV UTF-8"))?;
        let value = Some(value.trim())
            .filter(|value| !NULLS.iter().any(|null| value.eq_ignore_ascii_case(null)));
        value
            .map(|value| {
                parse(value).map_err(|why| format!("{column} {} {why}", text::quoted(value)))
            })
            .transpose()
    }
}

/// The end of every copy: a blank row, unless an open quote has swallowed it.
const END: &[u8] = b"\n \n";

/// A copy in UTF-8 with `\n` for every line end, within fields too. It can be read twice, even if `source` is a pipe.
fn as_utf8_lines(source: File) -> Result<File> {
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source);
    let mut copy = BufWriter::new(tempfile::tempfile()?);
    for line in BufReader::new(decoded).split(b'\n') {
        let line = line?;
        for part in line
            .strip_suffix(b"\r")
            .unwrap_or(&line)
            .split(|&byte| byte == b'\r')
        {
            copy.write_all(part)?;
            copy.write_all(b"\n")?;
        }
    }
    copy.write_all(END)?;
    Ok(copy.into_inner()?)
}

fn reader(text: &mut File, separator: u8) -> Result<Reader<File>> {
    text.rewind()?;
    let mut builder = ReaderBuilder::new();
    Ok(builder
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.try_clone()?))
}

/// The column that a header's field names, in any letter case and with any marks between its words.
fn column_named(field: &[u8]) -> Option<&'static str> {
    let letters = |name: &[u8]| {
        Vec::from_iter(
            name.iter()
                .filter(|it| it.is_ascii_alphanumeric())
                .map(u8::to_ascii_lowercase),
        )
    };
    let field = Some(letters(field)).filter(|_| !field.contains(&0))?;
    REQUIRED
        .into_iter()
        .chain(OPTIONAL)
        .find(|name| letters(name.as_bytes()) == field)
}
