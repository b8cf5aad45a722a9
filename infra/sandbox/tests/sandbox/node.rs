//! The node's JSON-RPC: blocks, calls, logs, the message pool, null rounds and reorgs.

use std::time::Duration;

use alloy::{
    consensus::TxEip1559,
    primitives::{B256, Bytes, Log, U64, U256},
    rpc::types::{Block, FeeHistory, TransactionReceipt},
    sol_types::{SolCall, SolEvent},
};
use serde_json::{Value, json};
use slotkeeper_domain::ids::{DataSetId, Epoch};
use slotkeeper_filecoin::contracts::{Fwss, Multicall3, PdpVerifier, View};
use slotkeeper_sandbox::{
    Fault, Key, Reorg,
    addresses::{FWSS, MULTICALL, VERIFIER, VIEW},
};

use crate::client::{Client, EPOCH, FIRST, hex, terminate, transaction};

fn is_live(id: u64) -> PdpVerifier::dataSetLiveCall {
    PdpVerifier::dataSetLiveCall {
        setId: U256::from(id),
    }
}

async fn block(client: &Client, tag: Value) -> Block {
    client
        .rpc("eth_getBlockByNumber", json!([tag, false]))
        .await
        .unwrap()
}

async fn receipt(client: &Client, hash: B256) -> Option<TransactionReceipt> {
    client
        .rpc("eth_getTransactionReceipt", json!([hash]))
        .await
        .unwrap()
}

#[tokio::test]
async fn blocks_follow_the_clock_through_a_jump_of_years() {
    let client = Client::with_slots(1).await;
    client.wait(Duration::from_secs(3_000_000_029));
    let latest = block(&client, json!("latest")).await;
    let parent = block(&client, hex(100_000_999)).await;
    assert_eq!(
        (latest.header.number, latest.header.timestamp),
        (100_001_000, 4_800_000_000)
    );
    assert_eq!(latest.header.parent_hash, parent.header.hash);
    let returned = client
        .rpc("eth_getBlockByHash", json!([parent.header.hash, false]))
        .await;
    assert_eq!(returned, Ok(parent));
}

#[tokio::test]
async fn a_read_sees_the_block_that_it_names() {
    let client = Client::with_slots(0).await;
    client.create(client.order(FIRST, 1)).await;
    assert_eq!(
        client.read_at(VERIFIER, is_live(1), hex(1000)).await,
        Ok(false)
    );
    assert_eq!(
        client.read_at(VERIFIER, is_live(1), hex(1001)).await,
        Ok(true)
    );
    let returned = client
        .read_at(MULTICALL, Multicall3::getBlockNumberCall, json!("safe"))
        .await;
    assert_eq!(returned, Ok(U256::from(801)));
    let future = client
        .read_at(VERIFIER, is_live(1), hex(1002))
        .await
        .unwrap_err();
    assert_eq!(
        future["message"],
        "requested a future epoch (beyond 'latest')"
    );
}

#[tokio::test]
async fn a_lagging_node_hides_what_the_provider_has_confirmed() {
    let client = Client::with_slots(0).await;
    client.configure_node(|node| node.lag = 1);
    client.create(client.order(FIRST, 1)).await;
    assert!(!client.read(VERIFIER, is_live(1)).await);
    assert!(client.logs(1000).await.is_empty());
}

#[tokio::test]
async fn a_null_round_has_no_block_and_reads_as_the_one_before() {
    let client = Client::with_slots(0).await;
    client.null_rounds(2);
    client.submit(client.order(FIRST, 1)).await;
    client.wait(EPOCH * 2);
    assert_eq!((client.head(), client.data_sets().len()), (Epoch(1000), 0));

    client.wait(EPOCH);
    assert_eq!(client.data_sets()[0].created, Epoch(1003));
    let returned = client
        .rpc::<Value>("eth_getBlockByNumber", json!([hex(1002), false]))
        .await;
    assert_eq!(returned.unwrap_err()["code"], 12);
    let returned = client
        .read_at(MULTICALL, Multicall3::getBlockNumberCall, hex(1002))
        .await;
    assert_eq!(returned, Ok(U256::from(1000)));
    assert_eq!(
        block(&client, hex(1003)).await.header.parent_hash,
        block(&client, hex(1000)).await.header.hash
    );
}

#[tokio::test]
async fn a_batch_that_runs_out_of_gas_fails_its_last_entries_without_data() {
    let client = Client::with_slots(1).await;
    let entry = Multicall3::Call3 {
        target: VERIFIER,
        allowFailure: true,
        callData: is_live(1).abi_encode().into(),
    };
    let batch = || Multicall3::aggregate3Call {
        calls: vec![entry.clone(); 3],
    };
    let outcomes = async || -> Vec<_> {
        client
            .read(MULTICALL, batch())
            .await
            .iter()
            .map(|result| (result.success, result.returnData.len()))
            .collect()
    };
    client.intercept(|_| Some(Fault::FailEntry(1)));
    assert_eq!(outcomes().await, [(true, 32), (false, 0), (true, 32)]);

    client.stop_intercepting();
    client.configure_node(|node| node.call_gas = 13_000_000);
    assert_eq!(outcomes().await, [(true, 32), (true, 32), (false, 0)]);

    client.configure_node(|node| node.call_gas = 5_000_000);
    let error = client
        .read_at(VIEW, View::getPriceListCall, json!("latest"))
        .await
        .unwrap_err();
    assert!(
        error["message"]
            .as_str()
            .unwrap()
            .contains("SysErrOutOfGas")
    );
}

