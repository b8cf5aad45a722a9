//! The product copes with what real nodes do: Forest's differences, pools of nodes, rate limits and
//! upgraded contracts. It also copes with a machine whose clock is wrong.

use std::{sync::Arc, time::Duration};

use alloy::{primitives::U256, sol_types::SolCall};
use serde_json::json;
use slotkeeper_domain::{
    failure::{self, Reason},
    job::JobType,
    money::Usdfc,
    runs::record::Outcome,
    time::{self, Clock, HOUR, MINUTE, Sleep, Timestamp},
};
use slotkeeper_filecoin::contracts::{SessionKeyRegistry, View};
use slotkeeper_reports::doctor::Diagnosis;
use slotkeeper_sandbox::{Fault, FwssVersion, Key, NodeKind};
use slotkeeper_tests::{Injection, Service, Setup, TestClock, World};

use crate::deals::{store, with_checks};

async fn reason_of(world: &World, outcome: Outcome) -> (Reason, String) {
    let report = world.expect(1, outcome).await.report;
    (report.reason.unwrap(), report.detail)
}

#[tokio::test]
async fn every_job_works_on_forest_and_on_a_pool_with_or_without_a_known_genesis() {
    for kind in [NodeKind::Forest, NodeKind::Mixed] {
        for knows_genesis in [false, true] {
            let mut world = Setup {
                filled: 1,
                ended: 3,
                ..with_checks(2)
            }
            .start()
            .await;
            if knows_genesis {
                let genesis =
                    world.app.now() - Duration::from_secs(30) * world.sandbox.head().0 as u32;
                world.reconfigure(&format!("GENESIS_TIMESTAMP={}", genesis.as_second()));
            }
            world.sandbox.configure_node(|node| node.kind = kind);
            world.sandbox.null_rounds(2);
            world.clock.advance(MINUTE * 2);
            world.expect(1, Outcome::Created).await;
            store(&world).await;
            world.sandbox.break_set(world.set_in(1, 0)).unwrap();
            world.settle().await;
            world.assert_settled().await;
            assert_eq!(
                world
                    .history()
                    .await
                    .iter()
                    .find(|run| run.report.fault.is_some()),
                None
            );

            world.take_calls();
            world.expect(1, Outcome::Settled).await;
            assert_eq!(
                world
                    .take_calls()
                    .iter()
                    .filter(|call| call.service == Service::Rpc)
                    .count(),
                1
            );
        }
    }
}

#[tokio::test]
async fn a_forest_that_falls_behind_is_refused_though_its_number_is_the_one_seen_before() {
    let world = Setup::filled(1).start().await;
    world.clock.advance(HOUR);
    world.expect(1, Outcome::Settled).await;
    world.sandbox.configure_node(|node| {
        node.kind = NodeKind::Forest;
        node.lag = 1;
    });
    assert_eq!(
        reason_of(&world, Outcome::Failed).await.0,
        Reason::NodeStale
    );
}

#[tokio::test]
async fn a_throttled_run_waits_and_one_that_stays_throttled_is_deferred_and_comes_back() {
    let world = Setup {
        slots: 2,
        ..Setup::default()
    }
    .start()
    .await;
    world
        .sandbox
        .configure_node(|node| node.requests_per_minute = Some(4));
    world.expect(1, Outcome::Created).await;
    assert!(world.sandbox.refused_requests() > 0);

    world
        .sandbox
        .configure_node(|node| node.requests_per_minute = Some(0));
    let report = world.expect(1, Outcome::Deferred).await.report;
    assert_eq!(
        (report.reason, report.fault),
        (Some(Reason::NodeThrottled), None)
    );
    assert_eq!(
        world
            .rows("schedules")
            .await
            .iter()
            .filter(|it| it["job"]["intervalSeconds"].is_null())
            .count(),
        1
    );

    let again = world.expect(1, Outcome::Deferred).await;
    assert_eq!(again.report.retry_at, Some(again.finished_at + MINUTE * 2));

    world
        .sandbox
        .configure_node(|node| node.requests_per_minute = None);
    world.clock.advance(MINUTE * 2);
    world.operate(1).await;
    world.assert_settled().await;
}

#[tokio::test]
async fn the_pause_that_a_node_asks_for_is_kept() {
    let world = Setup::filled(1).start().await;
    world.expect(1, Outcome::Settled).await;
    let app = world.app.clone();
    let closed_until = app.now() + MINUTE;
    world.inject(move |call| {
        let headers = vec![("retry-after".to_owned(), "60".to_owned())];
        let refusal = Injection::Sandbox(Fault::Reply {
            status: 429,
            headers,
            body: String::new(),
        });
        (call.service == Service::Rpc && app.now() < closed_until).then_some(refusal)
    });
    world.take_calls();
    world.expect(1, Outcome::Settled).await;
    assert_eq!(
        world
            .take_calls()
            .iter()
            .filter(|call| call.service == Service::Rpc)
            .count(),
        2
    );
}

/// A clock that is wrong by the same amount all the time.
struct Skewed(Arc<TestClock>, jiff::SignedDuration);

