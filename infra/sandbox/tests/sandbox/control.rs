//! Starting and stopping a sandbox, and injecting faults into its requests.

use std::{collections::HashSet, io::ErrorKind, time::Duration};

use alloy::primitives::U256;
use serde_json::{Value, json};
use slotkeeper_domain::{
    ids::{DataSetId, ProviderId},
    settings::{Layer, Loaded, Settings},
};
use slotkeeper_filecoin::contracts::View;
use slotkeeper_sandbox::{Fault, Key, Options, Sandbox, Target, addresses::VIEW};
use tokio::time::timeout;

use crate::client::{Client, EPOCH, FIRST, SECOND};

#[tokio::test]
async fn its_environment_loads_as_settings_with_either_key() {
    let options = Options {
        dataset_version: Some("v2".to_owned()),
        ..Options::default()
    };
    let sandbox = Sandbox::start(options).await.unwrap();
    for key in [Key::Payer, Key::Session] {
        let layer = Layer {
            name: "sandbox".to_owned(),
            values: sandbox.env(key).into_iter().collect(),
            strict: true,
        };
        let Loaded { settings, report } = Settings::load(&[layer]).unwrap();
        assert!(report.ignored.is_empty());
        assert_eq!(
            (settings.payer, settings.network.epoch),
            (sandbox.payer(), Duration::from_millis(200))
        );
        assert_eq!(
            (
                settings.wallet_key.is_some(),
                settings.session_key.is_some()
            ),
            (key == Key::Payer, key == Key::Session)
        );
        assert_eq!(settings.dataset_version.as_deref(), Some("v2"));
    }
}

#[tokio::test]
async fn the_seed_decides_keys_and_client_ids() {
    let start = async |seed| {
        let options = Options {
            seed,
            slots: 2,
            ended: 2,
            ..Options::default()
        };
        Client::start(options).await
    };
    let first = start(1).await;
    let same = start(1).await;
    let other = start(2).await;
    assert_eq!(
        (first.payer(), first.data_sets()),
        (same.payer(), same.data_sets())
    );
    assert!(
        first.payer() != other.payer()
            && first.data_sets()[0].client_id != other.data_sets()[0].client_id
    );
}

#[tokio::test]
async fn two_thousand_providers_and_five_thousand_sets_work() {
    let options = Options {
        providers: 2000,
        slots: 2,
        ended: 1000,
        ..Options::default()
    };
    let client = Client::start(options).await;
    let sets = client.data_sets();
    assert_eq!(
        (sets.len(), sets.iter().filter(|set| set.is_open()).count()),
        (5000, 4000)
    );
    assert_eq!(
        client
            .providers()
            .iter()
            .map(|provider| provider.service_url.port())
            .collect::<HashSet<_>>()
            .len(),
        2000
    );
    assert_eq!(
        client.create(client.order(ProviderId(2000), 1)).await,
        DataSetId(5001)
    );

    let payer = client.payer();
    let none = U256::ZERO;
    let returned = client
        .read(
            VIEW,
            View::clientDataSetsCall {
                payer,
                offset: none,
                limit: none,
            },
        )
        .await;
    assert_eq!(returned.len(), 5001);
    let records = View::getClientDataSetsCall {
        client: payer,
        offset: none,
        limit: none,
    };
    let returned = client.read_at(VIEW, records, json!("latest")).await;
    assert!(returned.unwrap_err().to_string().contains("out of gas"));
}

#[tokio::test]
async fn a_provider_that_registers_late_has_its_own_port_even_from_another_thread() {
    let client = Client::with_slots(0).await;
    let sandbox = Sandbox::clone(&client);
    let late = std::thread::spawn(move || sandbox.register(|_| {}))
        .join()
        .unwrap();
    let origins: HashSet<_> = client
        .providers()
        .iter()
        .map(|provider| provider.service_url.origin())
        .collect();
    assert_eq!(origins.len(), 3);
    client.get(late, "/pdp/ping").await.assert(200, "curio-pdp");
    assert_eq!(client.request_count(Target::Provider(late)), 1);
}

#[tokio::test]
async fn more_providers_than_open_files_are_refused_before_any_port_is_opened() {
    let options = Options {
        providers: u32::MAX,
        ..Options::default()
    };
    let error = Sandbox::start(options).await.err().unwrap();
    assert!(
        error
            .to_string()
            .contains("open files, since each has a port of its own"),
        "{error}"
    );
}

