//! Answers as text for a terminal.

mod advice;
mod index;
mod lists;
mod status;

use comfy_table::{Table, presets};
use slotkeeper_domain::time::Timestamp;

pub use self::{
    advice::{diagnosis, forecast},
    index::{events, indexed},
    lists::{deals, history, holds, imported, outcomes, retired, retiring, run_line},
    status::{grid, status},
};

/// `text` without what could move the cursor, recolour the terminal or reverse the line. Line breaks stay.
pub fn plain(text: &str) -> String {
    let hidden = |letter: char| {
        letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars()
        .map(|letter| {
            if letter != '\n' && hidden(letter) {
                '\u{fffd}'
            } else {
                letter
            }
        })
        .collect()
}

/// Someone else's text, kept to one line.
fn line(text: &str) -> String {
    plain(text).replace('\n', " ")
}

/// Columns under `header`, or `empty` when there are no rows.
fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    empty: &str,
) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| line(&cell))));
    if table.is_empty() {
        empty.to_owned()
    } else {
        table.trim_fmt()
    }
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

fn moment(time: Timestamp) -> String {
    time.strftime("%F %T").to_string()
}
