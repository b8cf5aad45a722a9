//! The response of an untrusted server, read to its end within a limit.
//!
//! Whatever does not fit what the caller expects becomes an [`HttpError::Unexpected`] that quotes
//! the start of the body.

use std::{borrow::Cow, str::FromStr};

use reqwest::{Response, StatusCode, header::LOCATION};
use serde::de::DeserializeOwned;
use slotkeeper_domain::text;

use super::{error::HttpError, read_body};

/// A whole response.
#[derive(Debug)]
pub struct Reply {
    /// Its HTTP status, which may be one of failure.
    pub status: StatusCode,
    /// The last segment of its `Location`. The rest is dropped, so a `Location` cannot lead
    /// anywhere else.
    pub created: Option<String>,
    /// Its whole body.
    pub body: Vec<u8>,
}

impl Reply {
    /// Fails as soon as the body is longer than `limit` bytes.
    pub(super) async fn read(response: Response, limit: usize) -> Result<Self, HttpError> {
        let status = response.status();
        let created = last_segment_of_location(&response);
        let Some(body) = read_body(response, limit).await? else {
            return Err(HttpError::TooLarge(limit));
        };
        Ok(Self {
            status,
            created,
            body,
        })
    }

    /// The id of what the server has created, if it answered 201 with one.
    pub(crate) fn created_id<T: FromStr>(&self) -> Option<T> {
        if self.status != StatusCode::CREATED {
            return None;
        }
        self.created.as_deref()?.parse().ok()
    }

    /// The body as text.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    /// The body of a 200 response as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, HttpError> {
        if self.status != StatusCode::OK {
            return Err(self.unexpected());
        }
        serde_json::from_slice(&self.body).map_err(|_| self.unexpected())
    }

    /// Whether the body has `phrase`, which must be in lower case, in any case.
    pub fn says(&self, phrase: &str) -> bool {
        self.text().to_lowercase().contains(phrase)
    }

    /// This response, if its status is one of success.
    pub fn successful(self) -> Result<Self, HttpError> {
        if self.status.is_success() {
            Ok(self)
        } else {
            Err(self.unexpected())
        }
    }

    /// This response as an error.
    pub fn unexpected(&self) -> HttpError {
        HttpError::Unexpected(self.status.as_u16(), text::quoted(&self.text()))
    }
}

fn last_segment_of_location(response: &Response) -> Option<String> {
    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    location.rsplit('/').next().map(str::to_owned)
}