#[tokio::test]
async fn options_that_make_no_network_are_refused() {
    let options = Options {
        block_time: Duration::ZERO,
        ..Options::default()
    };
    let error = Sandbox::start(options).await.err().unwrap();
    assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains("block time"));
}

#[tokio::test]
async fn the_servers_stop_with_the_last_handle() {
    let client = Client::with_slots(0).await;
    let clone = Sandbox::clone(&client);
    let http = client.http.clone();
    let url = client.rpc_url().clone();
    drop(client);
    assert!(http.post(url.clone()).send().await.is_ok());
    drop(clone);
    // The open connection is closed along with the port.
    assert!(http.post(url).send().await.is_err());
}

#[tokio::test]
async fn a_broken_connection_may_or_may_not_have_had_its_effect() {
    for (fault, ends) in [
        (Fault::Reset, false),
        (Fault::LoseAnswer, true),
        (Fault::Hang, false),
        (Fault::HangAfter, true),
    ] {
        let client = Client::with_slots(1).await;
        client.intercept(move |_| Some(fault.clone()));
        let url = client
            .provider(FIRST)
            .service_url
            .join("pdp/data-sets/1/terminate")
            .unwrap();
        let extra_data = client.authorizer(Key::Payer).terminate(DataSetId(1)).await;
        let request = client
            .http
            .post(url)
            .json(&json!({ "extraData": extra_data.unwrap() }));
        let mut answer = Box::pin(request.send());
        while client.request_count(Target::Provider(FIRST)) == 0 {
            assert!(
                !matches!(
                    timeout(Duration::from_millis(20), &mut answer).await,
                    Ok(Ok(_))
                ),
                "it answered"
            );
        }
        client.wait(EPOCH);
        assert_eq!(!client.data_sets()[0].is_open(), ends);
    }
}

#[tokio::test]
async fn a_body_can_drip_or_never_end() {
    let client = Client::with_slots(0).await;
    let first_bytes = async |fault: Fault, count| {
        client.intercept(move |_| Some(fault.clone()));
        let url = client.provider(FIRST).service_url.join("pdp/ping").unwrap();
        let mut response = client.http.get(url).send().await.unwrap();
        let mut bytes = Vec::new();
        while bytes.len() < count {
            bytes.extend(response.chunk().await.unwrap().unwrap());
        }
        bytes
    };
    let received = first_bytes(Fault::Drip(Duration::from_millis(1)), 11).await;
    assert!(received.starts_with(b"curio-pdp  "));
    let received = first_bytes(Fault::Endless, 2 << 20).await;
    assert!(received.iter().all(|&byte| byte == b' '));
}

#[tokio::test]
async fn an_interceptor_chooses_its_requests_and_all_are_logged() {
    let client = Client::with_slots(0).await;
    client.intercept(
        |request| match (request.target, request.rpc_method.as_deref()) {
            (Target::Provider(FIRST), _) => Some(Fault::Redirect("/elsewhere".to_owned())),
            (Target::Provider(_), _) => Some(Fault::reply(429, "slow down")),
            (_, Some("eth_chainId")) => Some(Fault::RpcError(-32000, "down".to_owned())),
            _ => None,
        },
    );
    assert_eq!(
        client.get(FIRST, "pdp/ping").await.headers["location"],
        "/elsewhere"
    );
    client
        .get(SECOND, "pdp/ping")
        .await
        .assert(429, "slow down");
    assert_eq!(client.rpc_error("eth_chainId", json!([])).await, "down");
    assert_eq!(
        client.rpc::<Value>("eth_blockNumber", json!([])).await,
        Ok(json!("0x3e8"))
    );

    assert_eq!(
        client
            .requests()
            .iter()
            .map(|request| request.path.as_str())
            .collect::<Vec<_>>(),
        ["/pdp/ping", "/pdp/ping", "/", "/"]
    );
    assert_eq!(client.request_count(Target::Rpc), 2);
    client.clear_requests();
    assert_eq!(
        (client.requests().len(), client.request_count(Target::Rpc)),
        (0, 0)
    );
}
