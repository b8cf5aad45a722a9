//! Other people's text, made safe to store and show.

use std::{error::Error, iter};

const MAX_QUOTED_BYTES: usize = 300;

/// `text` in quotes, with its control characters escaped. It is shortened afterwards, since escapes are long.
pub fn quoted(text: &str) -> String {
    let start = &text.trim()[..text.trim().floor_char_boundary(MAX_QUOTED_BYTES + 1)];
    let escaped = format!("{start:?}");
    format!(
        "\"{}\"",
        shortened(&escaped[1..escaped.len() - 1], MAX_QUOTED_BYTES)
    )
}

/// At most `bytes` bytes of `text`, and an ellipsis if that is not all.
pub fn shortened(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(bytes)])
}

/// The innermost cause of `error`, which is the one that tells an operator something.
pub fn root_cause(error: &dyn Error) -> String {
    iter::successors(Some(error), |&error| error.source())
        .last()
        .unwrap_or(error)
        .to_string()
}
