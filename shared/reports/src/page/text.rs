//! Pieces of text that several parts of the page use.

use maud::{Markup, html};
use slotkeeper_domain::ids::ProviderId;

const NAME_CHARS: usize = 48;

/// A provider's id, and the name that it gave itself.
pub fn provider_label(id: ProviderId, name: &str) -> Markup {
    html! { span.sk-id { (id) } " " (untrusted(name, NAME_CHARS)) }
}

/// At most `chars` characters of someone else's text. It gets an element of its own, so that
/// right-to-left text cannot reorder what is around it.
pub fn untrusted(text: &str, chars: usize) -> Markup {
    html! { span.sk-foreign dir="auto" { (clipped(text, chars)) } }
}

/// At most `chars` characters of `text`, and an ellipsis if that is not all.
pub fn clipped(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `1 set` or `2 sets`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_counts_characters_and_not_bytes() {
        assert_eq!(clipped("äöü", 3), "äöü");
        assert_eq!(clipped("äöü", 2), "äö…");
    }

    #[test]
    fn untrusted_text_cannot_add_markup() {
        let html = untrusted("<script>", 100).into_string();
        assert!(html.contains("&lt;script&gt;"), "{html}");
    }

    #[test]
    fn only_one_is_singular() {
        let texts = [0, 1, 2].map(|count| counted(count, "set"));
        assert_eq!(texts, ["0 sets", "1 set", "2 sets"]);
    }
}
