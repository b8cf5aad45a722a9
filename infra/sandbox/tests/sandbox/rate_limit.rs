//! The node's rate limit.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use crate::client::Client;

fn call() -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": "eth_chainId" })
}

async fn status(client: &Client, body: Value) -> u16 {
    client
        .fetch(
            Method::POST,
            client.rpc_url().clone(),
            body.to_string().into(),
        )
        .await
        .status
}

#[tokio::test]
async fn the_window_slides_and_a_refusal_takes_no_place_in_it() {
    let client = Client::with_slots(0).await;
    client.set("node", json!({ "requestsPerMinute": 2 })).await;
    for (seconds, expected) in [
        (0, 200),
        (40, 200),
        (0, 429),
        (19, 429),
        (1, 200),
        (0, 429),
        (40, 200),
    ] {
        client.wait(Duration::from_secs(seconds));
        assert_eq!(status(&client, call()).await, expected);
    }
    assert_eq!(client.refused_requests(), 3);
    let traffic = client.show("traffic").await;
    assert_eq!(traffic["nodeRequests"], 7);
    assert_eq!(traffic["refusedRequests"], 3);
}

#[tokio::test]
async fn each_call_of_a_batch_counts() {
    let client = Client::with_slots(0).await;
    client.set("node", json!({ "requestsPerMinute": 3 })).await;
    assert_eq!(status(&client, json!([call(), call()])).await, 200);
    assert_eq!(status(&client, json!([call(), call()])).await, 429);
    assert_eq!(status(&client, call()).await, 200);
}
