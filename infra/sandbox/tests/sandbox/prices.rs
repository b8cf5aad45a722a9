//! FWSS 1.4: its prices, its refills of a set's reserve, and what else tells it from 1.3.

use alloy::{
    primitives::{Address, U256},
    sol,
    sol_types::SolError,
};
use serde_json::json;
use slotkeeper_domain::{ids::DataSetId, money::Usdfc};
use slotkeeper_filecoin::contracts::{Errors, Fwss, View};
use slotkeeper_sandbox::addresses::{FWSS, VIEW};

use crate::client::{Client, EPOCH, FIRST, usdfc};

const SET: DataSetId = DataSetId(1);

sol! {
    function getDataSetAuthorizer(uint256 dataSetId) returns (address);
}

async fn reserve(client: &Client) -> U256 {
    U256::from(client.info(SET).await.lifecycleReserveBalance)
}

/// A set whose reserve is 0.035 after 39 additions of 0.011, so that one more would leave under
/// 0.025.
async fn set_due_for_a_refill() -> Client {
    let client = Client::with_slots(1).await;
    assert_eq!(reserve(&client).await, usdfc("0.464"));
    for nonce in 1..=39 {
        client.add(SET, nonce, &[1; 200]).await.assert(201, "");
        client.wait(EPOCH);
    }
    assert_eq!(reserve(&client).await, usdfc("0.035"));
    client
}

#[tokio::test]
async fn it_is_the_default_and_has_a_getter_that_1_3_lacks() {
    let authorizer = || getDataSetAuthorizerCall {
        dataSetId: U256::ONE,
    };
    let new = Client::with_slots(1).await;
    assert_eq!(new.read(FWSS, Fwss::VERSIONCall).await, "1.4.0");
    assert_eq!(new.read(VIEW, authorizer()).await, Address::ZERO);

    let old = Client::on_fwss_1_3().await;
    assert_eq!(old.read(FWSS, Fwss::VERSIONCall).await, "1.3.0");
    assert_eq!(
        old.read_at(VIEW, authorizer(), json!("latest"))
            .await
            .unwrap_err()["data"],
        "0x"
    );
}

#[tokio::test]
async fn it_lists_the_prices_of_its_changelog() {
    let client = Client::with_slots(0).await;
    let prices = client.read(VIEW, View::getPriceListCall).await;
    let listed = [
        (prices.rates.storagePerTibPerMonth, "2.5"),
        (prices.rates.datasetFeePerMonth, "0.12"),
        (prices.fees.createDataSetFee, "0.025"),
        (prices.fees.addPiecesBaseFee, "0.008"),
        (prices.fees.addPiecesPerPieceFee, "0.003"),
        (prices.fees.schedulePieceRemovalsFee, "0.007"),
        (prices.fees.terminateFee, "0.006"),
        (prices.lockups.lifecycleReserveTarget, "0.5"),
        (prices.lockups.replenishThreshold, "0.025"),
    ];
    for (price, expected) in listed {
        assert_eq!(price, usdfc(expected));
    }
}

#[tokio::test]
async fn a_creation_needs_the_reserve_and_a_month_s_fee() {
    let client = Client::with_slots(0).await;
    client.set_available_funds(Usdfc(usdfc("0.619999")));
    client
        .submit(client.order(FIRST, 1))
        .await
        .assert_reverts::<Errors::InsufficientLockupFunds>();

    client.set_available_funds(Usdfc(usdfc("0.6201")));
    client.create(client.order(FIRST, 1)).await;
    assert_eq!(client.account().funds, usdfc("0.6201") - usdfc("0.036"));
}

#[tokio::test]
async fn a_refill_that_the_payer_cannot_fund_reverts_the_addition_or_the_removal() {
    let client = set_due_for_a_refill().await;
    client.set_available_funds(Usdfc(usdfc("0.475")));
    client
        .add(SET, 40, &[1; 200])
        .await
        .assert(500, "insufficient funds to cover lockup");
    // The first removal leaves enough of the reserve. The second does not.
    client.remove(SET, &[1]).await.assert(200, "");
    client
        .remove(SET, &[2])
        .await
        .assert(500, "Failed to send transaction");
}

#[tokio::test]
async fn a_refill_brings_the_reserve_back_to_its_target() {
    let client = set_due_for_a_refill().await;
    client.set_available_funds(Usdfc(usdfc("0.477")));
    client.add(SET, 40, &[1; 200]).await.assert(201, "");
    client.wait(EPOCH);
    assert_eq!(reserve(&client).await, usdfc("0.5"));
    assert!(client.account().available() < usdfc("0.001"));
}

#[tokio::test]
async fn it_takes_longer_extra_data_than_1_3() {
    let signed = || Fwss::terminateService_1Call {
        dataSetId: U256::ONE,
        extraData: [0; 1024].into(),
    };
    let too_large = async |client: Client| {
        let revert = client.revert(client.payer(), FWSS, signed()).await;
        revert.starts_with(&Errors::ExtraDataTooLarge::SELECTOR)
    };
    assert!(too_large(Client::on_fwss_1_3().await).await);
    assert!(!too_large(Client::with_slots(1).await).await);
}
