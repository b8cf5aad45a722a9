//! Keeping a node's URL, any part of which may be a token, out of what is stored and shown.
//!
//! A node or a proxy may echo the request in an error. Every longer run of letters and digits from
//! the URL is blanked out of such text, in any letter case.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use slotkeeper_domain::text;
use url::Url;

/// Shorter runs of letters and digits in a URL, such as `rpc` and `v1`, are too common to hide.
const SHORTEST_SECRET: usize = 4;
/// No more of a node's message is searched or kept. A revert's reason comes well within it.
const MAX_MESSAGE_BYTES: usize = 16 * 1024;

/// Every run of letters and digits that an echo of a URL could hold, however it was encoded.
/// Longest first.
#[derive(Clone)]
pub struct Secrets(Arc<[String]>);

impl Secrets {
    pub fn of(url: &Url) -> Self {
        let written = &url[url::Position::BeforeUsername..];
        let decoded = percent_encoding::percent_decode_str(written).decode_utf8_lossy();
        let header = basic_credentials(url);
        let mut secrets = Vec::new();
        for form in [written, &decoded, &header] {
            for run in form.split(|letter: char| !letter.is_ascii_alphanumeric()) {
                if run.len() >= SHORTEST_SECRET {
                    secrets.push(run.to_ascii_lowercase());
                }
            }
        }
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self(secrets.into())
    }

    /// The start of `message`, with each secret replaced by an ellipsis.
    pub fn hide(&self, message: &str) -> String {
        let mut message = text::shortened(message, MAX_MESSAGE_BYTES);
        for secret in self.0.iter() {
            while let Some(start) = message.to_ascii_lowercase().find(secret) {
                message.replace_range(start..start + secret.len(), "…");
            }
        }
        message
    }
}

/// The URL's user and password, as the `Authorization` header carries them.
fn basic_credentials(url: &Url) -> String {
    let written = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let decoded: Vec<u8> = percent_encoding::percent_decode_str(&written).collect();
    BASE64_STANDARD.encode(decoded)
}
