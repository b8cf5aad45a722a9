//! The IPNI indexer's delays and its cache of misses, and what a provider reports of them.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use slotkeeper_domain::ids::{DataSetId, ProviderId};
use slotkeeper_filecoin::car::Seed;

use crate::client::{Client, EPOCH, FIRST, Order, SECOND};

const MOMENT: Duration = Duration::from_secs(1);

/// A piece that the first provider has just indexed and advertised.
async fn deal(client: &Client, number: u8) -> Seed {
    let piece = Seed::one_block(&[number; 500]);
    client
        .add(DataSetId(1), number.into(), &piece.car)
        .await
        .assert(201, "");
    client.wait(EPOCH);
    piece
}

async fn status(client: &Client, piece: &Seed) -> Value {
    client
        .get(FIRST, &format!("pdp/piece/{}/status", piece.piece_cid))
        .await
        .json()
}

/// Asks twice, since the first question only has the provider ask the indexer.
async fn is_synced(client: &Client, piece: &Seed) -> bool {
    status(client, piece).await;
    status(client, piece).await["synced"].as_bool().unwrap()
}

async fn look_up(client: &Client, piece: &Seed) -> u16 {
    client
        .ask_indexer(&format!("cid/{}", piece.root_cid))
        .await
        .status
}

async fn listed_for(client: &Client, piece: &Seed) -> Vec<ProviderId> {
    let found = client
        .ask_indexer(&format!("cid/{}", piece.root_cid))
        .await
        .text();
    let listed = client.providers().into_iter().filter(|provider| {
        let port = provider.service_url.port().unwrap();
        found.contains(&format!("/tcp/{port}/"))
    });
    listed.map(|provider| provider.id).collect()
}

async fn advertisement_state(client: &Client, piece: &Seed) -> Value {
    let status = status(client, piece).await;
    let path = format!("sync/status/ad/{}", status["adCid"].as_str().unwrap());
    client.ask_indexer(&path).await.json()["State"].clone()
}

#[tokio::test]
async fn an_advertisement_is_ingested_a_block_later_and_synced_once_the_provider_has_asked() {
    let client = Client::with_slots(1).await;
    let piece = deal(&client, 1).await;
    assert_eq!(status(&client, &piece).await["advertised"], true);
    client.wait(EPOCH - MOMENT);
    assert!(!is_synced(&client, &piece).await);
    assert_eq!(advertisement_state(&client, &piece).await, "pending");

    client.wait(MOMENT);
    assert_eq!(status(&client, &piece).await["synced"], false);
    let synced = status(&client, &piece).await;
    assert_eq!(synced["synced"], true);
    assert_eq!(synced["syncedAt"], "2027-01-15T08:01:00Z");
    assert_eq!(synced.get("retrieved"), None);
    assert_eq!(advertisement_state(&client, &piece).await, "indexed");
    assert_eq!(look_up(&client, &piece).await, 200);
}

#[tokio::test]
async fn a_miss_is_remembered_for_twenty_minutes_however_often_it_is_asked_for() {
    let client = Client::with_slots(1).await;
    let piece = deal(&client, 1).await;
    assert_eq!(look_up(&client, &piece).await, 404);
    client.wait(Duration::from_secs(20 * 60) - MOMENT);
    assert!(is_synced(&client, &piece).await);
    assert_eq!(look_up(&client, &piece).await, 404);
    client.wait(MOMENT);
    assert_eq!(look_up(&client, &piece).await, 200);
}

