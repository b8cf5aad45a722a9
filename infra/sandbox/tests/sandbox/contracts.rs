//! The contracts give the same results as the real ones did in the same experiments.

use alloy::{
    primitives::U256,
    sol_types::{SolError, SolEvent},
};
use serde_json::json;
use slotkeeper_domain::{
    ids::{DataSetId, Epoch},
    money::Usdfc,
};
use slotkeeper_filecoin::contracts::{Erc20, Errors, Fwss, Pay, PdpVerifier, View};
use slotkeeper_sandbox::{
    Approval, Ender, Key, Options, Permission, Sending,
    addresses::{FWSS, PAY, USDFC, VERIFIER, VIEW},
};

use crate::client::{Client, EPOCH, FIRST, Order, SECOND, terminate, transaction, usdfc};

#[tokio::test]
async fn a_client_id_is_spent_for_ever_at_every_provider() {
    let client = Client::with_slots(0).await;
    let id = client.create(client.order(FIRST, 0)).await;
    let again = || Order {
        nonce: U256::from(5),
        metadata: client.slot_metadata(2),
        ..client.order(SECOND, 0)
    };
    client
        .submit(again())
        .await
        .assert_reverts::<Errors::ClientDataSetAlreadyRegistered>();

    client.provider_terminates(id).unwrap();
    client.delete_set(id).unwrap();
    client
        .submit(again())
        .await
        .assert_reverts::<Errors::ClientDataSetAlreadyRegistered>();
}

#[tokio::test]
async fn an_add_nonce_may_not_equal_the_client_id_and_a_failed_create_spends_neither() {
    let client = Client::with_slots(0).await;
    let order = client.order(FIRST, 9);
    let clash = Order {
        nonce: order.client_id,
        ..order.clone()
    };
    client
        .submit(clash)
        .await
        .assert_reverts::<Errors::ClientDataSetAlreadyRegistered>();
    assert_eq!(client.create(order).await, DataSetId(1));
}

#[tokio::test]
async fn three_pending_creates_with_one_id_give_one_set_and_two_reverts() {
    let client = Client::with_slots(0).await;
    client.configure(FIRST, |provider| provider.sending = Sending::Held);
    let mut accepted = Vec::new();
    for _ in 0..3 {
        accepted.push(client.submit(client.order(FIRST, 1)).await);
    }
    client.wait(EPOCH * 100);
    assert_eq!(
        client.get(FIRST, accepted[0].location()).await.json()["txStatus"],
        "pending"
    );

    client.configure(FIRST, |provider| provider.sending = Sending::Prompt);
    client.wait(EPOCH);
    for (answer, ok) in accepted.iter().zip([true, false, false]) {
        assert_eq!(client.get(FIRST, answer.location()).await.json()["ok"], ok);
    }
    assert_eq!(client.data_sets().len(), 1);
}

#[tokio::test]
async fn a_signature_must_name_the_payee_and_not_the_provider() {
    let client = Client::with_slots(0).await;
    let order = Order {
        payee: client.provider(FIRST).address,
        ..client.order(FIRST, 1)
    };
    client
        .submit(order)
        .await
        .assert_reverts::<Errors::InvalidSignature>();
}

#[tokio::test]
async fn a_session_key_needs_each_permission_when_the_transaction_runs() {
    let client = Client::with_slots(0).await;
    let order = |id| Order {
        authorizer: client.authorizer(Key::Session),
        ..client.order(FIRST, id)
    };
    client.create(order(1)).await;

    client.revoke(&[Permission::Add]);
    client
        .submit(order(2))
        .await
        .assert_reverts::<Errors::InvalidSignature>();

    client.grant(&[Permission::Add], client.now() + EPOCH / 2);
    let accepted = client.submit(order(2)).await;
    client.wait(EPOCH);
    assert_eq!(
        client.get(FIRST, accepted.location()).await.json()["ok"],
        false
    );
}

#[tokio::test]
async fn metadata_is_held_to_the_contract_s_limits() {
    let client = Client::with_slots(0).await;
    let submit = async |metadata: Vec<(String, String)>| {
        client
            .submit(Order {
                metadata,
                ..client.order(FIRST, 1)
            })
            .await
    };
    let pair = |key: &str, value: &str| (key.to_owned(), value.to_owned());
    submit(vec![pair(&"k".repeat(33), "")])
        .await
        .assert_reverts::<Errors::MetadataKeyExceedsMaxLength>();
    submit(vec![pair("k", &"v".repeat(97))])
        .await
        .assert_reverts::<Errors::MetadataValueExceedsMaxLength>();
    submit(vec![pair("k", "v"); 2])
        .await
        .assert_reverts::<Errors::DuplicateMetadataKey>();
    submit(vec![pair("k", ""); 11])
        .await
        .assert_reverts::<Errors::TooManyMetadataKeys>();
    submit(vec![pair("k", ""); 2]).await.assert(201, "");
}

