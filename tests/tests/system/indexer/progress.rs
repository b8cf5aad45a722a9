//! Slow nodes and rate limits: every pass gets further or fails, and the lag shows.

use std::time::Duration;

use serde_json::{Value, json};
use slotkeeper_domain::time::HOUR;
use slotkeeper_indexer::PassOutcome;
use slotkeeper_sandbox::Fault;
use slotkeeper_tests::{Injection, Setup, World};

use super::{kinds, log_range, plant, widths};

/// Real time passes until a request times out, so this is short.
const SHORT_TIMEOUT: &str = "RPC_REQUEST_TIMEOUT_MS=2000";

/// Makes ranges of over `blocks` blocks hang, and each cost the invocation `seconds`.
fn slow_down(world: &World, blocks: u64, seconds: u64) {
    world
        .sandbox
        .configure_node(|node| node.slow_log_range = Some(blocks));
    let clock = world.clock.clone();
    world.inject(move |call| {
        if log_range(call).is_some_and(|(from, to)| to - from >= blocks) {
            clock.advance(Duration::from_secs(seconds));
        }
        None
    });
}

/// Runs scheduled passes, none of which may fail, until one has caught up. Gives how the others
/// ended.
async fn catch_up(world: &World, most_passes: usize) -> Vec<PassOutcome> {
    let mut outcomes = Vec::new();
    loop {
        let outcome = world.scheduled_pass().await.unwrap().outcome;
        if outcome == PassOutcome::CaughtUp {
            return outcomes;
        }
        outcomes.push(outcome);
        assert!(outcomes.len() < most_passes, "{outcomes:?}");
    }
}

#[tokio::test]
async fn a_range_that_times_out_is_narrowed_at_once_and_the_width_is_remembered() {
    let world = Setup {
        settings: SHORT_TIMEOUT,
        ..Setup::default()
    }
    .start()
    .await;
    world.index().await;
    slow_down(&world, 600, 30);
    for timeouts in [1, 0] {
        let set = plant(&world, 0);
        world.sandbox.mine(2_100);
        world.take_calls();
        assert_eq!(
            world.scheduled_pass().await.unwrap().outcome,
            PassOutcome::CaughtUp
        );
        assert_eq!(
            widths(&world).iter().filter(|&&width| width > 600).count(),
            timeouts
        );
        assert_eq!(kinds(&world, set).await, ["data_set_created"]);
    }

    world.heal();
    world
        .sandbox
        .configure_node(|node| node.slow_log_range = None);
    world.sandbox.mine(6_000);
    world.index().await;
    assert!(
        widths(&world).iter().any(|&width| width > 600),
        "the width grows again"
    );
}

#[tokio::test]
async fn a_pass_that_gets_nowhere_fails_and_the_next_starts_narrower() {
    let world = Setup {
        settings: SHORT_TIMEOUT,
        ..Setup::default()
    }
    .start()
    .await;
    let before = world.index().await.indexer.block;
    world.sandbox.mine(2_100);
    slow_down(&world, 600, 55);
    let error = world.scheduled_pass().await.unwrap_err();
    assert!(
        error.error_type == "rpc_fault" && error.error_message.contains("got no further"),
        "{error:?}"
    );
    assert_eq!(world.status().await.indexer.block, before);
    assert_eq!(
        world.scheduled_pass().await.unwrap().outcome,
        PassOutcome::CaughtUp
    );
}

#[tokio::test]
async fn a_range_that_is_too_large_in_any_way_is_asked_for_once() {
    let refusals = [
        Fault::Endless,
        Fault::reply(504, ""),
        Fault::reply(413, ""),
        Fault::RpcError(7, "no".to_owned()),
    ];
    for refusal in refusals {
        let world = Setup::default().start().await;
        world.index().await;
        world.sandbox.mine(2_100);
        world.inject(move |call| {
            log_range(call)
                .filter(|(from, to)| to - from >= 1_000)
                .map(|_| Injection::Sandbox(refusal.clone()))
        });
        world.take_calls();
        world.index().await;
        assert_eq!(widths(&world)[..4], [1, 2_000, 1_000, 1_000]);
    }
}

#[tokio::test]
async fn a_rate_limit_narrows_nothing_and_fails_only_a_pass_that_got_nowhere() {
    let world = Setup::default().start().await;
    let first = world.index().await.head.0 + 1;
    world.sandbox.mine(4_500);
    world.take_calls();
    world.inject(move |call| {
        log_range(call)
            .filter(|&(from, _)| from > first)
            .map(|_| Injection::Busy)
    });
    assert_eq!(
        world.scheduled_pass().await.unwrap().outcome,
        PassOutcome::Throttled
    );
    let error = world.scheduled_pass().await.unwrap_err();
    assert!(error.error_message.contains("rate limiting"), "{error:?}");
    assert!(
        widths(&world)
            .iter()
            .all(|width| [1, 2_000].contains(width))
    );

    world.heal();
    world.index().await;
    assert!(widths(&world).contains(&2_000));
}

#[tokio::test]
async fn narrow_ranges_without_logs_are_progress_too() {
    let world = Setup::default().start().await;
    world.index().await;
    world.sandbox.mine(600);
    world.sandbox.configure_node(|node| node.max_log_range = 20);
    world
        .sandbox
        .configure_node(|node| node.requests_per_minute = Some(30));
    assert!(!catch_up(&world, 15).await.is_empty());
}

#[tokio::test]
async fn the_first_start_on_a_large_wallet_goes_on_from_pass_to_pass_under_a_rate_limit() {
    let world = Setup {
        ended: 1_500,
        ..Setup::filled(2)
    }
    .start()
    .await;
    world.sandbox.mine(2_500);
    let set = world.set_in(1, 0);
    world.sandbox.provider_terminates(set).unwrap();
    world
        .sandbox
        .configure_node(|node| node.lookback = Some(2_000));
    world
        .sandbox
        .configure_node(|node| node.requests_per_minute = Some(20));
    assert!(catch_up(&world, 15).await.len() >= 3);
    assert_eq!(
        world.rows("followed-sets").await.len(),
        world.sandbox.data_sets().len()
    );
    assert_eq!(
        kinds(&world, set).await,
        ["payment_terminated", "service_terminated"]
    );
}

#[tokio::test]
async fn the_lag_is_shown_and_is_a_metric_while_the_index_is_behind() {
    let world = Setup::default().start().await;
    let metrics = async || {
        world.tick().await;
        let lag =
            |line: &str| serde_json::from_str::<Value>(line).ok()?["index_lag_seconds"].as_f64();
        Vec::from_iter(world.output().lines().filter_map(lag))
    };
    world.tick().await;
    let level = world.index().await.indexer.lag_seconds.unwrap();
    assert!(level < 60 && metrics().await.is_empty());

    world.clock.advance(HOUR);
    assert_eq!(
        world.status().await.indexer.lag_seconds,
        Some(level + 3_600)
    );
    let page: String = world
        .console(json!({"command": "status", "html": true}))
        .await;
    assert!(page.contains("60 minutes behind the chain"));
    assert_eq!(metrics().await, [(level + 3_600) as f64]);
    world.index().await;
    assert_eq!(metrics().await.len(), 1);
}