#[tokio::test]
async fn a_miss_is_kept_by_path_accept_and_cascade() {
    let client = Client::with_slots(1).await;
    let piece = deal(&client, 1).await;
    let path = format!("cid/{}", piece.root_cid);
    client.ask_indexer(&path).await.assert(404, "");
    client.wait(EPOCH);

    client
        .ask_indexer(&format!("{path}?fresh=1"))
        .await
        .assert(404, "");
    client
        .ask_indexer(&format!("{path}?cascade=ipfs-dht"))
        .await
        .assert(200, "");
    let as_json = client
        .http
        .get(client.ipni_url().join(&path).unwrap())
        .header("accept", "application/json");
    assert_eq!(as_json.send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn an_indexer_that_is_down_answers_503_and_confirms_nothing_to_a_provider() {
    let client = Client::with_slots(1).await;
    client.set("ipni", json!({ "down": true })).await;
    let piece = deal(&client, 1).await;
    client.wait(EPOCH);
    assert_eq!(look_up(&client, &piece).await, 503);
    assert!(!is_synced(&client, &piece).await);

    client.set("ipni", json!({ "down": false })).await;
    assert_eq!(look_up(&client, &piece).await, 200);
    assert!(is_synced(&client, &piece).await);
}

#[tokio::test]
async fn a_backend_s_timeout_is_a_miss_that_outlasts_it() {
    let client = Client::with_slots(1).await;
    client
        .set(
            "ipni",
            json!({ "backendTimesOut": true, "remembersMissFor": 30 }),
        )
        .await;
    assert_eq!(look_up(&client, Seed::get()).await, 404);
    client
        .set("ipni", json!({ "backendTimesOut": false }))
        .await;
    assert_eq!(look_up(&client, Seed::get()).await, 404);
    client.wait(EPOCH);
    assert_eq!(look_up(&client, Seed::get()).await, 200);
}

#[tokio::test]
async fn a_stalled_or_slower_indexer_still_answers_for_what_it_had() {
    for (fault, cure) in [
        (json!({ "stalled": true }), json!({ "stalled": false })),
        (
            json!({ "ingestDelay": "never" }),
            json!({ "ingestDelay": 30 }),
        ),
    ] {
        let client = Client::with_slots(1).await;
        let old = deal(&client, 1).await;
        client.wait(EPOCH);
        client.set("ipni", fault).await;
        let new = deal(&client, 2).await;
        client.wait(EPOCH * 100);
        assert_eq!(look_up(&client, &old).await, 200);
        assert_eq!(look_up(&client, &new).await, 404);
        assert!(!is_synced(&client, &new).await);

        client.set("ipni", cure).await;
        assert!(is_synced(&client, &new).await);
    }
}

#[tokio::test]
async fn a_provider_that_does_not_announce_says_advertised_and_is_never_listed() {
    let client = Client::with_slots(1).await;
    client
        .set("providers/1", json!({ "announces": false }))
        .await;
    let piece = deal(&client, 1).await;
    client.wait(EPOCH * 100);
    assert_eq!(status(&client, &piece).await["advertised"], true);
    assert!(!is_synced(&client, &piece).await);
    assert_eq!(advertisement_state(&client, &piece).await, "unknown");
    assert_eq!(look_up(&client, &piece).await, 404);
    assert_eq!(listed_for(&client, Seed::get()).await, [FIRST, SECOND]);
}

#[tokio::test]
async fn an_older_curio_has_retrieved_in_place_of_synced() {
    for older in [
        json!({ "reportsSynced": false }),
        json!({ "generation": "old" }),
    ] {
        let client = Client::with_slots(1).await;
        client.set("providers/1", older).await;
        let status = status(&client, Seed::get()).await;
        assert_eq!(status["retrieved"], true);
        assert_eq!(status.get("synced"), None);
        assert_eq!(status.get("adCid"), None);
    }
}

#[tokio::test]
async fn withdrawn_advertisements_are_not_listed_and_later_ones_are() {
    let client = Client::with_slots(1).await;
    client
        .admin(Method::POST, "providers/1/withdraw-advertisements", "")
        .await
        .assert(200, "");
    assert_eq!(listed_for(&client, Seed::get()).await, [SECOND]);
    assert!(is_synced(&client, Seed::get()).await);

    let piece = deal(&client, 1).await;
    client.wait(EPOCH);
    assert_eq!(listed_for(&client, &piece).await, [FIRST]);
}

#[tokio::test]
async fn the_seeds_of_planted_and_created_sets_are_listed_like_any_piece() {
    let client = Client::with_slots(0).await;
    client.configure_ipni(|ipni| ipni.remembers_miss_for = Duration::ZERO);
    client.plant_set(FIRST, client.slot_metadata(0), 1).unwrap();
    assert_eq!(listed_for(&client, Seed::get()).await, []);

    client
        .create(Order {
            content: Seed::get().car.to_vec(),
            ..client.order(SECOND, 1)
        })
        .await;
    // One block for the provider to learn of the set, and one for the indexer.
    client.wait(EPOCH);
    assert_eq!(listed_for(&client, Seed::get()).await, [FIRST]);
    client.wait(EPOCH);
    assert_eq!(listed_for(&client, Seed::get()).await, [FIRST, SECOND]);
}