#[tokio::test]
async fn a_create_costs_what_the_real_one_does() {
    let client = Client::on_fwss_1_3().await;
    let before = client.account();
    client
        .create(Order {
            content: vec![b'a'; 204_800],
            ..client.order(FIRST, 1)
        })
        .await;
    let after = client.account();
    assert_eq!(before.funds - after.funds, usdfc("0.0258"));
    assert_eq!(after.rate, U256::from(277_783_167_875_u64));
    assert_eq!(
        after.lockup,
        usdfc("0.0742") + after.rate * U256::from(86_400)
    );
}

#[tokio::test]
async fn short_funds_revert_as_on_the_real_contracts() {
    let client = Client::on_fwss_1_3().await;
    let with_funds = async |amount| {
        client.set_available_funds(Usdfc(usdfc(amount)));
        client.submit(client.order(FIRST, 1)).await
    };
    with_funds("0.123999")
        .await
        .assert_reverts::<Errors::InsufficientLockupFunds>();
    with_funds("0.124").await.assert(
        500,
        "Error(invariant failure: insufficient funds to cover lockup after",
    );
    with_funds("0.12401").await.assert(201, "");
}

#[tokio::test]
async fn a_short_approval_reverts_as_on_the_real_contracts() {
    let client = Client::on_fwss_1_3().await;
    let with = async |approval| {
        client.set_approval(approval);
        client.submit(client.order(FIRST, 1)).await
    };
    let fee_only = usdfc("0.024") / U256::from(86_400);
    with(Approval {
        approved: false,
        ..Approval::MAX
    })
    .await
    .assert_reverts::<Errors::OperatorNotApproved>();
    with(Approval {
        rate_allowance: U256::ZERO,
        ..Approval::MAX
    })
    .await
    .assert_reverts::<Errors::InsufficientRateAllowance>();
    with(Approval {
        rate_allowance: fee_only,
        ..Approval::MAX
    })
    .await
    .assert_reverts::<Errors::OperatorRateAllowanceExceeded>();
    let lockup_allowance = usdfc("0.1");
    let max_lockup_period = U256::from(2880);
    with(Approval {
        lockup_allowance,
        ..Approval::MAX
    })
    .await
    .assert_reverts::<Errors::InsufficientLockupAllowance>();
    with(Approval {
        max_lockup_period,
        ..Approval::MAX
    })
    .await
    .assert_reverts::<Errors::InsufficientMaxLockupPeriod>();
}

#[tokio::test]
async fn a_direct_termination_is_free_and_keeps_the_lockup_for_thirty_days() {
    let options = Options {
        providers: 1,
        slots: 1,
        ..Options::default()
    };
    let client = Client::start(options).await;
    let before = client.account();
    client
        .broadcast(Key::Payer, transaction(0, FWSS, terminate(1)))
        .await
        .unwrap();
    client.wait(EPOCH);

    let set = client.data_sets().remove(0);
    let after = client.account();
    assert_eq!(
        (set.end_epoch, set.ended_by),
        (Some(Epoch(client.head().0 + 86_400)), Some(Ender::Payer))
    );
    assert_eq!(
        (after.funds, after.lockup, after.rate),
        (before.funds, before.lockup + before.rate, U256::ZERO)
    );
    client
        .add(set.id, 1, &[1; 200])
        .await
        .assert_reverts::<Errors::DataSetPaymentAlreadyTerminated>();

    let delete = PdpVerifier::deleteDataSetCall {
        setId: U256::ONE,
        extraData: [].into(),
    };
    let too_early = client
        .revert(client.provider(FIRST).address, VERIFIER, delete)
        .await;
    assert!(too_early.starts_with(&Errors::PaymentRailsNotFinalized::SELECTOR));
}

#[tokio::test]
async fn a_relayed_termination_has_a_fee_and_frees_the_lockup_at_once() {
    let client = Client::on_fwss_1_3().await;
    let id = client.create(client.order(FIRST, 1)).await;
    client.wait(EPOCH);
    let before = client.account();
    client.relay(id, Key::Session).await.assert(202, "");
    client.wait(EPOCH);

    let set = client.data_set(id).unwrap();
    let after = client.account();
    assert_eq!(
        (set.end_epoch, set.ended_by),
        (Some(client.head()), Some(Ender::Relay))
    );
    assert_eq!(
        (before.funds - after.funds, after.lockup),
        (usdfc("0.00112"), before.rate * U256::from(2))
    );
    let approver = client.events::<Fwss::ServiceTerminated>(1000).await[0].approver;
    assert_eq!(approver, client.signer(Key::Session).address());

    client.delete_set(id).unwrap();
    assert_eq!(
        (client.account().lockup, client.account().lockup_usage),
        (U256::ZERO, U256::ZERO)
    );
}

