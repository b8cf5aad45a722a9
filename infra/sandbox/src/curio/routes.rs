//! Routes a request to its handler, by Curio's methods and paths.
//!
//! The throttle sees every request under `/pdp` first. Retrieval is never throttled.

use axum::{http::StatusCode, response::IntoResponse};

use super::{
    behaviour::Generation,
    daemon::Daemon,
    wire::{parse_json, parse_set_id},
};
use crate::http::{HttpError, Reply, RequestInfo, parse};

impl Daemon<'_> {
    pub fn serve(&mut self, request: &RequestInfo) -> Reply {
        let segments = request.segments();
        if segments.first() == Some(&"pdp") {
            self.curio.throttle.admit(self.now)?;
        }
        match (request.method.as_str(), segments.as_slice()) {
            ("GET", ["pdp", "ping"]) => self.ping(),
            (_, ["pdp", "piece", route @ ..]) => self.serve_piece(request, route),
            (_, ["pdp", "data-sets", route @ ..]) => self.serve_data_sets(request, route),
            ("GET" | "HEAD", ["piece", cid]) => self.retrieve_piece(cid),
            ("GET" | "HEAD", ["ipfs", cid]) => self.retrieve_block(cid, request),
            _ => Err(no_such_route()),
        }
    }

    fn ping(&self) -> Reply {
        if self.curio.behaviour.alerting {
            let status = StatusCode::SERVICE_UNAVAILABLE;
            return Err(HttpError::logged(status, "Service Unavailable"));
        }
        Ok("curio-pdp".into_response())
    }

    /// `route` is what follows `/pdp/piece`.
    fn serve_piece(&mut self, request: &RequestInfo, route: &[&str]) -> Reply {
        let body = &request.body;
        match (request.method.as_str(), route) {
            ("POST", []) => self.announce_upload(body),
            ("PUT", ["upload", upload]) => self.receive_announced(upload, body),
            ("POST", ["uploads"]) => Ok(self.open_stream()),
            ("PUT", ["uploads", upload]) => self.receive_stream(upload, body),
            ("POST", ["uploads", upload]) => self.finish_stream(upload, body),
            ("GET", []) => self.find_piece(&request.query("pieceCid").unwrap_or_default()),
            ("GET", [cid, "status"]) => self.piece_status(cid),
            _ => Err(no_such_route()),
        }
    }

    /// `route` is what follows `/pdp/data-sets`.
    fn serve_data_sets(&mut self, request: &RequestInfo, route: &[&str]) -> Reply {
        let body = &request.body;
        let relays = self.curio.behaviour.generation == Generation::New;
        match (request.method.as_str(), route) {
            ("POST", []) => self.create(parse_json(body)?),
            ("POST", ["create-and-add"]) => self.create_and_add(parse_json(body)?),
            ("GET", ["created", hash]) => self.creation_status(parse(hash, "txHash")?),
            ("GET", [set]) => self.describe(parse_set_id(set)?),
            ("POST", [set, "pieces"]) => self.add_pieces(parse_set_id(set)?, body),
            ("GET", [set, "pieces", "added", hash]) => {
                self.addition_status(parse_set_id(set)?, parse(hash, "txHash")?)
            }
            ("GET", [set, "pieces", piece]) => {
                self.describe_piece(parse_set_id(set)?, parse(piece, "piece ID")?)
            }
            ("DELETE", [set, "pieces", piece]) => {
                let set = parse_set_id(set)?;
                let piece = parse(piece, "piece ID")?;
                self.remove_pieces(set, piece, parse_json(body)?)
            }
            ("POST", [set, "terminate"]) if relays => {
                self.terminate(parse_set_id(set)?, parse_json(body)?)
            }
            ("GET", [set, "terminate"]) if relays => self.termination_status(parse_set_id(set)?),
            _ => Err(no_such_route()),
        }
    }
}

fn no_such_route() -> HttpError {
    HttpError::not_found("404 page not found")
}
