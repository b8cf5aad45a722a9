//! Providers that learn of a set late, are slow or down, or have lost their record of a piece.

use std::time::{Duration, Instant};

use alloy::primitives::U256;
use serde_json::json;
use slotkeeper_domain::ids::DataSetId;
use slotkeeper_filecoin::contracts::PdpVerifier;
use slotkeeper_sandbox::{Key, Offenses, Options};

use crate::client::{Client, EPOCH, FIRST, SECOND, hangs};

const SET: DataSetId = DataSetId(1);

#[tokio::test]
async fn a_new_set_is_unknown_on_every_route_until_a_block_later() {
    let client = Client::with_slots(0).await;
    let accepted = client.submit(client.order(FIRST, 1)).await;
    let hash = accepted.location().rsplit('/').next().unwrap();
    let added = format!("pdp/data-sets/1/pieces/added/{hash}");
    client.wait(EPOCH);

    let status = client.get(FIRST, accepted.location()).await.json();
    assert_eq!(status["ok"], true);
    assert_eq!(status["dataSetCreated"], false);
    assert_eq!(status.get("dataSetId"), None);
    client
        .get(FIRST, "pdp/data-sets/1")
        .await
        .assert(404, "Data set not found");
    client
        .get(FIRST, &added)
        .await
        .assert(404, "Data set not found");
    client
        .get(FIRST, "pdp/data-sets/1/pieces/0")
        .await
        .assert(404, "Piece not found");
    client
        .remove(SET, &[0])
        .await
        .assert(404, "Data set not found");
    client
        .relay(SET, Key::Payer)
        .await
        .assert(404, "Data set not found");
    assert_eq!(client.offenses(FIRST), Offenses::default());
    client
        .add(SET, 2, &[1; 200])
        .await
        .assert(404, "Data set not found");
    assert_eq!(
        client.offenses(FIRST),
        Offenses {
            count: 1,
            blocks: 0
        }
    );

    client.wait(EPOCH);
    assert_eq!(
        client.get(FIRST, accepted.location()).await.json()["dataSetId"],
        1
    );
    assert_eq!(client.get(FIRST, &added).await.json()["piecesAdded"], true);
    client.add(SET, 2, &[1; 200]).await.assert(201, "");
}

#[tokio::test]
async fn a_later_learner_still_knows_its_first_its_planted_and_its_learned_sets() {
    let client = Client::with_slots(1).await;
    let learned = client.create(client.order(FIRST, 1)).await;
    client.wait(EPOCH);
    client
        .set("providers/1", json!({ "learnsLate": u64::MAX }))
        .await;
    let planted = client.plant_set(FIRST, [("k", "v")], 1).unwrap();
    let created = client.create(client.order(FIRST, 2)).await;
    client.wait(EPOCH * 1000);
    for (set, status) in [(SET, 200), (learned, 200), (planted, 200), (created, 404)] {
        client
            .get(FIRST, &format!("pdp/data-sets/{set}"))
            .await
            .assert(status, "");
    }
}

#[tokio::test]
async fn proving_starts_when_the_provider_learns_of_the_set() {
    let options = Options {
        proving: true,
        ..Options::default()
    };
    let client = Client::start(options).await;
    client.configure(FIRST, |provider| provider.learns_late = 10);
    client.create(client.order(FIRST, 1)).await;
    client.wait(EPOCH * 100);
    let periods = client.events::<PdpVerifier::NextProvingPeriod>(1000).await;
    assert_eq!(periods[0].challengeEpoch, U256::from(1011 + 220));
}

#[tokio::test]
async fn a_piece_without_a_row_fails_every_removal_that_names_it() {
    let client = Client::with_slots(0).await;
    client.plant_set(FIRST, [("k", "v")], 3).unwrap();
    client
        .set("providers/1", json!({ "refusesRemovalOf": 1 }))
        .await;
    client
        .remove(SET, &[0, 1, 2])
        .await
        .assert(404, "One or more piece not found");
    client
        .remove(SET, &[1])
        .await
        .assert(404, "One or more piece not found");
    client
        .get(FIRST, "pdp/data-sets/1/pieces/1")
        .await
        .assert(404, "Piece not found");
    assert_eq!(
        client.get(FIRST, "pdp/data-sets/1/pieces/2").await.json()["pieceId"],
        2
    );
    assert_eq!(
        client.get(FIRST, "pdp/data-sets/1").await.json()["pieces"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    client.remove(SET, &[0, 2]).await.assert(200, "txHash");
}

#[tokio::test]
async fn an_alert_fails_the_ping_and_nothing_else() {
    let client = Client::with_slots(1).await;
    client.set("providers/1", json!({ "alerting": true })).await;
    client
        .get(FIRST, "pdp/ping")
        .await
        .assert(503, "Service Unavailable");
    client.add(SET, 1, &[1; 200]).await.assert(201, "");
}

#[tokio::test]
async fn a_provider_that_is_down_closes_connections_until_it_is_back() {
    let client = Client::with_slots(0).await;
    client.set("providers/1", json!({ "down": true })).await;
    let ping = client.provider(FIRST).service_url.join("pdp/ping").unwrap();
    assert!(client.http.get(ping).send().await.is_err());
    client.get(SECOND, "pdp/ping").await.assert(200, "");
    client.set("providers/1", json!({ "down": false })).await;
    client.get(FIRST, "pdp/ping").await.assert(200, "");
}

#[tokio::test]
async fn a_slow_provider_takes_real_time_and_holds_nobody_else_up() {
    let client = Client::with_slots(0).await;
    client.set("providers/1", json!({ "delay": 0.2 })).await;
    let start = Instant::now();
    client.get(FIRST, "pdp/ping").await.assert(200, "");
    assert!(start.elapsed() >= Duration::from_millis(200));

    client.set("providers/1", json!({ "delay": "never" })).await;
    let mut slow = Box::pin(client.get(FIRST, "pdp/ping"));
    assert!(hangs(&mut slow).await);
    client.get(SECOND, "pdp/ping").await.assert(200, "");
}

#[tokio::test]
async fn a_listing_can_hang_while_the_probe_is_answered() {
    let client = Client::with_slots(1).await;
    client.break_set(SET).unwrap();
    client
        .set("providers/1", json!({ "listingHangs": true }))
        .await;
    assert!(hangs(client.get(FIRST, "pdp/data-sets/1")).await);
    client
        .post(FIRST, "pdp/data-sets/1/pieces", json!({ "pieces": [{}] }))
        .await
        .assert(409, "unrecoverable");
}
