//! The control API over HTTP. The tests of each behaviour use it too.

use alloy::primitives::U256;
use reqwest::Method;
use serde_json::{Value, json};
use slotkeeper_domain::ids::DataSetId;
use slotkeeper_filecoin::contracts::{Errors, Fwss};
use slotkeeper_sandbox::{Approval, Key, addresses::FWSS};

use crate::client::{Client, EPOCH, FIRST, Order, terminate, transaction, usdfc};

const ROUTES: [&str; 5] = ["node", "ipni", "chain", "payer", "providers/1"];

#[tokio::test]
async fn the_control_api_lists_and_ends_sets() {
    let client = Client::with_slots(1).await;
    let ask = async |method, route: &str| client.admin(method, route, "").await;
    let listed = ask(Method::GET, "data-sets").await.json();
    assert_eq!(
        listed["dataSets"][0]["metadata"],
        json!({ "source": "dealbot", "withIPFSIndexing": "" })
    );
    assert_eq!(
        ask(Method::POST, "data-sets/1/break").await.json()["unrecoverable"],
        true
    );
    assert_eq!(
        ask(Method::POST, "data-sets/1/terminate").await.json()["endedBy"],
        "provider"
    );
    ask(Method::POST, "data-sets/1/terminate")
        .await
        .assert(409, "the contracts refuse");
    assert_eq!(
        ask(Method::POST, "data-sets/1/delete").await.json()["deleted"],
        true
    );
    ask(Method::POST, "data-sets/1/break")
        .await
        .assert(404, "no data set 1");

    ask(Method::POST, "providers/9/relay/refuses")
        .await
        .assert(404, "no provider 9");
    ask(Method::POST, "providers/2/relay/sulks")
        .await
        .assert(400, "`stalls`");
    ask(Method::POST, "providers/2/relay/refuses")
        .await
        .assert(200, "");
    client.relay(DataSetId(2), Key::Payer).await.assert(503, "");
}

#[tokio::test]
async fn each_route_takes_back_what_it_shows() {
    let client = Client::with_slots(0).await;
    client
        .set(
            "providers/1",
            json!({ "advertiseDelay": "never", "findDelay": 0.2, "refusesRemovalOf": 3 }),
        )
        .await;
    for route in ROUTES {
        let shown = client.show(route).await;
        assert_eq!(client.set(route, shown.clone()).await, shown, "{route}");
    }
    assert_eq!(client.show("providers/1").await["advertiseDelay"], "never");
    assert_eq!(client.show("providers/2").await["advertiseDelay"], 0);
}

