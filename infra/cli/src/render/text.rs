//! Tables and pieces of text that several answers use.

use comfy_table::{Table, presets};
use slotkeeper_domain::time::Timestamp;

/// `text` without what could move the cursor, recolour the terminal or reverse the line.
/// Line breaks stay.
pub fn printable(text: &str) -> String {
    text.replace(is_unprintable, "\u{fffd}")
}

fn is_unprintable(character: char) -> bool {
    let sets_direction = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    sets_direction || (character.is_control() && character != '\n')
}

/// Someone else's text, made printable and kept to one line.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', " ")
}

/// Columns under `header`, or `if_empty` when there are no rows.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    if_empty: &str,
) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header);
    for row in rows {
        table.add_row(row.map(|cell| one_line(&cell)));
    }
    if table.is_empty() {
        return if_empty.to_owned();
    }
    table.trim_fmt()
}

/// How to get the next page, if there may be one.
pub fn next_page_hint(next: &Option<String>) -> String {
    match next {
        Some(next) => format!("\n\nFor more, add --after '{next}'"),
        None => String::new(),
    }
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// A date and a time to the second, in UTC.
pub fn date_time(time: Timestamp) -> String {
    time.strftime("%F %T").to_string()
}