impl Clock for Skewed {
    fn now(&self) -> Timestamp {
        self.0.now() + self.1
    }

    fn sleep(&self, duration: Duration) -> Sleep {
        self.0.sleep(duration)
    }

    fn alarm(&self, time: Timestamp) -> Sleep {
        self.0.alarm(time - self.1)
    }
}

#[tokio::test]
async fn a_wrong_clock_is_named_by_the_run_and_by_doctor_and_nothing_is_signed() {
    for (minutes, reason) in [(10, Reason::NodeStale), (-10, Reason::ClockBehind)] {
        let mut world = Setup::default().start().await;
        world.use_clock(Arc::new(Skewed(
            world.clock.clone(),
            jiff::SignedDuration::from_mins(minutes),
        )));
        let (found, detail) = reason_of(&world, Outcome::Failed).await;
        assert!(
            found == reason && detail.contains("this machine's clock"),
            "{detail}"
        );

        let Diagnosis { checks, .. } = world.console(json!({"command": "doctor"})).await;
        let fix = checks.last().unwrap().fix.clone().unwrap();
        assert!(
            fix.contains("Check this machine's clock") && world.sandbox.data_sets().is_empty(),
            "{fix}"
        );
    }
}

#[tokio::test]
async fn a_function_that_an_upgrade_removes_is_named_and_stops_only_the_work_that_needs_it() {
    let removed = [
        (
            View::getPriceListCall::SELECTOR,
            "getPriceList()",
            Outcome::Repaired,
        ),
        (
            SessionKeyRegistry::authorizationExpiryCall::SELECTOR,
            "authorizationExpiry(",
            Outcome::Failed,
        ),
    ];
    for (selector, name, repair) in removed {
        let world = Setup {
            key: Key::Session,
            ..with_checks(1)
        }
        .start()
        .await;
        store(&world).await;
        world.sandbox.remove_function(selector);
        world.take_calls();
        world.expect(1, Outcome::Settled).await;
        assert_eq!(
            world
                .take_calls()
                .iter()
                .filter(|call| call.service == Service::Rpc)
                .count(),
            2
        );
        assert_eq!(
            world.run_job(JobType::Retrieval, 1).await.report.outcome,
            Outcome::Retrieved
        );
        assert_eq!(
            world.run_job(JobType::PieceCleanup, 1).await.report.outcome,
            Outcome::Settled
        );

        let deal = world.run_job(JobType::Deal, 1).await.report;
        assert!(
            deal.reason == Some(Reason::ContractChanged) && deal.detail.contains(name),
            "{deal:?}"
        );
        world.sandbox.break_set(world.set_in(1, 0)).unwrap();
        world.expect(1, repair).await;
    }
}

#[tokio::test]
async fn from_fwss_1_5_on_prices_are_read_at_the_proxy_since_the_view_keeps_the_old_ones() {
    let world = Setup {
        fwss: FwssVersion::V1_5,
        ..Setup::default()
    }
    .start()
    .await;
    world.expect(1, Outcome::Created).await;
    world
        .sandbox
        .set_available_funds(Usdfc(U256::from(10).pow(U256::from(18))));
    world
        .sandbox
        .upgrade(|prices| prices.lockups.lifecycleReserveTarget *= U256::from(5));
    world.take_calls();
    assert_eq!(
        reason_of(&world, Outcome::Failed).await.0,
        Reason::PayerFunds
    );
    assert!(
        world
            .take_calls()
            .iter()
            .all(|call| !call.operation.starts_with("POST /pdp"))
    );
}

#[tokio::test]
async fn whatever_the_node_answers_the_run_ends_in_time_and_names_it() {
    let cases = [
        (Injection::Stall, Reason::NodeTimedOut),
        (Injection::Sandbox(Fault::Endless), Reason::NodeBadAnswer),
        (
            Injection::Sandbox(Fault::reply(200, "<html>")),
            Reason::NodeBadAnswer,
        ),
        (
            Injection::Sandbox(Fault::reply(200, "[]")),
            Reason::NodeBadAnswer,
        ),
        (
            Injection::Sandbox(Fault::RpcResult(json!(format!("0x{}", "ff".repeat(640))))),
            Reason::NodeBadAnswer,
        ),
        (
            Injection::Sandbox(Fault::RpcError(-1, "x".repeat(1_000_000))),
            Reason::NodeRefused,
        ),
        (
            Injection::Sandbox(Fault::reply(502, "")),
            Reason::NodeUnavailable,
        ),
        (
            Injection::Sandbox(Fault::reply(403, "")),
            Reason::NodeRefused,
        ),
    ];
    for (injection, reason) in cases {
        let world = Setup::default().start().await;
        world.tick().await;
        world.spoil("eth_call", injection);
        let record = world.run(1).await;
        assert_eq!(
            (record.report.reason, record.report.fault),
            (Some(reason), Some(failure::Fault::Rpc)),
            "{record:#?}"
        );
        assert!(
            time::between(record.started_at, record.finished_at)
                <= world.app.settings.creation_timeout
        );
        assert!(record.report.detail.len() < 500 && world.sandbox.data_sets().is_empty());
    }
}