#[tokio::test]
async fn a_bad_field_is_named_and_nothing_changes() {
    let client = Client::with_slots(0).await;
    let state = async || {
        let mut shown = vec![json!(client.head())];
        for route in ROUTES {
            shown.push(client.show(route).await);
        }
        shown
    };
    let before = state().await;
    let cases = [
        (
            "node",
            r#"{"down": true, "lagg": 1, "rate": 2}"#,
            "unknown: lagg, rate. The fields are ",
        ),
        ("node", r#"{"down": true, "lag": -1}"#, "lag: invalid value"),
        (
            "node",
            r#"{"kind": "venus"}"#,
            "kind: unknown variant `venus`",
        ),
        ("node", "lag=1", "must be a JSON object"),
        ("node", "", "must be a JSON object"),
        (
            "ipni",
            r#"{"down": true, "ingestDelay": -1}"#,
            "ingestDelay: expected a number of seconds",
        ),
        (
            "chain",
            r#"{"proving": true, "removedFunctions": ["0x12"]}"#,
            "removedFunctions: ",
        ),
        (
            "providers/1",
            r#"{"learns_late": 2}"#,
            "unknown: learns_late",
        ),
        (
            "providers/1",
            r#"{"alerting": true, "delay": 1e300}"#,
            "delay: ",
        ),
        (
            "payer",
            r#"{"approved": false, "fil": 1}"#,
            "fil: expected an amount in quotes",
        ),
        (
            "payer",
            r#"{"fil": "0", "sessionKey": {"delete": 0}}"#,
            "sessionKey: unknown variant `delete`",
        ),
    ];
    for (route, body, message) in cases {
        client
            .admin(Method::POST, route, body)
            .await
            .assert(400, message);
    }
    client
        .admin(Method::POST, "providers/9", "{}")
        .await
        .assert(404, "no provider 9");
    client
        .admin(Method::PUT, "node", "{}")
        .await
        .assert(404, "no such route");
    assert_eq!(state().await, before);
}

#[tokio::test]
async fn it_answers_while_the_node_is_down_or_limited() {
    let client = Client::with_slots(0).await;
    let ask_node = async || {
        client
            .http
            .post(client.rpc_url().clone())
            .send()
            .await
            .map(|answer| answer.status())
    };
    client
        .set("node", json!({ "down": true, "requestsPerMinute": 0 }))
        .await;
    assert!(ask_node().await.is_err());
    client.set("node", json!({ "down": false })).await;
    assert_eq!(ask_node().await.unwrap(), 429);
    client
        .set("node", json!({ "requestsPerMinute": null, "lag": 8 }))
        .await;
    assert_eq!(
        client.rpc::<Value>("eth_blockNumber", json!([])).await,
        Ok(json!("0x3e0"))
    );
}

#[tokio::test]
async fn it_switches_proving_on_and_makes_proofs_fail() {
    let client = Client::with_slots(1).await;
    client.set("chain", json!({ "proving": true })).await;
    client
        .set("providers/2", json!({ "proofs": "faulting" }))
        .await;
    client.wait(EPOCH * 250);
    let records = client.events::<Fwss::FaultRecord>(1000).await;
    assert_eq!(
        records
            .iter()
            .map(|record| record.dataSetId)
            .collect::<Vec<_>>(),
        [U256::from(2)]
    );
}

#[tokio::test]
async fn it_removes_and_restores_functions() {
    let client = Client::with_slots(0).await;
    let version = async || {
        client
            .read_at(FWSS, Fwss::VERSIONCall, json!("latest"))
            .await
    };
    client
        .set("chain", json!({ "removedFunctions": ["0xffa1ad74"] }))
        .await;
    assert_eq!(version().await.unwrap_err()["data"], "0x");
    client.set("chain", json!({ "removedFunctions": [] })).await;
    assert_eq!(version().await.unwrap(), "1.4.0");
}

#[tokio::test]
async fn it_sets_the_payer_s_funds_approval_and_fil() {
    let client = Client::with_slots(1).await;
    let create = async || client.submit(client.order(FIRST, 1)).await;
    let payer = client
        .set("payer", json!({ "availableFunds": "0.5", "fil": "0" }))
        .await;
    assert_eq!(payer["availableFunds"], "0.5");
    create()
        .await
        .assert_reverts::<Errors::InsufficientLockupFunds>();
    let direct = client
        .broadcast(Key::Payer, transaction(0, FWSS, terminate(1)))
        .await;
    assert!(direct.unwrap_err().contains("not enough funds"));

    client
        .set(
            "payer",
            json!({ "availableFunds": "100", "approved": false }),
        )
        .await;
    create()
        .await
        .assert_reverts::<Errors::OperatorNotApproved>();
    client
        .set(
            "payer",
            json!({ "approved": true, "lockupAllowance": "0.1" }),
        )
        .await;
    assert_eq!(
        client.account().approval,
        Approval {
            lockup_allowance: usdfc("0.1"),
            ..Approval::MAX
        }
    );
    client
        .set("payer", json!({ "lockupAllowance": "max" }))
        .await;
    create().await.assert(201, "");
}

#[tokio::test]
async fn a_debt_outlasts_a_change_of_another_field() {
    let client = Client::with_slots(1).await;
    client.set("payer", json!({ "availableFunds": "0" })).await;
    let funded_until = client.head().0;
    client.wait(EPOCH * 10);
    client.set("payer", json!({ "fil": "5" })).await;
    assert_eq!(client.account().settled_at, funded_until);
}

#[tokio::test]
async fn it_revokes_and_grants_each_permission_of_the_session_key() {
    let client = Client::with_slots(0).await;
    let create = async |id| {
        client
            .submit(Order {
                authorizer: client.authorizer(Key::Session),
                ..client.order(FIRST, id)
            })
            .await
    };
    let payer = client
        .set("payer", json!({ "sessionKey": { "add": 0 } }))
        .await;
    let days_90 = 90 * 24 * 60 * 60;
    assert_eq!(
        payer["sessionKey"],
        json!({ "create": days_90, "add": 0, "remove": days_90, "terminate": days_90 })
    );
    create(1).await.assert_reverts::<Errors::InvalidSignature>();

    client
        .set("payer", json!({ "sessionKey": { "add": 60 } }))
        .await;
    create(1).await.assert(201, "");
    client.wait(EPOCH * 3);
    create(2).await.assert_reverts::<Errors::InvalidSignature>();
}
