//! Proving periods, and the removal of pieces.

use alloy::primitives::U256;
use reqwest::Method;
use serde_json::json;
use slotkeeper_domain::ids::{DataSetId, PieceId};
use slotkeeper_filecoin::contracts::{Fwss, PdpVerifier, View};
use slotkeeper_sandbox::{
    Key, Options, Proofs, Reorg,
    addresses::{VERIFIER, VIEW},
};

use crate::client::{Answer, Client, EPOCH, FIRST};

const SET: DataSetId = DataSetId(1);

/// One set, whose first period of 240 epochs opens at 1001.
async fn proving_set() -> Client {
    let options = Options {
        providers: 1,
        slots: 1,
        proving: true,
        ..Options::default()
    };
    Client::start(options).await
}

async fn faults(client: &Client) -> Vec<(u64, u64)> {
    let records = client.events::<Fwss::FaultRecord>(1000).await;
    records
        .iter()
        .map(|record| (record.periodsFaulted.to(), record.deadline.to()))
        .collect()
}

async fn remove(client: &Client, signed: &[u64], sent: &[u64]) -> Answer {
    let signed: Vec<_> = signed.iter().copied().map(PieceId).collect();
    let extra_data = client
        .authorizer(Key::Session)
        .schedule_removals(client.data_sets()[0].client_id, &signed)
        .await
        .unwrap();
    let body = json!({ "extraData": extra_data, "pieceIds": sent }).to_string();
    client
        .send(
            FIRST,
            Method::DELETE,
            "pdp/data-sets/1/pieces/0",
            body.into(),
        )
        .await
}

#[tokio::test]
async fn an_honest_provider_proves_each_period_unless_a_reorg_makes_it_late() {
    let client = proving_set().await;
    client.wait(EPOCH * 725);
    client.reorg(30, Reorg::Postpone);
    client.wait(EPOCH * 240);

    let proofs = client.events::<PdpVerifier::PossessionProven>(1000).await;
    assert_eq!(
        proofs
            .iter()
            .map(|proof| proof.challenges.len())
            .collect::<Vec<_>>(),
        [5; 3]
    );
    // The reorg pushed the third proof past its deadline.
    assert_eq!(faults(&client).await, [(1, 1721)]);
    for (period, proven) in [true, true, false, true, false].into_iter().enumerate() {
        let call = View::provenPeriodsCall {
            dataSetId: U256::ONE,
            periodId: U256::from(period),
        };
        assert_eq!(client.read(VIEW, call).await, proven, "period {period}");
    }
    let returned = client
        .read(
            VIEW,
            View::provingDeadlineCall {
                dataSetId: U256::ONE,
            },
        )
        .await;
    assert_eq!(returned, U256::from(2201));
}

#[tokio::test]
async fn a_faulting_provider_is_recorded_each_period_and_a_silent_one_only_on_its_return() {
    let client = proving_set().await;
    client.configure(FIRST, |provider| provider.proofs = Proofs::Faulting);
    client.wait(EPOCH * 500);
    assert_eq!(faults(&client).await, [(1, 1241), (1, 1481)]);

    client.configure(FIRST, |provider| provider.proofs = Proofs::Silent);
    client.wait(EPOCH * 1000);
    assert!(client.logs(1501).await.is_empty());

    client.configure(FIRST, |provider| provider.proofs = Proofs::Honest);
    client.wait(EPOCH);
    assert_eq!(faults(&client).await[2..], [(4, 1721)]);
}

#[tokio::test]
async fn an_unrecoverable_set_has_no_next_challenge() {
    let client = proving_set().await;
    let challenge =
        async || client.get(FIRST, "pdp/data-sets/1").await.json()["nextChallengeEpoch"].clone();
    assert_eq!(challenge().await, 0);
    client.wait(EPOCH);
    assert_eq!(challenge().await, 1221);
    client.break_set(SET).unwrap();
    assert_eq!(challenge().await, 0);
}

#[tokio::test]
async fn a_removed_piece_stays_live_until_the_next_period() {
    let options = Options {
        providers: 1,
        proving: true,
        ..Options::default()
    };
    let client = Client::start(options).await;
    client.plant_set(FIRST, [("k", "v")], 3).unwrap();
    client.wait(EPOCH);
    let rate = client.account().rate;
    remove(&client, &[7], &[7])
        .await
        .assert(404, "piece not found");
    remove(&client, &[1, 2], &[2, 1])
        .await
        .assert(500, "Failed to send transaction [eid");
    remove(&client, &[2, 1], &[2, 1, 2])
        .await
        .assert(200, "txHash");

    let is_live = async || {
        client
            .read(
                VERIFIER,
                PdpVerifier::pieceLiveCall {
                    setId: U256::ONE,
                    pieceId: U256::ONE,
                },
            )
            .await
    };
    client.wait(EPOCH * 240);
    assert!(is_live().await);
    client.wait(EPOCH);
    assert!(!is_live().await);
    assert_eq!(
        client.events::<PdpVerifier::PiecesRemoved>(1000).await[0].pieceIds,
        [2, 1].map(U256::from)
    );
    assert!(client.account().rate < rate);
}

#[tokio::test]
async fn a_full_removal_queue_is_refused_until_it_is_processed() {
    let client = Client::with_slots(0).await;
    client.plant_set(FIRST, [("k", "v")], 40).unwrap();
    let pieces: Vec<u64> = (0..36).collect();
    remove(&client, &pieces, &pieces)
        .await
        .assert(400, "exceeds the maximum");
    remove(&client, &pieces[..35], &pieces[..35])
        .await
        .assert(200, "");
    client.wait(EPOCH);
    remove(&client, &[35], &[35])
        .await
        .assert(429, "35 scheduled removals");

    client.process_removals(SET).unwrap();
    assert_eq!(client.data_sets()[0].pieces.len(), 5);
    remove(&client, &[35], &[35]).await.assert(200, "");
}
