//! A handler's result, and the plain-text error that Curio and the IPNI indexer both send.

use std::str::FromStr;

use axum::{
    http::{StatusCode, header::RETRY_AFTER},
    response::{AppendHeaders, IntoResponse, Response},
};

/// The result of an HTTP handler, or of one of its steps.
pub type Reply<T = Response> = Result<T, HttpError>;

/// An error as Go servers write it: one line of plain text.
pub struct HttpError {
    pub status: StatusCode,
    pub text: String,
    /// In seconds.
    pub retry_after: Option<u64>,
}

impl HttpError {
    pub fn new(status: StatusCode, text: impl Into<String>) -> Self {
        Self {
            status,
            text: text.into(),
            retry_after: None,
        }
    }

    pub fn bad_request(text: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, text)
    }

    pub fn not_found(text: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, text)
    }

    /// Curio ends these with the id of the error in its log.
    pub fn logged(status: StatusCode, text: impl Into<String>) -> Self {
        let log_id = uuid::Uuid::new_v4();
        Self::new(status, format!("{} [eid: {log_id}]", text.into()))
    }

    pub fn internal(text: impl Into<String>) -> Self {
        Self::logged(StatusCode::INTERNAL_SERVER_ERROR, text)
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let headers = AppendHeaders(self.retry_after.map(|seconds| (RETRY_AFTER, seconds)));
        (self.status, headers, self.text + "\n").into_response()
    }
}

/// Reads a segment of a path.
pub fn parse<T: FromStr>(text: &str, name: &str) -> Reply<T> {
    text.parse()
        .map_err(|_| HttpError::bad_request(format!("Invalid {name} format")))
}
