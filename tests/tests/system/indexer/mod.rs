//! Tests of the indexer, and the helpers that they share: what it stores, how it rolls back, how it
//! handles a node's limits and wrong answers, and what its rows add up to.

mod answers;
mod checks;
mod gaps;
mod limits;
mod progress;
mod proving;
mod rollback;
mod rows;

use alloy::{primitives::Log, sol_types::SolEvent};
use serde_json::Value;
use slotkeeper_domain::ids::{DataSetId, ProviderId};
use slotkeeper_sandbox::{NodeKind, addresses::VERIFIER};
use slotkeeper_tests::{Call, Service, World};

const FIRST: ProviderId = ProviderId(1);
const EVERY_KIND: [NodeKind; 3] = [NodeKind::Lotus, NodeKind::Forest, NodeKind::Mixed];

/// Mines a set of the payer's that fills no slot, with `pieces` copies of one piece.
fn plant(world: &World, pieces: usize) -> DataSetId {
    world
        .sandbox
        .plant_set(FIRST, [("purpose", "other")], pieces)
        .unwrap()
}

/// The kinds of a set's events, oldest first.
async fn kinds(world: &World, set: DataSetId) -> Vec<String> {
    world
        .events()
        .await
        .iter()
        .filter(|it| it.data_set_id == Some(set))
        .map(|it| it.fact.to_string())
        .collect()
}

/// The requests to the node and to the table since the last count.
fn requests(world: &World) -> (usize, usize) {
    let calls = world.take_calls();
    let count = |service| calls.iter().filter(|call| call.service == service).count();
    (count(Service::Rpc), count(Service::Table))
}

/// The first and the last block that `call` asks for logs of, if it does.
fn log_range(call: &Call) -> Option<(u64, u64)> {
    let request: Value = serde_json::from_str(&call.body).ok()?;
    let filter = &request["params"][0];
    let bound =
        |name: &str| u64::from_str_radix(filter[name].as_str()?.strip_prefix("0x")?, 16).ok();
    bound("fromBlock").zip(bound("toBlock"))
}

/// How many blocks each request for logs since the last count asked for.
fn widths(world: &World) -> Vec<u64> {
    world
        .take_calls()
        .iter()
        .filter_map(log_range)
        .map(|(from, to)| to - from + 1)
        .collect()
}

fn from_verifier(event: &impl SolEvent) -> Log {
    Log {
        address: VERIFIER,
        data: event.encode_log_data(),
    }
}
