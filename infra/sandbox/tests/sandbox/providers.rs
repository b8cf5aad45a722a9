//! The providers' HTTP routes, as old and current releases of Curio serve them.

use std::time::Duration;

use alloy::primitives::U256;
use reqwest::Method;
use serde_json::{Value, json};
use slotkeeper_domain::ids::DataSetId;
use slotkeeper_filecoin::{
    contracts::{Errors, Registry},
    piece::PieceCid,
};
use slotkeeper_sandbox::{
    Generation, Key, Offenses, Permission, Relay, Sending,
    addresses::{FWSS, REGISTRY},
};

use crate::client::{Answer, Client, EPOCH, FIRST, SECOND, pieces_json};

const SET: DataSetId = DataSetId(1);
const TERMINATE: &str = "pdp/data-sets/1/terminate";

async fn probe(client: &Client, set: u64, body: Value) -> Answer {
    client
        .post(FIRST, &format!("pdp/data-sets/{set}/pieces"), body)
        .await
}

#[tokio::test]
async fn an_announced_upload_must_match_its_cid() {
    let client = Client::with_slots(0).await;
    let named = json!({ "pieceCid": PieceCid::of(&[1; 200]) });
    let announced = client.post(FIRST, "pdp/piece", named.clone()).await;
    let put = async |bytes: &[u8]| {
        client
            .send(FIRST, Method::PUT, announced.location(), bytes.to_vec())
            .await
    };
    put(&[1; 201]).await.assert(400, "size does not match");
    put(&[2; 200]).await.assert(400, "hash does not match");
    put(&[1; 200]).await.assert(204, "");
    put(&[1; 200]).await.assert(409, "already been uploaded");
    client
        .post(FIRST, "pdp/piece", named.clone())
        .await
        .assert(200, "bafkzcib");
    client
        .post(SECOND, "pdp/piece", named)
        .await
        .assert(201, "");
    client
        .post(
            FIRST,
            "pdp/piece",
            json!({ "pieceCid": PieceCid::of(&[1; 126]) }),
        )
        .await
        .assert(400, "minimum");
}

#[tokio::test]
async fn a_streamed_upload_is_named_once_found_late_and_collected_when_unclaimed() {
    let client = Client::with_slots(0).await;
    client.configure(FIRST, |provider| {
        provider.find_delay = Duration::from_secs(90)
    });
    let cid = PieceCid::of(&[1; 200]);
    let opened = client.post(FIRST, "pdp/piece/uploads", json!(null)).await;
    let finish = async |cid: &PieceCid| {
        client
            .post(FIRST, opened.location(), json!({ "pieceCid": cid }))
            .await
    };
    finish(&cid).await.assert(500, "");
    client
        .send(FIRST, Method::PUT, opened.location(), vec![1; 200])
        .await
        .assert(204, "");
    finish(&PieceCid::of(&[2; 200]))
        .await
        .assert(400, "does not match");
    finish(&cid).await.assert(200, "");
    finish(&cid).await.assert(404, "");

    for (seconds, status) in [(89, 404), (1, 200), (7200, 404)] {
        client.wait(Duration::from_secs(seconds));
        client
            .get(FIRST, &format!("pdp/piece?pieceCid={cid}"))
            .await
            .assert(status, "");
    }
}

#[tokio::test]
async fn a_create_needs_the_record_keeper_and_an_uploaded_piece() {
    let client = Client::with_slots(0).await;
    let pieces = pieces_json(&PieceCid::of(&[1; 200]));
    let create = async |body| {
        client
            .post(FIRST, "pdp/data-sets/create-and-add", body)
            .await
    };
    create(json!({ "recordKeeper": REGISTRY, "pieces": pieces }))
        .await
        .assert(403, "not allowed");
    create(json!({ "recordKeeper": FWSS }))
        .await
        .assert(400, "At least one piece");
    create(json!({ "recordKeeper": FWSS, "pieces": pieces }))
        .await
        .assert(400, "not found or does not belong");
    let unsigned = client
        .post(FIRST, "pdp/data-sets", json!({ "recordKeeper": FWSS }))
        .await;
    unsigned.assert_reverts::<Errors::ExtraDataRequired>();
}

#[tokio::test]
async fn a_creation_that_goes_wrong_says_so_in_its_status() {
    for (sending, status, ok) in [
        (Sending::Reverted, "confirmed", json!(false)),
        (Sending::Lost, "failed", json!(false)),
        (Sending::Stuck, "pending", json!(null)),
    ] {
        let client = Client::with_slots(0).await;
        client.configure(FIRST, |provider| provider.sending = sending);
        let accepted = client.submit(client.order(FIRST, 1)).await;
        client.wait(EPOCH);
        let answer = client.get(FIRST, accepted.location()).await.json();
        assert_eq!(
            (
                &answer["txStatus"],
                &answer["ok"],
                &answer["dataSetCreated"]
            ),
            (&json!(status), &ok, &json!(false))
        );
        assert!(client.data_sets().is_empty());
        // Only a transaction that is still in the pool stands in the way of a retry.
        assert_eq!(
            client.submit(client.order(FIRST, 1)).await.status,
            if sending == Sending::Stuck { 500 } else { 201 }
        );
    }
}

#[tokio::test]
async fn half_a_creation_leaves_an_empty_set_that_takes_a_piece_later() {
    let client = Client::with_slots(0).await;
    client.configure(FIRST, |provider| provider.creates_only = true);
    let id = client.create(client.order(FIRST, 1)).await;
    client.wait(EPOCH);
    assert_eq!(
        client.get(FIRST, "pdp/data-sets/1").await.json()["pieces"],
        json!([])
    );

    let accepted = client.add(id, 2, &[1; 200]).await;
    assert_eq!(
        client.get(FIRST, accepted.location()).await.json()["piecesAdded"],
        false
    );
    client.wait(EPOCH);
    assert_eq!(
        client.get(FIRST, accepted.location()).await.json()["confirmedPieceIds"],
        json!([0])
    );
}

