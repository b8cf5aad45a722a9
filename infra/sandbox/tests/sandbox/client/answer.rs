//! An HTTP response, read whole, with the assertions that tests make on it.

use alloy::{primitives::Bytes, sol_types::SolError};
use reqwest::header::HeaderMap;
use serde_json::Value;

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {}", self.text()))
    }

    #[track_caller]
    pub fn location(&self) -> &str {
        assert_eq!(self.status, 201, "{}", self.text());
        self.headers["location"].to_str().unwrap()
    }

    #[track_caller]
    pub fn assert(&self, status: u16, text: &str) {
        assert!(
            self.status == status && self.text().contains(text),
            "{} {}",
            self.status,
            self.text()
        );
    }

    #[track_caller]
    pub fn assert_reverts<E: SolError>(&self) {
        self.assert(500, &format!("revert reason=[{}", Bytes::from(E::SELECTOR)));
    }
}
