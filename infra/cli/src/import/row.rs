//! One row of an export, read by the names of its columns. An error names the column at fault.

use csv::ByteRecord;
use slotkeeper_console::commands::import::DateOrder;
use slotkeeper_domain::{
    checks::import::{DealbotRow, MAX_MESSAGE_CHARS},
    ids::{DataSetId, PieceId},
    text,
};

use super::{
    header::Header,
    values::{self, Parsed},
};

/// What programs write for SQL's NULL.
const NULLS: [&str; 6] = ["", "null", "[null]", "\\n", "nan", "none"];

struct Fields<'a> {
    header: &'a Header,
    record: &'a ByteRecord,
}

pub fn parse(
    header: &Header,
    record: &ByteRecord,
    dates: Option<DateOrder>,
) -> Result<DealbotRow, String> {
    let fields = Fields { header, record };
    fields.check_count()?;
    let time = |text: &str| values::time(text, dates);
    let message = |text: &str| Ok(text.chars().take(MAX_MESSAGE_CHARS).collect());
    let row = DealbotRow {
        network: fields.required("network", |text| {
            text.parse()
                .map_err(|_| "is not mainnet, calibration or devnet")
        })?,
        wallet_address: fields.required("wallet_address", values::address)?,
        sp_address: fields.required("sp_address", values::address)?,
        data_set_id: fields
            .optional("data_set_id", values::whole)?
            .map(DataSetId),
        piece_id: fields.optional("piece_id", values::whole)?.map(PieceId),
        piece_cid: fields.optional("piece_cid", |text| Ok(text.to_ascii_lowercase()))?,
        root_cid: fields.optional("metadata", values::root_cid)?.flatten(),
        file_name: fields.optional("file_name", |text| Ok(text.to_owned()))?,
        file_size: fields.optional("file_size", values::whole)?,
        tx_hash: fields.optional("transaction_hash", values::hash)?,
        status: fields.required("status", |text| {
            text.parse().map_err(|_| "is not one of dealbot's statuses")
        })?,
        error_message: fields.optional("error_message", message)?,
        created_at: fields.required("created_at", time)?,
        cleaned_up: fields.required("cleaned_up", values::boolean)?,
        cleaned_up_at: fields.optional("cleaned_up_at", time)?,
    };
    row.check()?;
    Ok(row)
}

impl Fields<'_> {
    /// A row may have blank fields beyond the header's, and may lack fields that are not dealbot's.
    fn check_count(&self) -> Result<(), String> {
        let found = self.record.len();
        let width = self.header.width;
        let mut extra_fields = self.record.iter().skip(width);
        let has_too_many = extra_fields.any(|field| !field.trim_ascii().is_empty());
        let has_too_few = self.header.columns.values().any(|&index| index >= found);
        if has_too_many || has_too_few {
            return Err(format!("it has {found} fields, and the header has {width}"));
        }
        Ok(())
    }

    fn required<T>(&self, column: &str, parse: impl Fn(&str) -> Parsed<T>) -> Result<T, String> {
        let value = self.optional(column, parse)?;
        value.ok_or_else(|| format!("{column} is empty"))
    }

    fn optional<T>(
        &self,
        column: &str,
        parse: impl Fn(&str) -> Parsed<T>,
    ) -> Result<Option<T>, String> {
        let Some(&index) = self.header.columns.get(column) else {
            return Ok(None);
        };
        let Ok(field) = str::from_utf8(&self.record[index]) else {
            return Err(format!("{column} is not UTF-8; save the file as CSV UTF-8"));
        };
        let field = field.trim();
        if NULLS.iter().any(|null| field.eq_ignore_ascii_case(null)) {
            return Ok(None);
        }
        match parse(field) {
            Ok(value) => Ok(Some(value)),
            Err(why) => Err(format!("{column} {} {why}", text::quoted(field))),
        }
    }
}
