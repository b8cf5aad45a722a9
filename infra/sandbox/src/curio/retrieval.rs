//! The routes that give content back.

use axum::{
    body::Bytes,
    http::header::{ACCEPT, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use cid::Cid;

use super::Daemon;
use crate::server::{Refusal, Reply, RequestInfo, parse};

const RAW_BLOCK: &str = "application/vnd.ipld.raw";

impl Daemon<'_> {
    pub(super) fn retrieve_piece(&self, cid: &str) -> Reply {
        let cid = parse(cid, "piece CID")?;
        let bytes = self
            .store
            .piece(&cid)
            .filter(|_| self.curio.finds(&cid, self.now) && self.curio.can_read(&cid));
        Ok(self.content(
            "application/octet-stream",
            bytes.ok_or_else(|| Refusal::not_found("piece not found"))?,
        ))
    }

    pub(super) fn retrieve_block(&self, cid: &str, request: &RequestInfo) -> Reply {
        let cid: Cid = parse(cid, "CID")?;
        let accepts_raw = request
            .headers
            .get(ACCEPT)
            .is_some_and(|accept| accept == RAW_BLOCK);
        if !accepts_raw && request.query("format").as_deref() != Some("raw") {
            return Err(Refusal::bad_request("the sandbox serves only raw blocks"));
        }
        let mut copies = self.store.block(&cid.hash().to_bytes()).iter();
        let (_, block) = copies
            .find(|(piece, _)| self.indexed_at(piece).is_some() && self.curio.can_read(piece))
            .ok_or_else(|| Refusal::not_found("block not found"))?;
        Ok(self.content(RAW_BLOCK, block))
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
