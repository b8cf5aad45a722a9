//! Indexing, IPNI and retrieval.

use std::time::Duration;

use cid::{Cid, multibase::Base};
use reqwest::Method;
use slotkeeper_domain::ids::DataSetId;
use slotkeeper_filecoin::car::Seed;

use crate::client::{Client, EPOCH, FIRST, SECOND};

const PAYLOAD: &[u8] = &[7; 500];

#[tokio::test]
async fn a_piece_is_indexed_once_on_chain_and_listed_once_advertised() {
    let client = Client::with_slots(1).await;
    let deal = Seed::one_block(PAYLOAD);
    client.configure(FIRST, |provider| {
        provider.advertise_delay = Duration::from_secs(10)
    });
    client.configure_ipni(|ipni| ipni.remembers_miss_for = Duration::ZERO);
    let block = format!("ipfs/{}?format=raw", deal.root_cid);
    let lookup = format!("cid/{}", deal.root_cid);
    let progress = async || {
        let status = client
            .get(FIRST, &format!("pdp/piece/{}/status", deal.piece_cid))
            .await
            .json();
        let served = client.get(FIRST, &block).await.status;
        let listed = client.ask_indexer(&lookup).await.status;
        (
            status["indexed"] == true,
            served,
            status["advertised"] == true,
            listed,
        )
    };
    client.add(DataSetId(1), 1, &deal.car).await.assert(201, "");
    assert_eq!(progress().await, (false, 404, false, 404));
    client.wait(EPOCH);
    assert_eq!(progress().await, (true, 200, false, 404));
    client.wait(Duration::from_secs(10));
    assert_eq!(progress().await, (true, 200, true, 404));
    client.wait(EPOCH);
    assert_eq!(progress().await, (true, 200, true, 200));

    let multihash = Base::Base58Btc.encode(deal.root_cid.parse::<Cid>().unwrap().hash().to_bytes());
    let found = client
        .ask_indexer(&format!("multihash/{multihash}"))
        .await
        .json();
    let provider = &found["MultihashResults"][0]["ProviderResults"][0]["Provider"];
    let port = client.provider(FIRST).service_url.port().unwrap();
    assert_eq!(
        provider["Addrs"][0],
        format!("/ip4/127.0.0.1/tcp/{port}/http")
    );
    assert!(provider["ID"].as_str().unwrap().starts_with("12D3KooW"));

    assert_eq!(client.get(FIRST, &block).await.body, PAYLOAD);
    let response = client
        .get(FIRST, &format!("piece/{}", deal.piece_cid))
        .await;
    assert_eq!(response.body, deal.car);
    client.get(SECOND, &block).await.assert(404, "");
}

#[tokio::test]
async fn a_provider_can_serve_wrong_bytes_or_drop_a_piece() {
    let client = Client::with_slots(1).await;
    let seed = Seed::get();
    let block = format!("ipfs/{}?format=raw", seed.root_cid);
    client.configure(FIRST, |provider| provider.serves_wrong_bytes = true);
    let wrong = client.get(FIRST, &block).await;
    let right = client.get(SECOND, &block).await;
    assert!(
        wrong.status == 200 && wrong.body.len() == right.body.len() && wrong.body != right.body
    );

    client.drop_piece(SECOND, &seed.piece_cid);
    for path in [
        block,
        format!("piece/{}", seed.piece_cid),
        format!("pdp/piece/{}/status", seed.piece_cid),
    ] {
        client.get(SECOND, &path).await.assert(404, "");
    }
    let found = client
        .ask_indexer(&format!("cid/{}", seed.root_cid))
        .await
        .json();
    assert_eq!(
        found["MultihashResults"][0]["ProviderResults"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(client.data_sets()[1].pieces.len(), 1);
}

#[tokio::test]
async fn lost_content_is_still_listed_and_later_pieces_are_served() {
    let client = Client::with_slots(1).await;
    let seed = Seed::get();
    client
        .admin(Method::POST, "providers/1/lose-content", "")
        .await
        .assert(200, "");
    for path in [
        format!("ipfs/{}?format=raw", seed.root_cid),
        format!("piece/{}", seed.piece_cid),
    ] {
        client.get(FIRST, &path).await.assert(404, "");
        client.get(SECOND, &path).await.assert(200, "");
    }
    let port = client.provider(FIRST).service_url.port().unwrap();
    client
        .ask_indexer(&format!("cid/{}", seed.root_cid))
        .await
        .assert(200, &format!("/tcp/{port}/"));

    let deal = Seed::one_block(PAYLOAD);
    client.add(DataSetId(1), 1, &deal.car).await.assert(201, "");
    client.wait(EPOCH);
    let response = client
        .get(FIRST, &format!("ipfs/{}?format=raw", deal.root_cid))
        .await;
    assert_eq!(response.body, PAYLOAD);
}
