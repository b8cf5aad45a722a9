//! A provider that hangs or gives false answers fails only its own run, and secrets stay out of all
//! output.

use std::time::Duration;

use alloy::primitives::Bytes;
use serde_json::{Value, json};
use slotkeeper_domain::{
    failure::{self, Step},
    ids::ProviderId,
    runs::record::Outcome,
    time::HOUR,
};
use slotkeeper_sandbox::{Fault, Key, addresses};
use slotkeeper_tests::{Injection, Service, Setup};

const FIRST: ProviderId = ProviderId(1);

#[tokio::test(flavor = "multi_thread")]
async fn a_provider_that_hangs_drips_floods_or_redirects_fails_its_own_run_and_delays_nobody() {
    let settings = "PROVIDER_REQUEST_TIMEOUT_MS=4000";
    let world = Setup {
        providers: 6,
        slots: 1,
        real_time: true,
        settings,
        ..Setup::default()
    }
    .start()
    .await;
    let other_provider = world.sandbox.provider(ProviderId(5));
    let elsewhere = other_provider
        .service_url
        .join("elsewhere")
        .unwrap()
        .to_string();
    let faults = [
        Fault::Hang,
        Fault::Drip(Duration::from_millis(200)),
        Fault::Endless,
        Fault::Redirect(elsewhere),
    ];
    world.inject(move |call| match call.service {
        Service::Provider(id) => faults
            .get(id.0 as usize - 1)
            .cloned()
            .map(Injection::Sandbox),
        _ => None,
    });
    world.tick().await;
    world
        .emulators
        .jobs()
        .drain(&world.app, async |_| ())
        .await
        .unwrap();

    let mut runs = world.history().await;
    runs.sort_by_key(|run| run.provider_id);
    for (run, cause) in runs.iter().zip([
        "timed out",
        "timed out",
        "longer than 65536 bytes",
        "HTTP 307",
    ]) {
        assert!(
            run.report.fault == Some(failure::Fault::Provider) && run.report.detail.contains(cause),
            "{run:?}"
        );
    }
    assert!(
        runs[4..]
            .iter()
            .all(|run| run.report.outcome == Outcome::Created
                && run.started_at < runs[0].finished_at)
    );
    assert!(
        world
            .take_calls()
            .iter()
            .all(|call| !call.operation.contains("elsewhere"))
    );
}

#[tokio::test]
async fn a_location_header_cannot_send_the_upload_to_another_origin() {
    let world = Setup {
        providers: 2,
        slots: 1,
        ..Setup::default()
    }
    .start()
    .await;
    let elsewhere = world.sandbox.provider(ProviderId(2)).service_url;
    let location = format!("{elsewhere}pdp/piece/upload/0b7e9a44-1d3c-4f0e-8a55-91b2c7d4e602");
    let reply = Fault::Reply {
        status: 201,
        headers: vec![("location".to_owned(), location)],
        body: String::new(),
    };
    world.spoil("POST /pdp/piece", Injection::Sandbox(reply));
    world.expect(1, Outcome::Failed).await;
    assert!(
        world
            .take_calls()
            .iter()
            .all(|call| call.service != Service::Provider(ProviderId(2)))
    );
}

#[tokio::test]
async fn outside_devnet_a_provider_on_loopback_is_refused_by_address_and_by_name() {
    use slotkeeper_domain::settings::{Layer, Settings};
    use slotkeeper_filecoin::{
        curio::Curio,
        deadline::Deadline,
        http::{Sockets, UntrustedHttp},
    };

    let world = Setup::default().start().await;
    world.tick().await;
    let mut provider = world
        .app
        .table
        .providers()
        .await
        .unwrap()
        .pop_first()
        .unwrap()
        .1;
    let layer = Layer::from_pairs(
        "test",
        &format!("NETWORK=calibration WALLET_ADDRESS={}", addresses::FWSS),
    )
    .unwrap();
    let deadline = Deadline::new(world.clock.clone(), world.app.now() + HOUR);
    let http = UntrustedHttp::new(
        &Settings::load(&[layer]).unwrap().settings,
        &Sockets::default(),
        deadline,
    )
    .unwrap();
    for host in ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"] {
        provider
            .service_url
            .as_mut()
            .unwrap()
            .set_host(Some(host))
            .unwrap();
        let refusal = Curio::new(&http, &provider)
            .ping()
            .await
            .unwrap_err()
            .to_string();
        assert!(
            refusal.contains("loopback, link-local or private"),
            "{host}: {refusal}"
        );
    }
    assert!(
        world
            .take_calls()
            .iter()
            .all(|call| call.service != Service::Provider(FIRST))
    );
}

