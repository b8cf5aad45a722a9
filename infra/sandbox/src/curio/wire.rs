//! Reads the parts of a request and writes the replies that several of Curio's routes share.
//!
//! Bad input is a 400 with Curio's own text.

use alloy::primitives::Bytes;
use axum::{
    http::{StatusCode, header::LOCATION},
    response::{IntoResponse, Response},
};
use serde::de::DeserializeOwned;
use slotkeeper_domain::ids::DataSetId;

use crate::{
    contracts::Failure,
    http::{HttpError, Reply, parse},
};

pub(super) fn parse_json<T: DeserializeOwned>(body: &[u8]) -> Reply<T> {
    serde_json::from_slice(body)
        .map_err(|error| HttpError::bad_request(format!("Invalid request body: {error}")))
}

pub(super) fn parse_extra_data(hex: &str) -> Reply<Bytes> {
    hex.parse()
        .map_err(|_| HttpError::bad_request("Invalid extraData format (must be hex encoded)"))
}

pub(super) fn parse_set_id(text: &str) -> Reply<DataSetId> {
    parse(text, "data set ID")
}

/// A 201. Its `Location` is a path without a host.
pub(super) fn created(path: &str) -> Response {
    (StatusCode::CREATED, [(LOCATION, format!("/pdp/{path}"))]).into_response()
}

/// The reply when a transaction is not sent because it would revert.
pub(super) fn not_sent(failure: Failure) -> HttpError {
    HttpError::internal(format!(
        "Failed to send transaction: failed to estimate gas: {failure}"
    ))
}

pub(super) fn too_many(count: usize, call: &str, limit: usize) -> HttpError {
    HttpError::bad_request(format!(
        "piece count ({count}) exceeds the maximum allowed per {call} call ({limit})"
    ))
}