#[tokio::test]
async fn contract_calls_are_counted_inside_multicalls_too() {
    let client = Client::with_slots(1).await;
    let entry = Multicall3::Call3 {
        target: VERIFIER,
        allowFailure: true,
        callData: is_live(1).abi_encode().into(),
    };
    client
        .read(
            MULTICALL,
            Multicall3::aggregate3Call {
                calls: vec![entry; 3],
            },
        )
        .await;
    client.read(VERIFIER, is_live(2)).await;
    assert_eq!(
        client.contract_calls(PdpVerifier::dataSetLiveCall::SELECTOR),
        4
    );
    assert_eq!(
        client.show("traffic").await["contractCalls"],
        json!({ "0x82ad56cb": 1, "0xca759f27": 4 })
    );

    client.clear_requests();
    assert_eq!(
        client.contract_calls(PdpVerifier::dataSetLiveCall::SELECTOR),
        0
    );
}

#[tokio::test]
async fn a_removed_function_reverts_without_data_from_the_upgrade_on() {
    let client = Client::with_slots(1).await;
    client.remove_function(PdpVerifier::dataSetLiveCall::SELECTOR);
    let error = client
        .read_at(VERIFIER, is_live(1), json!("latest"))
        .await
        .unwrap_err();
    assert_eq!(error["code"], 3);
    assert_eq!(error["data"], "0x");
    assert_eq!(
        client.read_at(VERIFIER, is_live(1), hex(1000)).await,
        Ok(true)
    );

    let entry = |target, data: Vec<u8>| Multicall3::Call3 {
        target,
        allowFailure: true,
        callData: data.into(),
    };
    let calls = vec![
        entry(VERIFIER, is_live(1).abi_encode()),
        entry(FWSS, Fwss::VERSIONCall.abi_encode()),
    ];
    let results = client
        .read(MULTICALL, Multicall3::aggregate3Call { calls })
        .await;
    assert!(!results[0].success && results[0].returnData.is_empty() && results[1].success);

    client.restore_functions();
    assert!(client.read(VERIFIER, is_live(1)).await);
}

#[tokio::test]
async fn logs_are_limited_in_range_number_and_age() {
    let client = Client::with_slots(2).await;
    client.wait(EPOCH * 3000);
    let refusal = async |from, to| {
        client
            .rpc_error("eth_getLogs", json!([{ "fromBlock": from, "toBlock": to }]))
            .await
    };
    assert_eq!(
        refusal(hex(0), hex(2881)).await,
        "block range exceeds maximum of 2880 (got 2881)"
    );
    let message = refusal(hex(4000), hex(4001)).await;
    assert!(message.contains("not yet available"));
    let message = refusal(hex(3000), json!("finalized")).await;
    assert!(message.contains("invalid block height"));

    client.configure_node(|node| node.max_logs = 19);
    assert!(refusal(hex(0), hex(2880)).await.contains("too many events"));
    client.configure_node(|node| node.lookback = Some(2880));
    let message = refusal(hex(1119), hex(1200)).await;
    assert!(message.contains("lookbacks of more than 24h0m0s are disallowed"));
    assert!(client.logs(1120).await.is_empty());
}

#[tokio::test]
async fn a_transaction_waits_behind_a_gap_and_its_nonce_is_spent_even_by_a_revert() {
    let client = Client::with_slots(1).await;
    let nonce = async |tag| {
        client
            .rpc::<U64>("eth_getTransactionCount", json!([client.payer(), tag]))
            .await
            .unwrap()
    };
    let second = client
        .broadcast(Key::Payer, transaction(1, FWSS, terminate(1)))
        .await
        .unwrap();
    client.wait(EPOCH);
    assert_eq!(
        (receipt(&client, second).await, nonce("pending").await),
        (None, U64::ZERO)
    );

    let first = client
        .broadcast(Key::Payer, transaction(0, FWSS, terminate(1)))
        .await
        .unwrap();
    assert_eq!(
        (nonce("latest").await, nonce("pending").await),
        (U64::ZERO, U64::from(2))
    );
    client.wait(EPOCH);
    assert!(receipt(&client, first).await.unwrap().status());
    assert!(!receipt(&client, second).await.unwrap().status());
    let replay = client
        .broadcast(Key::Payer, transaction(1, FWSS, terminate(2)))
        .await;
    assert!(replay.unwrap_err().contains("message nonce too low"));
}

