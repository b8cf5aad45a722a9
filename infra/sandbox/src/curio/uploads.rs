//! The two ways to upload a piece: with its CID announced first, or streamed and named afterwards.
//!
//! Either way, a piece is stored only if its bytes match its CID.

use axum::{
    Json,
    body::Bytes,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use serde_json::json;
use slotkeeper_filecoin::piece::PieceCid;
use uuid::Uuid;

use super::{
    daemon::Daemon,
    records::Upload,
    wire::{created, parse_json},
};
use crate::http::{HttpError, Reply, parse};

const MIN_PIECE_BYTES: u64 = 127;
pub const MAX_PIECE_BYTES: u64 = 1_065_353_216;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Named {
    piece_cid: PieceCid,
}

impl Daemon<'_> {
    pub(super) fn announce_upload(&mut self, body: &[u8]) -> Reply {
        let Named { piece_cid } = parse_json(body)?;
        check_size(piece_cid.raw_size())?;
        if self.curio.has_bytes(&piece_cid, self.now) {
            return Ok(found(&piece_cid));
        }
        Ok(self.open("upload", Upload::Announced(piece_cid)))
    }

    pub(super) fn receive_announced(&mut self, upload: &str, bytes: &Bytes) -> Reply {
        let id = parse(upload, "upload UUID")?;
        let cid = match self.curio.uploads.get(&id) {
            Some(Upload::Announced(cid)) => cid.clone(),
            Some(Upload::Received) => {
                return Err(HttpError::new(
                    StatusCode::CONFLICT,
                    "Data has already been uploaded",
                ));
            }
            _ => return Err(HttpError::not_found("Upload UUID not found")),
        };
        if cid.raw_size() != bytes.len() as u64 {
            return Err(HttpError::bad_request(
                "Piece size does not match the expected size",
            ));
        }
        if !self.store.accept(&cid, bytes) {
            return Err(HttpError::bad_request(
                "Computed hash does not match expected hash",
            ));
        }
        self.curio.uploads.insert(id, Upload::Received);
        self.curio.receive(cid, self.now);
        Ok(StatusCode::NO_CONTENT.into_response())
    }

    pub(super) fn open_stream(&mut self) -> Response {
        self.open("uploads", Upload::Streaming(None))
    }

    pub(super) fn receive_stream(&mut self, upload: &str, bytes: &Bytes) -> Reply {
        let id = parse(upload, "upload UUID")?;
        let Some(Upload::Streaming(received)) = self.curio.uploads.get_mut(&id) else {
            return Err(HttpError::not_found("404 page not found"));
        };
        check_size(bytes.len() as u64)?;
        *received = Some(bytes.clone());
        Ok(StatusCode::NO_CONTENT.into_response())
    }

    pub(super) fn finish_stream(&mut self, upload: &str, body: &[u8]) -> Reply {
        let id = parse(upload, "upload UUID")?;
        let Some(Upload::Streaming(received)) = self.curio.uploads.get(&id) else {
            return Err(HttpError::not_found("404 page not found"));
        };
        let Named { piece_cid } = parse_json(body)?;
        let bytes = received
            .as_ref()
            .ok_or_else(|| HttpError::internal("Database error"))?;
        if piece_cid.raw_size() != bytes.len() as u64 {
            return Err(HttpError::bad_request(
                "Invalid request body: pieceCid size does not match uploaded piece size",
            ));
        }
        if !self.store.accept(&piece_cid, bytes) {
            return Err(HttpError::bad_request(
                "Invalid request body: pieceCid does not match the calculated pieceCid \
                 for the uploaded piece",
            ));
        }
        self.curio.uploads.remove(&id);
        self.curio.receive(piece_cid, self.now);
        Ok(StatusCode::OK.into_response())
    }

    pub(super) fn find_piece(&self, cid: &str) -> Reply {
        let cid = cid
            .parse()
            .map_err(|error| HttpError::bad_request(format!("Failed to parse CID: {error}")))?;
        if self.curio.finds(&cid, self.now) {
            Ok(found(&cid))
        } else {
            Err(HttpError::not_found("404 page not found"))
        }
    }

    fn open(&mut self, route: &str, upload: Upload) -> Response {
        let id = Uuid::new_v4();
        self.curio.uploads.insert(id, upload);
        created(&format!("piece/{route}/{id}"))
    }
}

fn found(cid: &PieceCid) -> Response {
    Json(json!({ "pieceCid": cid })).into_response()
}

fn check_size(bytes: u64) -> Reply<()> {
    match bytes {
        ..MIN_PIECE_BYTES => Err(HttpError::bad_request(format!(
            "piece data is below the minimum allowed size ({MIN_PIECE_BYTES} bytes)"
        ))),
        MIN_PIECE_BYTES..=MAX_PIECE_BYTES => Ok(()),
        _ => Err(HttpError::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("piece data exceeds the maximum allowed size ({MAX_PIECE_BYTES} bytes)"),
        )),
    }
}