#[tokio::test]
async fn plain_http_can_be_turned_off() {
    let world = Setup {
        settings: "ALLOW_PLAIN_HTTP_PROVIDERS=false",
        ..Setup::default()
    }
    .start()
    .await;
    assert!(
        world
            .expect(1, Outcome::Failed)
            .await
            .report
            .detail
            .contains("ALLOW_PLAIN_HTTP_PROVIDERS")
    );
}

#[tokio::test]
async fn a_slow_provider_is_waited_for_and_one_that_never_has_the_piece_times_out_at_that_step() {
    let world = Setup {
        providers: 2,
        ..Setup::default()
    }
    .start()
    .await;
    world.sandbox.configure(FIRST, |provider| {
        provider.find_delay = Duration::from_secs(90)
    });
    world
        .sandbox
        .configure(ProviderId(2), |provider| provider.find_delay = HOUR);
    let mut finds = 0;
    world.inject(move |call| {
        finds += usize::from(call.operation == "GET /pdp/piece");
        (call.operation == "GET /pdp/piece" && finds == 2)
            .then(|| Injection::Sandbox(Fault::reply(202, "")))
    });
    world.expect(1, Outcome::Created).await;
    let record = world.expect(2, Outcome::TimedOut).await;
    assert_eq!(
        (record.progress.step, record.report.fault),
        (Step::Upload, Some(failure::Fault::Provider))
    );
}

#[tokio::test]
async fn a_provider_that_blames_the_payer_is_not_believed() {
    let world = Setup::default().start().await;
    let lie = "Failed to send transaction: failed to estimate gas: \
               revert reason=[0xdae03403], vm error=[none]";
    world.spoil(
        "POST /pdp/data-sets/create-and-add",
        Injection::Sandbox(Fault::reply(500, lie)),
    );
    assert_eq!(
        world.expect(1, Outcome::Failed).await.report.fault,
        Some(failure::Fault::Provider)
    );
}

#[tokio::test]
async fn a_providers_words_stay_one_short_string_in_the_logs() {
    let world = Setup::default().start().await;
    world.sandbox.edit_registration(FIRST, |registration| {
        registration.name = "\u{1b}[2J\"}\n{".to_owned()
    });
    let forged = format!("\"}}\n{{\"event\":\"forged\"}}\n{}", "x".repeat(50_000));
    world.spoil(
        "POST /pdp/piece",
        Injection::Sandbox(Fault::reply(500, forged)),
    );
    assert!(world.expect(1, Outcome::Failed).await.report.detail.len() < 500);
    assert_eq!(world.logged("forged"), 0);
}

#[tokio::test]
async fn no_key_or_rpc_token_reaches_a_log_row_message_or_answer_even_when_the_node_echoes_it() {
    let mut world = Setup::filled(1).start().await;
    world.operate(1).await;
    let port = world.sandbox.rpc_url().port().unwrap();
    let url = |scheme, port| {
        format!(
            "{scheme}://markerA:marker%42@127.0.0.1:{port}/markerC/v1?key=markerD&t=marker-E1234"
        )
    };
    // "bWFya2VyQTptYXJrZXJC" is the user and password as the Authorization header has them.
    let echo = format!(
        "{} markerB MARKERD Basic bWFya2VyQTptYXJrZXJC",
        url("http", port)
    );
    let faults = [
        Fault::reply(403, &echo),
        Fault::reply(200, &echo),
        Fault::RpcError(-32000, echo.clone()),
        Fault::RpcError(3, format!("execution reverted: {echo}")),
        Fault::RpcResult(json!(echo)),
        Fault::Redirect(url("http", port)),
        Fault::Reset,
    ];
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let urls = [url("https", port), url("http", closed)];
    let cases = faults
        .map(|fault| (url("http", port), fault))
        .into_iter()
        .chain(urls.map(|url| (url, Fault::Reset)));

    let mut seen = String::new();
    for (url, fault) in cases {
        world.reconfigure(&format!("RPC_URL={url}"));
        world.inject(move |call| {
            (call.service == Service::Rpc).then(|| Injection::Sandbox(fault.clone()))
        });
        world.clock.advance(HOUR * 5);
        seen += &format!("{:?} {:?}", world.tick().await, world.drain().await);
        assert_eq!(
            world.history().await.last().unwrap().report.fault,
            Some(failure::Fault::Rpc)
        );
        for command in ["doctor", "plan", "status", "history"] {
            seen += &format!("{:?}", world.try_console(json!({"command": command})).await);
        }
        seen += &Value::from(world.rows("").await).to_string();
    }
    seen += &(world.output() + &format!("{:?}", world.app.settings));

    let key = Bytes::from(world.sandbox.signer(Key::Payer).to_bytes()).to_string();
    for secret in ["marker", "e1234", "bwfya2vyqtptyxjrzxjc", &key[2..]] {
        assert!(!seen.to_lowercase().contains(secret), "{secret} has leaked");
    }
}
