//! A temporary copy of an export, in UTF-8 and with `\n` for every line end, within fields too.
//!
//! Unlike the original, which may be a pipe, the copy can be read more than once.

use std::{
    fs::File,
    io::{BufRead, BufReader, BufWriter, Write},
};

use anyhow::Result;
use encoding_rs_io::DecodeReaderBytesBuilder;

/// The end of every copy. It reads as a blank row, unless a quote that is never closed has made it
/// part of a field.
pub const END: &[u8] = b"\n \n";

pub fn create(source: File) -> Result<File> {
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source);
    let mut copy = BufWriter::new(tempfile::tempfile()?);
    for line in BufReader::new(decoded).split(b'\n') {
        let line = line?;
        let line = line.strip_suffix(b"\r").unwrap_or(&line);
        for part in line.split(|&byte| byte == b'\r') {
            copy.write_all(part)?;
            copy.write_all(b"\n")?;
        }
    }
    copy.write_all(END)?;
    Ok(copy.into_inner()?)
}