#[tokio::test]
async fn a_transaction_below_the_base_fee_waits_until_it_is_replaced_for_over_110_percent() {
    let client = Client::with_slots(1).await;
    client.set_base_fee(50_000);
    let history: FeeHistory = client
        .rpc("eth_feeHistory", json!(["0x2", "latest", [20.0]]))
        .await
        .unwrap();
    assert_eq!(history.base_fee_per_gas, [100, 50_000, 50_000]);

    let cheap = transaction(0, FWSS, terminate(1));
    let bid = |premium| TxEip1559 {
        max_fee_per_gas: 60_000,
        max_priority_fee_per_gas: premium,
        ..cheap.clone()
    };
    let old = client.broadcast(Key::Payer, cheap.clone()).await.unwrap();
    client.wait(EPOCH * 5);
    let sent = client.broadcast(Key::Payer, cheap.clone()).await;
    assert!(sent.unwrap_err().contains("already exists"));
    let sent = client.broadcast(Key::Payer, bid(1100)).await;
    assert!(sent.unwrap_err().contains("too low GasPremium"));

    let balance = async || {
        client
            .rpc::<U256>("eth_getBalance", json!([client.payer(), "latest"]))
            .await
            .unwrap()
    };
    let before = balance().await;
    let new = client.broadcast(Key::Payer, bid(1101)).await.unwrap();
    client.wait(EPOCH);
    assert_eq!(
        (
            receipt(&client, old).await,
            receipt(&client, new).await.unwrap().status()
        ),
        (None, true)
    );
    assert_eq!(
        before - balance().await,
        U256::from(51_101 * 50_000_000_u64)
    );
}

#[tokio::test]
async fn a_transaction_needs_fil_the_right_chain_and_enough_gas() {
    let client = Client::with_slots(1).await;
    let good = transaction(0, FWSS, terminate(1));
    let sent = client.broadcast(Key::Session, good.clone()).await;
    assert!(sent.unwrap_err().contains("not enough funds"));
    let sent = client
        .broadcast(
            Key::Payer,
            TxEip1559 {
                chain_id: 314,
                ..good.clone()
            },
        )
        .await;
    assert!(sent.unwrap_err().contains("chain id"));

    let starved = client
        .broadcast(
            Key::Payer,
            TxEip1559 {
                gas_limit: 150_000,
                ..good
            },
        )
        .await
        .unwrap();
    client.hold_mempool(true);
    client.wait(EPOCH * 5);
    assert_eq!(client.mempool_size(), 1);
    client.hold_mempool(false);
    client.wait(EPOCH);
    assert!(!receipt(&client, starved).await.unwrap().status());
}

#[tokio::test]
async fn a_reorg_drops_moves_or_renumbers_a_creation() {
    let cases = [
        (Reorg::Drop, None),
        (Reorg::Remine, Some((1, 1001))),
        (Reorg::Postpone, Some((1, 1004))),
        (Reorg::Renumber, Some((2, 1001))),
    ];
    for (reorg, expected) in cases {
        let client = Client::with_slots(0).await;
        let accepted = client.submit(client.order(FIRST, 1)).await;
        client.wait(EPOCH * 3);
        let kept = block(&client, hex(1000)).await;
        let replaced = block(&client, hex(1001)).await;
        client.reorg(3, reorg);

        assert_eq!(block(&client, hex(1000)).await, kept);
        assert_ne!(
            block(&client, hex(1001)).await.header.hash,
            replaced.header.hash
        );
        assert_eq!(
            client
                .data_sets()
                .first()
                .map(|set| (set.id.0, set.created.0)),
            expected,
            "{reorg:?}"
        );
        client.wait(EPOCH);
        let status = client.get(FIRST, accepted.location()).await.json();
        assert_eq!(status["dataSetId"].as_u64(), expected.map(|(id, _)| id));
        assert_eq!(
            status["txStatus"],
            if expected.is_some() {
                "confirmed"
            } else {
                "reorged"
            }
        );
    }
}

#[tokio::test]
async fn a_reorg_undoes_a_termination_and_its_logs() {
    let client = Client::with_slots(1).await;
    client.provider_terminates(DataSetId(1)).unwrap();
    assert_eq!(
        client.events::<Fwss::ServiceTerminated>(1000).await.len(),
        1
    );
    client.reorg(1, Reorg::Drop);
    assert!(client.data_sets()[0].is_open());
    assert!(client.logs(1000).await.is_empty());
}

#[tokio::test]
async fn a_block_can_hold_hundreds_of_logs_that_do_not_decode() {
    let client = Client::with_slots(0).await;
    let broken = Log::new_unchecked(
        FWSS,
        vec![Fwss::FaultRecord::SIGNATURE_HASH],
        Bytes::from_static(b"junk"),
    );
    client.emit(vec![broken; 300]);
    let logs = client.logs(1001).await;
    assert!(logs.iter().map(|log| log.log_index.unwrap()).eq(0..300));
    assert!(
        logs.iter()
            .all(|log| log.log_decode::<Fwss::FaultRecord>().is_err())
    );
}
