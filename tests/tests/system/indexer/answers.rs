//! The index stays right when a node repeats logs, or returns some that were not asked for.

use alloy::primitives::{Address, U256};
use serde_json::{Value, json};
use slotkeeper_domain::index::Event;
use slotkeeper_filecoin::contracts::PdpVerifier;
use slotkeeper_sandbox::{
    Fault,
    addresses::{FWSS, VERIFIER},
};
use slotkeeper_tests::{Injection, Setup, World};

use super::{EVERY_KIND, from_verifier, log_range};

/// A world with most kinds of log, and the events that a sound node gives. Its table is empty.
async fn busy_world() -> (World, Vec<Event>) {
    let world = Setup {
        proving_period: Some(24),
        ..Setup::filled(2)
    }
    .start()
    .await;
    world.sandbox.mine(60);
    world
        .sandbox
        .provider_terminates(world.set_in(1, 0))
        .unwrap();
    world.sandbox.mine(2);
    world.index().await;
    let sound = world.events().await;
    world.wipe_table().await;
    (world, sound)
}

async fn all_logs(world: &World) -> Vec<Value> {
    let url = world.sandbox.rpc_url().clone();
    let filter = json!({"fromBlock": "0x0", "toBlock": "latest", "address": [FWSS, VERIFIER]});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "eth_getLogs", "params": [filter]});
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let mut answer: Value = client
        .post(url)
        .json(&request)
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap();
    serde_json::from_value(answer["result"].take()).unwrap()
}

/// Indexes from a node that gives `logs` for any range, and checks that the events are a sound
/// node's.
async fn assert_answer_gives(world: &World, logs: Vec<Value>, sound: &[Event]) {
    world.spoil(
        "eth_getLogs",
        Injection::Sandbox(Fault::RpcResult(json!(logs))),
    );
    assert_eq!(world.index().await.indexer.gaps, []);
    assert_eq!(world.events().await, sound);
}

fn changed(logs: &[Value], field: &str, value: impl Fn(&Value) -> Value) -> Vec<Value> {
    let change = |log: &Value| {
        let mut changed = log.clone();
        changed[field] = value(log);
        changed
    };
    logs.iter().map(change).collect()
}

#[tokio::test]
async fn a_node_that_lists_each_log_twice_gives_the_events_of_a_sound_one() {
    let (world, _) = busy_world().await;
    let set = U256::from(world.set_in(1, 1).0);
    let emptied = from_verifier(&PdpVerifier::DataSetEmpty { setId: set });
    world.sandbox.emit(vec![emptied.clone(), emptied]);
    world.index().await;
    let sound = world.index_contents().await;
    for kind in EVERY_KIND {
        world.wipe_table().await;
        world.sandbox.configure_node(|node| node.kind = kind);
        world
            .sandbox
            .configure_node(|node| node.repeats_logs = true);
        world.index().await;
        assert_eq!(world.index_contents().await, sound);
    }
}

#[tokio::test]
async fn logs_that_come_again_in_other_ranges_and_with_the_head_are_stored_once() {
    let (world, sound) = busy_world().await;
    let everything = Injection::Sandbox(Fault::RpcResult(json!(all_logs(&world).await)));
    let too_wide = Injection::Sandbox(Fault::RpcError(
        -32005,
        "block range exceeds maximum of 20".to_owned(),
    ));
    world.inject(move |call| {
        let (from, to) = log_range(call)?;
        Some(if to - from > 20 {
            too_wide.clone()
        } else {
            everything.clone()
        })
    });
    world.index().await;
    assert_eq!(world.events().await, sound);
}

#[tokio::test]
async fn a_log_that_comes_again_under_another_index_is_stored_once() {
    let (world, sound) = busy_world().await;
    let logs = all_logs(&world).await;
    let again = changed(&logs, "logIndex", |_| json!("0x1000"));
    assert_answer_gives(&world, [logs, again].concat(), &sound).await;
}

#[tokio::test]
async fn distinct_logs_that_share_an_index_are_all_kept() {
    let (world, sound) = busy_world().await;
    let logs = changed(&all_logs(&world).await, "logIndex", |_| json!("0x0"));
    assert_answer_gives(&world, logs, &sound).await;
}

#[tokio::test]
async fn logs_of_another_address_or_of_no_block_are_not_believed() {
    let (world, sound) = busy_world().await;
    let logs = all_logs(&world).await;
    let forged = changed(&logs, "transactionHash", |log| log["blockHash"].clone());
    let of_a_stranger = changed(&forged, "address", |_| json!(Address::repeat_byte(7)));
    let of_the_other_contract = changed(&forged, "address", |log| {
        let is_from_fwss =
            serde_json::from_value::<Address>(log["address"].clone()).unwrap() == FWSS;
        json!(if is_from_fwss { VERIFIER } else { FWSS })
    });
    let pending = changed(&forged, "blockNumber", |_| Value::Null);
    let removed = changed(&forged, "removed", |_| json!(true));
    assert_answer_gives(
        &world,
        [logs, of_a_stranger, of_the_other_contract, pending, removed].concat(),
        &sound,
    )
    .await;
}
