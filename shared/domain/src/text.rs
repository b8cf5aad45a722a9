//! Other people's text, made safe to store and show.
//!
//! Providers and nodes can answer with anything. Quoted text has a bounded size, and holds no
//! character that could break a log line or steer a terminal.

use std::error::Error;

/// Enough for an error message, and too little for a whole error page.
const MAX_QUOTED_BYTES: usize = 300;

/// `text` in quotes, with its control characters escaped. It is shortened afterwards, since escapes
/// are long.
pub fn quoted(text: &str) -> String {
    let text = text.trim();
    let start = &text[..text.floor_char_boundary(MAX_QUOTED_BYTES + 1)];
    let escaped = format!("{start:?}");
    let between_quotes = &escaped[1..escaped.len() - 1];
    format!("\"{}\"", shortened(between_quotes, MAX_QUOTED_BYTES))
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
    let mut innermost = error;
    while let Some(source) = innermost.source() {
        innermost = source;
    }
    innermost.to_string()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn shortening_never_splits_a_character_and_marks_only_what_it_cuts() {
        assert_eq!(shortened("aé", 3), "aé");
        assert_eq!(shortened("aé", 2), "a…");
    }

    #[test]
    fn a_quote_is_trimmed_and_shows_its_escapes() {
        assert_eq!(quoted(" a\n\"b\" "), r#""a\n\"b\"""#);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_quote_is_short_and_has_no_control_character(text in "[\\x00-\\x7fé😀]{0,400}") {
            let quote = quoted(&text);
            prop_assert!(quote.len() <= 300 + "\"…\"".len());
            prop_assert!(!quote.contains(char::is_control));
        }
    }
}
