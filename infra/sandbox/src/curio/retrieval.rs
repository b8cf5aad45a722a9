//! The routes that give content back: a whole piece, or one IPFS block of a piece.
//!
//! A piece is served once the provider finds it. Its blocks are served only once it is indexed.

use axum::{
    body::Bytes,
    http::header::{ACCEPT, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use cid::Cid;

use super::daemon::Daemon;
use crate::http::{HttpError, Reply, RequestInfo, parse};

const RAW_BLOCK: &str = "application/vnd.ipld.raw";

impl Daemon<'_> {
    pub(super) fn retrieve_piece(&self, cid: &str) -> Reply {
        let cid = parse(cid, "piece CID")?;
        let readable = self.curio.finds(&cid, self.now) && self.curio.can_read(&cid);
        match self.store.piece(&cid) {
            Some(bytes) if readable => Ok(self.content("application/octet-stream", bytes)),
            _ => Err(HttpError::not_found("piece not found")),
        }
    }

    pub(super) fn retrieve_block(&self, cid: &str, request: &RequestInfo) -> Reply {
        let cid: Cid = parse(cid, "CID")?;
        let accepts_raw = request
            .headers
            .get(ACCEPT)
            .is_some_and(|accept| accept == RAW_BLOCK);
        if !accepts_raw && request.query("format").as_deref() != Some("raw") {
            return Err(HttpError::bad_request("the sandbox serves only raw blocks"));
        }
        for (piece, block) in self.store.block(&cid.hash().to_bytes()) {
            if self.indexed_at(piece).is_some() && self.curio.can_read(piece) {
                return Ok(self.content(RAW_BLOCK, block));
            }
        }
        Err(HttpError::not_found("block not found"))
    }

    fn content(&self, content_type: &'static str, bytes: &Bytes) -> Response {
        let corrupt = self.curio.behaviour.serves_wrong_bytes;
        let bytes = if corrupt {
            bytes.iter().map(|byte| !byte).collect()
        } else {
            bytes.clone()
        };
        ([(CONTENT_TYPE, content_type)], bytes).into_response()
    }
}
