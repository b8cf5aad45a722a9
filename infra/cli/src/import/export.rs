//! A CSV export of dealbot's `deals` table, read row by row or at a row's offset.

use std::{fs::File, path::Path};

use anyhow::{Result, anyhow, bail};
use csv::{ByteRecord, Position, Reader};
use slotkeeper_console::commands::import::DateOrder;
use slotkeeper_domain::checks::import::DealbotRow;

use super::{
    header::{self, Header},
    row, utf8_copy,
};

pub struct Export {
    reader: Reader<File>,
    header: Header,
    dates: Option<DateOrder>,
    /// The row that was read last.
    record: ByteRecord,
}

impl Export {
    /// Reads up to the first row after the header.
    pub fn open(path: &Path, dates: Option<DateOrder>) -> Result<Self> {
        let mut copy = utf8_copy::create(File::open(path)?)?;
        let (header, reader) = header::read(&mut copy)?;
        Ok(Self {
            reader,
            header,
            dates,
            record: ByteRecord::new(),
        })
    }

    /// Where the next row starts, and that row or what is wrong with it. Blank rows are skipped.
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
            // The line is counted back from the record's end, since the reader's own line for a
            // record is that of the empty lines before it.
            let breaks = fields.iter().filter(|&&byte| byte == b'\n').count() as u64;
            let line = self.reader.position().line() - breaks;
            if fields.ends_with(utf8_copy::END) && self.is_at_end()? {
                bail!("a quote in the row at line {line} is never closed");
            }
            // The reader has also passed the line break that ends the row.
            let line = line - 1;
            let row = self.parse().map_err(|why| format!("line {line}: {why}"));
            return Ok(Some((offset, row)));
        }
    }

    /// A row that [`Self::next_row`] has found good.
    pub fn row_at(&mut self, offset: u64) -> Result<DealbotRow> {
        let mut position = Position::new();
        position.set_byte(offset);
        self.reader.seek(position)?;
        self.reader.read_byte_record(&mut self.record)?;
        self.parse().map_err(|why| anyhow!(why))
    }

    fn is_at_end(&self) -> Result<bool> {
        let length = self.reader.get_ref().metadata()?.len();
        Ok(self.reader.position().byte() == length)
    }

    fn parse(&self) -> Result<DealbotRow, String> {
        row::parse(&self.header, &self.record, self.dates)
    }
}
