//! The providers: Curio's HTTP API.
//!
//! A provider keeps no copy of the chain. It reads its sets and the fate of its transactions from the head, so it
//! follows a reorg at once. Only of a new set does it learn late.

mod advertising;
mod behaviour;
mod data_sets;
mod learning;
mod retrieval;
mod sending;
mod store;
mod termination;
mod throttle;
mod uploads;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use alloy::primitives::{Address, B256, Bytes};
use axum::{
    http::{StatusCode, header::LOCATION},
    response::{IntoResponse, Response},
};
use serde::de::DeserializeOwned;
use slotkeeper_domain::ids::{DataSetId, ProviderId};
use slotkeeper_filecoin::piece::PieceCid;
use url::Url;
use uuid::Uuid;

use self::{
    advertising::Advertisements, sending::Sent, store::Holding, termination::Termination,
    throttle::Throttle, uploads::Upload,
};
use crate::{
    chain::{Chain, Transaction},
    contracts::DataSet,
    ipni::Indexer,
    server::{Refusal, Reply, RequestInfo, parse},
};

pub use self::{
    advertising::Progress,
    behaviour::{Behaviour, Generation, Proofs, Relay, Sending},
    learning::SetKey,
    store::Store,
    throttle::Offenses,
    uploads::MAX_PIECE_BYTES,
};

/// What one provider remembers.
pub struct Curio {
    id: ProviderId,
    pub address: Address,
    pub url: Url,
    pub behaviour: Behaviour,
    pub throttle: Throttle,
    pub unrecoverable: HashSet<SetKey>,
    pub forgotten: HashSet<SetKey>,
    /// How many blocks late it learned of these sets. Its behaviour decides for the others.
    lateness: HashMap<SetKey, u64>,
    advertisements: Advertisements,
    uploads: HashMap<Uuid, Upload>,
    holdings: HashMap<PieceCid, Holding>,
    /// Holdings that its database lists and its disks lack.
    unreadable: HashSet<PieceCid>,
    sent: HashMap<B256, Sent>,
    /// Transactions that it has accepted and the chain has not seen.
    held: Vec<Transaction>,
    terminations: BTreeMap<DataSetId, Termination>,
}

impl Curio {
    pub fn new(id: ProviderId, address: Address, url: Url) -> Self {
        Self {
            id,
            address,
            url,
            behaviour: Behaviour::default(),
            throttle: Throttle::default(),
            unrecoverable: HashSet::new(),
            forgotten: HashSet::new(),
            lateness: HashMap::new(),
            advertisements: Advertisements::default(),
            uploads: HashMap::new(),
            holdings: HashMap::new(),
            unreadable: HashSet::new(),
            sent: HashMap::new(),
            held: Vec::new(),
            terminations: BTreeMap::new(),
        }
    }

    pub fn has_given_up(&self, set: &DataSet) -> bool {
        self.unrecoverable.contains(&set.into())
    }
}

/// A provider at work, with what it can reach.
pub struct Daemon<'a> {
    pub curio: &'a mut Curio,
    pub chain: &'a mut Chain,
    pub store: &'a mut Store,
    pub indexer: &'a mut Indexer,
    pub now: Duration,
    /// Whether proofs go on chain.
    pub proving: bool,
}

impl Daemon<'_> {
    pub fn serve(&mut self, request: &RequestInfo) -> Reply {
        let (segments, body) = (request.segments(), &request.body);
        if segments.first() == Some(&"pdp") {
            self.curio.throttle.admit(self.now)?;
        }
        let relays = self.curio.behaviour.generation == Generation::New;
        match (request.method.as_str(), segments.as_slice()) {
            ("GET", ["pdp", "ping"]) if self.curio.behaviour.alerting => Err(Refusal::logged(
                StatusCode::SERVICE_UNAVAILABLE,
                "Service Unavailable",
            )),
            ("GET", ["pdp", "ping"]) => Ok("curio-pdp".into_response()),
            ("POST", ["pdp", "piece"]) => self.announce_upload(body),
            ("PUT", ["pdp", "piece", "upload", upload]) => self.receive_announced(upload, body),
            ("POST", ["pdp", "piece", "uploads"]) => Ok(self.open_stream()),
            ("PUT", ["pdp", "piece", "uploads", upload]) => self.receive_stream(upload, body),
            ("POST", ["pdp", "piece", "uploads", upload]) => self.finish_stream(upload, body),
            ("GET", ["pdp", "piece"]) => {
                self.find_piece(&request.query("pieceCid").unwrap_or_default())
            }
            ("GET", ["pdp", "piece", cid, "status"]) => self.piece_status(cid),
            ("POST", ["pdp", "data-sets"]) => self.create(json(body)?),
            ("POST", ["pdp", "data-sets", "create-and-add"]) => self.create_and_add(json(body)?),
            ("GET", ["pdp", "data-sets", "created", hash]) => {
                self.creation_status(parse(hash, "txHash")?)
            }
            ("GET", ["pdp", "data-sets", set]) => self.describe(set_id(set)?),
            ("POST", ["pdp", "data-sets", set, "pieces"]) => self.add_pieces(set_id(set)?, body),
            ("GET", ["pdp", "data-sets", set, "pieces", "added", hash]) => {
                self.addition_status(set_id(set)?, parse(hash, "txHash")?)
            }
            ("GET", ["pdp", "data-sets", set, "pieces", piece]) => {
                self.describe_piece(set_id(set)?, parse(piece, "piece ID")?)
            }
            ("DELETE", ["pdp", "data-sets", set, "pieces", piece]) => {
                self.remove_pieces(set_id(set)?, parse(piece, "piece ID")?, json(body)?)
            }
            ("POST", ["pdp", "data-sets", set, "terminate"]) if relays => {
                self.terminate(set_id(set)?, json(body)?)
            }
            ("GET", ["pdp", "data-sets", set, "terminate"]) if relays => {
                self.termination_status(set_id(set)?)
            }
            ("GET" | "HEAD", ["piece", cid]) => self.retrieve_piece(cid),
            ("GET" | "HEAD", ["ipfs", cid]) => self.retrieve_block(cid, request),
            _ => Err(Refusal::not_found("404 page not found")),
        }
    }

    fn set(&self, id: DataSetId) -> Reply<&DataSet> {
        let known = self
            .chain
            .state()
            .live_set(id)
            .filter(|set| self.curio.knows(set, self.chain.head()));
        known.ok_or_else(|| Refusal::not_found("Data set not found"))
    }

    /// A 201. Its `Location` is a path without a host.
    fn created(&self, path: &str) -> Response {
        (StatusCode::CREATED, [(LOCATION, format!("/pdp/{path}"))]).into_response()
    }
}

fn json<T: DeserializeOwned>(body: &[u8]) -> Reply<T> {
    serde_json::from_slice(body)
        .map_err(|error| Refusal::bad_request(format!("Invalid request body: {error}")))
}

fn set_id(text: &str) -> Reply<DataSetId> {
    parse(text, "data set ID")
}

fn extra_data(hex: &str) -> Reply<Bytes> {
    hex.parse()
        .map_err(|_| Refusal::bad_request("Invalid extraData format (must be hex encoded)"))
}