#[tokio::test]
async fn the_empty_probe_sees_death_only_on_old_curio() {
    let client = Client::with_slots(3).await;
    client.break_set(DataSetId(3)).unwrap();
    client.forget_set(DataSetId(5)).unwrap();
    let cases = [
        (Generation::Old, json!({}), [400, 409, 404]),
        (Generation::Old, json!({ "pieces": [{}] }), [400, 409, 404]),
        (Generation::New, json!({}), [400, 400, 400]),
        (Generation::New, json!({ "pieces": [{}] }), [400, 409, 404]),
    ];
    for (generation, body, statuses) in cases {
        client.configure(FIRST, |provider| provider.generation = generation);
        for (set, status) in [1, 3, 5].into_iter().zip(statuses) {
            probe(&client, set, body.clone()).await.assert(
                status,
                if status == 409 {
                    "unrecoverable proving"
                } else {
                    ""
                },
            );
        }
    }
    assert_eq!(
        client.offenses(FIRST),
        Offenses {
            count: 2,
            blocks: 0
        }
    );
}

#[tokio::test]
async fn the_fifth_offense_in_a_minute_blocks_every_route_for_five() {
    let client = Client::with_slots(1).await;
    client.break_set(SET).unwrap();
    for _window in 0..2 {
        client.wait(Duration::from_secs(60));
        for _ in 0..4 {
            probe(&client, 1, json!({ "pieces": [{}] }))
                .await
                .assert(409, "");
        }
    }
    assert_eq!(
        probe(&client, 1, json!({ "pieces": [{}] })).await.headers["retry-after"],
        "300"
    );
    client
        .get(SECOND, "pdp/ping")
        .await
        .assert(200, "curio-pdp");
    client.wait(Duration::from_secs(299));
    client
        .get(FIRST, "pdp/ping")
        .await
        .assert(429, "too many requests for unavailable data sets");
    client.wait(Duration::from_secs(1));
    client.get(FIRST, "pdp/ping").await.assert(200, "");
    assert_eq!(
        client.offenses(FIRST),
        Offenses {
            count: 9,
            blocks: 1
        }
    );
}

#[tokio::test]
async fn an_addition_to_a_dead_set_discards_its_upload() {
    let client = Client::with_slots(1).await;
    client.break_set(SET).unwrap();
    client.add(SET, 1, &[1; 200]).await.assert(409, "");
    client
        .get(
            FIRST,
            &format!("pdp/piece?pieceCid={}", PieceCid::of(&[1; 200])),
        )
        .await
        .assert(404, "");
}

#[tokio::test]
async fn a_relay_can_be_missing_refused_or_stalled_before_it_works() {
    let client = Client::with_slots(1).await;
    client.configure(FIRST, |provider| provider.generation = Generation::Old);
    client
        .relay(SET, Key::Payer)
        .await
        .assert(404, "404 page not found");
    client.configure(FIRST, |provider| {
        provider.generation = Generation::New;
        provider.relay = Relay::Refuses;
    });
    client.relay(SET, Key::Payer).await.assert(503, "");
    client.configure(FIRST, |provider| provider.relay = Relay::Busy);
    client
        .relay(SET, Key::Payer)
        .await
        .assert(409, r#""code":1"#);
    client
        .get(FIRST, TERMINATE)
        .await
        .assert(404, "Termination not found");

    client.configure(FIRST, |provider| provider.relay = Relay::Stalls);
    client.relay(SET, Key::Payer).await.assert(202, "");
    client.wait(EPOCH * 1000);
    client
        .relay(SET, Key::Payer)
        .await
        .assert(409, r#""code":1"#);
    let waiting =
        json!({ "terminationTxHash": "", "fwssTerminated": null, "serviceTerminationEpoch": null });
    assert_eq!(client.get(FIRST, TERMINATE).await.json(), waiting);

    client.configure(FIRST, |provider| provider.relay = Relay::Works);
    client.wait(EPOCH);
    assert_eq!(
        client.get(FIRST, TERMINATE).await.json()["serviceTerminationEpoch"],
        client.head().0
    );
    client
        .relay(SET, Key::Payer)
        .await
        .assert(409, r#""code":0"#);
}

#[tokio::test]
async fn a_badly_signed_termination_is_accepted_and_then_dropped() {
    let client = Client::with_slots(1).await;
    client.revoke(&[Permission::Terminate]);
    client.relay(SET, Key::Session).await.assert(202, "");
    client.wait(EPOCH);
    client
        .get(FIRST, TERMINATE)
        .await
        .assert(404, "Termination not found");
    assert!(client.data_sets()[0].is_open());
}

#[tokio::test]
async fn an_address_that_registers_again_gets_a_new_id_and_payee() {
    let client = Client::with_slots(0).await;
    let old = client.provider(FIRST);
    let new = client.provider(client.reregister(FIRST));
    assert!(new.address == old.address && new.payee != old.payee);
    let page = Registry::getProvidersByProductTypeCall::from((0, false, U256::ZERO, U256::from(9)));
    let listed: Vec<u64> = client
        .read(REGISTRY, page)
        .await
        .providers
        .iter()
        .map(|it| it.providerId.to())
        .collect();
    assert_eq!(listed, [2, 3]);

    let id = client.create(client.order(new.id, 1)).await;
    assert_eq!(client.data_set(id).unwrap().provider, new.id);
    client.deactivate(SECOND);
    client
        .submit(client.order(SECOND, 2))
        .await
        .assert_reverts::<Errors::ProviderNotRegistered>();
}