#[tokio::test]
async fn a_payer_in_debt_can_terminate_only_directly() {
    let client = Client::with_slots(1).await;
    client.set_available_funds(Usdfc(U256::ZERO));
    let funded_until = client.head().0;
    client.wait(EPOCH * 10);

    let extra_data = client
        .authorizer(Key::Payer)
        .terminate(DataSetId(1))
        .await
        .unwrap();
    let signed = Fwss::terminateService_1Call {
        dataSetId: U256::ONE,
        extraData: extra_data,
    };
    let relayed = client
        .revert(client.provider(FIRST).address, FWSS, signed.clone())
        .await;
    assert!(
        relayed.starts_with(&Errors::LockupPeriodChangeNotAllowedDueToInsufficientFunds::SELECTOR)
    );
    let revert_data = client.revert(client.payer(), FWSS, signed).await;
    assert!(revert_data.starts_with(&Errors::CallerNotServiceProvider::SELECTOR));

    client.payer_terminates(DataSetId(1)).unwrap();
    assert_eq!(
        client.info(DataSetId(1)).await.pdpEndEpoch,
        U256::from(funded_until + 86_400)
    );
}

#[tokio::test]
async fn a_deletion_moves_the_last_set_into_the_gap() {
    let client = Client::with_slots(3).await;
    client.delete_set(DataSetId(2)).unwrap();
    let list = View::clientDataSetsCall {
        payer: client.payer(),
        offset: U256::ZERO,
        limit: U256::ZERO,
    };
    assert_eq!(
        client.read(VIEW, list).await,
        [1, 6, 3, 4, 5].map(U256::from)
    );
}

#[tokio::test]
async fn the_payer_can_deposit_what_it_has_approved() {
    let client = Client::with_slots(0).await;
    let before = client.account().funds;
    let amount = usdfc("5");
    let deposit = Pay::depositCall {
        token: USDFC,
        to: client.payer(),
        amount,
    };
    client.revert(client.payer(), PAY, deposit.clone()).await;

    client
        .broadcast(
            Key::Payer,
            transaction(
                0,
                USDFC,
                Erc20::approveCall {
                    spender: PAY,
                    amount,
                },
            ),
        )
        .await
        .unwrap();
    client
        .broadcast(Key::Payer, transaction(1, PAY, deposit))
        .await
        .unwrap();
    client.wait(EPOCH);
    assert_eq!(client.account().funds, before + amount);
}

#[tokio::test]
async fn after_an_upgrade_the_old_view_keeps_the_old_prices() {
    let client = Client::with_slots(0).await;
    let view = client.upgrade(|prices| prices.fees.createDataSetFee = usdfc("0.05"));
    assert_eq!(client.read(FWSS, Fwss::viewContractAddressCall).await, view);
    let returned = client.read(VIEW, View::getPriceListCall).await;
    assert_eq!(returned.fees.createDataSetFee, usdfc("0.025"));
    let returned = client.read(view, View::getPriceListCall).await;
    assert_eq!(returned.fees.createDataSetFee, usdfc("0.05"));

    let before = client.account().funds;
    client.create(client.order(FIRST, 1)).await;
    assert_eq!(before - client.account().funds, usdfc("0.061"));
}

#[tokio::test]
async fn the_current_verifier_packs_cids_a_hundred_to_an_event() {
    let client = Client::with_slots(0).await;
    let id = client.plant_set(FIRST, [("k", "v")], 250).unwrap();
    let events = client.events::<PdpVerifier::PiecesAddedV2>(1000).await;
    let batches: Vec<_> = events
        .iter()
        .map(|event| (event.firstPieceId.to::<u64>(), event.pieceCids.len()))
        .collect();
    assert_eq!(batches, [(0, 100), (100, 100), (200, 50)]);

    let packed = &events[0].pieceCids[0];
    let bytes: Vec<u8> = packed
        .header
        .into_iter()
        .skip_while(|&byte| byte == 0)
        .chain(packed.root)
        .collect();
    assert_eq!(bytes, client.data_set(id).unwrap().pieces[0].1.to_bytes());
    let old_form =
        json!([{ "fromBlock": "0x1", "topics": [PdpVerifier::PiecesAdded::SIGNATURE_HASH] }]);
    assert_eq!(client.rpc("eth_getLogs", old_form).await, Ok(json!([])));
}
