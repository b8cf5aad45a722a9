//! The storage providers, which speak the HTTP API of Curio, the software that real ones run.
//!
//! A provider keeps no copy of the chain. It reads its sets and its transactions' receipts from the
//! head, so it follows a reorg at once. Only a new set takes it some blocks to notice.

mod advertising;
mod behaviour;
mod daemon;
mod data_sets;
mod learning;
mod listing;
mod order;
mod piece_status;
mod records;
mod removal;
mod retrieval;
mod routes;
mod sending;
mod state;
mod storage;
mod store;
mod termination;
mod throttle;
mod transaction_status;
mod uploads;
mod wire;

pub use self::{
    behaviour::{Behaviour, Generation, Proofs, Relay, Sending},
    daemon::Daemon,
    records::{Progress, SetKey},
    state::Curio,
    store::Store,
    throttle::Offenses,
    uploads::MAX_PIECE_BYTES,
};
