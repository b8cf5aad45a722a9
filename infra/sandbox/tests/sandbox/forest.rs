//! Where Forest differs from Lotus, and a pool of both.

use alloy::primitives::U256;
use serde_json::{Value, json};
use slotkeeper_filecoin::contracts::{Multicall3, PdpVerifier};
use slotkeeper_sandbox::{
    NodeKind, Options,
    addresses::{MULTICALL, VERIFIER},
};

use crate::client::{Client, EPOCH, FIRST, hex};

async fn forest(slots: u32) -> Client {
    let client = Client::with_slots(slots).await;
    client.set("node", json!({ "kind": "forest" })).await;
    client
}

async fn logs(client: &Client, from: u64, to: u64) -> Result<Vec<Value>, Value> {
    client
        .rpc(
            "eth_getLogs",
            json!([{ "fromBlock": hex(from), "toBlock": hex(to) }]),
        )
        .await
}

fn internal(message: &str) -> Value {
    json!({ "code": -32603, "message": message })
}

#[tokio::test]
async fn a_call_has_the_next_block_s_number_and_its_own_block_s_time_and_state() {
    let client = forest(0).await;
    client.create(client.order(FIRST, 1)).await;
    let number = client
        .read_at(MULTICALL, Multicall3::getBlockNumberCall, hex(1000))
        .await;
    assert_eq!(number, Ok(U256::from(1001)));
    let time = client
        .read_at(
            MULTICALL,
            Multicall3::getCurrentBlockTimestampCall,
            hex(1000),
        )
        .await;
    assert_eq!(time, Ok(U256::from(1_800_000_000)));
    let is_live = PdpVerifier::dataSetLiveCall { setId: U256::ONE };
    assert_eq!(
        client.read_at(VERIFIER, is_live, hex(1000)).await,
        Ok(false)
    );

    let ahead = client.read(MULTICALL, Multicall3::getBlockNumberCall).await;
    let refusal = client
        .read_at(MULTICALL, Multicall3::getBlockNumberCall, hex(ahead.to()))
        .await;
    assert_eq!(
        refusal,
        Err(internal("requested a future epoch (beyond \"latest\")"))
    );
}

#[tokio::test]
async fn a_call_at_a_null_round_is_one_above_the_block_before() {
    let client = forest(0).await;
    client.null_rounds(2);
    client.wait(EPOCH * 3);
    let returned = client
        .read_at(MULTICALL, Multicall3::getBlockNumberCall, hex(1002))
        .await;
    assert_eq!(returned, Ok(U256::from(1001)));
}

#[tokio::test]
async fn it_keeps_old_blocks_and_does_not_say_that_their_state_and_logs_are_pruned() {
    let client = forest(1).await;
    client.set("node", json!({ "lookback": 100 })).await;
    let call = client
        .read_at(MULTICALL, Multicall3::getBlockNumberCall, hex(899))
        .await;
    assert_eq!(call, Err(internal("failed to apply on state with gas")));
    assert_eq!(
        logs(&client, 899, 1000).await,
        Err(internal("failed to get events for filter"))
    );
    assert_eq!(logs(&client, 900, 1000).await, Ok(Vec::new()));
    let block: Value = client
        .rpc("eth_getBlockByNumber", json!([hex(5), false]))
        .await
        .unwrap();
    assert_eq!(block["number"], hex(5));
}

#[tokio::test]
async fn its_logs_come_newest_first_and_are_too_many_only_across_blocks() {
    let client = forest(1).await;
    let all = logs(&client, 100, 101).await.unwrap();
    assert_eq!(all.first().unwrap()["blockNumber"], hex(101));
    assert_eq!(all.last().unwrap()["blockNumber"], hex(100));

    client.set("node", json!({ "maxLogs": 1 })).await;
    assert_eq!(
        logs(&client, 100, 101).await,
        Err(internal("failed to get events for filter"))
    );
    assert_eq!(logs(&client, 100, 100).await.unwrap().len(), all.len() / 2);
    assert_eq!(
        logs(&client, 101, 100).await,
        Err(internal("failed to parse events for filter"))
    );
    assert_eq!(logs(&client, 0, 2881).await.unwrap_err()["code"], -32005);
}

#[tokio::test]
async fn a_pool_sends_requests_to_both_in_the_order_of_its_seed() {
    let numbers = async |seed| {
        let options = Options {
            seed,
            ..Options::default()
        };
        let client = Client::start(options).await;
        client.configure_node(|node| node.kind = NodeKind::Mixed);
        let mut numbers = Vec::new();
        for _ in 0..20 {
            numbers.push(
                client
                    .read(MULTICALL, Multicall3::getBlockNumberCall)
                    .await
                    .to::<u64>(),
            );
        }
        numbers
    };
    let first = numbers(1).await;
    assert!(first.contains(&1000) && first.contains(&1001));
    assert_eq!(numbers(1).await, first);
    assert_ne!(numbers(2).await, first);
}
