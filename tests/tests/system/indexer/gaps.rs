//! The indexer records a gap for blocks that the node no longer serves, and not for errors that
//! only look like that.

use serde_json::json;
use slotkeeper_domain::{
    ids::Epoch,
    index::{Gap, GapCause},
};
use slotkeeper_sandbox::{Fault, NodeKind};
use slotkeeper_tests::{Injection, Service, Setup, World};

use super::{EVERY_KIND, kinds, log_range, plant};

const UNRECOGNISED: &str = "database is locked";
/// What Forest says of pruned logs, and of any other trouble with logs.
const AMBIGUOUS: &str = "failed to get events for filter";

fn out_of_reach(from: u64, to: Epoch) -> Gap {
    Gap {
        from: Epoch(from),
        to,
        cause: GapCause::OutOfReach,
    }
}

fn error(message: &str) -> Injection {
    Injection::Sandbox(Fault::RpcError(-32603, message.to_owned()))
}

/// A world with a set in the first of 1,200 blocks that are not indexed.
async fn after_an_outage(has_run: bool) -> World {
    let world = Setup::default().start().await;
    if has_run {
        world.index().await;
    }
    plant(&world, 0);
    world.sandbox.mine(1_200);
    world
}

#[tokio::test]
async fn a_first_start_reads_back_to_the_lookback_and_follows_older_sets_too() {
    let world = Setup::filled(1).start().await;
    let old = world.set_in(1, 0);
    let young = plant(&world, 0);
    world.sandbox.delete_set(old).unwrap();
    world.sandbox.mine(450);
    world
        .sandbox
        .configure_node(|node| node.lookback = Some(500));
    let gaps = world.index().await.indexer.gaps;
    assert_eq!(gaps, [out_of_reach(0, world.sandbox.head().minus(480))]);
    assert_eq!(kinds(&world, old).await.last().unwrap(), "data_set_deleted");
    assert_eq!(kinds(&world, young).await, ["data_set_created"]);
}

#[tokio::test]
async fn an_outage_longer_than_the_lookback_is_shown_as_a_gap() {
    let world = Setup::default().start().await;
    let last_read = world.index().await.head;
    let unseen = plant(&world, 1);
    world.sandbox.mine(600);
    world.sandbox.provider_terminates(unseen).unwrap();
    world
        .sandbox
        .configure_node(|node| node.lookback = Some(500));

    let gaps = world.index().await.indexer.gaps;
    assert_eq!(
        gaps,
        [out_of_reach(
            last_read.0 + 1,
            world.sandbox.head().minus(480)
        )]
    );
    assert_eq!(world.status().await.indexer.gaps, gaps);
    assert!(
        world
            .console::<String>(json!({"command": "status", "html": true}))
            .await
            .contains("Gap: blocks")
    );
    assert_eq!(
        world
            .try_console(json!({"command": "events"}))
            .await
            .unwrap()["indexer"]["gaps"],
        json!(gaps)
    );
    assert_eq!(
        kinds(&world, unseen).await,
        ["payment_terminated", "service_terminated"]
    );
}

#[tokio::test]
async fn a_node_that_refuses_all_logs_fails_the_pass_and_makes_no_gap() {
    let world = Setup::default().start().await;
    let before = world.index().await.indexer;
    world.sandbox.mine(1_000);
    world.spoil(
        "eth_getLogs",
        Injection::Sandbox(Fault::RpcError(1, "module disabled".to_owned())),
    );
    let error = world
        .try_console(json!({"command": "index"}))
        .await
        .unwrap_err();
    assert!(
        error.error_type == "rpc_fault" && error.error_message.contains("module disabled"),
        "{error:?}"
    );
    let after = world.status().await.indexer;
    assert_eq!((after.block, after.gaps), (before.block, before.gaps));
}

#[tokio::test]
async fn a_short_run_of_errors_at_any_point_of_the_search_leaves_no_wider_a_gap() {
    let world = after_an_outage(false).await;
    for lookback in [None, Some(1_000)] {
        world
            .sandbox
            .configure_node(|node| node.lookback = lookback);
        world.heal();
        world.wipe_table().await;
        world.take_calls();
        let sound = world.index().await.indexer.gaps;
        let requests = world
            .take_calls()
            .iter()
            .filter(|call| call.service == Service::Rpc)
            .count();
        for (message, length) in [(UNRECOGNISED, 1), (AMBIGUOUS, 1), (AMBIGUOUS, 6)] {
            for first in 0..requests {
                world.wipe_table().await;
                let mut count = 0;
                world.inject(move |call| {
                    count += usize::from(call.service == Service::Rpc);
                    (call.service == Service::Rpc && count > first && count <= first + length)
                        .then(|| error(message))
                });
                let _ = world.try_console(json!({"command": "index"})).await;
                world.heal();
                assert_eq!(
                    world.index().await.indexer.gaps,
                    sound,
                    "{length} times {message} after {first} requests"
                );
            }
        }
    }
}

#[tokio::test]
async fn old_blocks_that_are_refused_for_some_minutes_leave_no_gap() {
    for (message, has_run, minutes) in [
        (UNRECOGNISED, false, 30),
        (UNRECOGNISED, true, 30),
        (AMBIGUOUS, true, 14),
    ] {
        let world = after_an_outage(has_run).await;
        let oldest = world.sandbox.head().minus(1_000).0;
        world.inject(move |call| {
            log_range(call)
                .filter(|&(from, _)| from < oldest)
                .map(|_| error(message))
        });
        for _ in 0..minutes {
            let failure = world.scheduled_pass().await.unwrap_err();
            assert!(
                failure.error_message.contains("taken as pruned if"),
                "{failure:?}"
            );
        }
        world.heal();
        assert_eq!(world.index().await.indexer.gaps, []);
        assert_eq!(world.events().await.len(), 1);
    }
}

#[tokio::test]
async fn a_refusal_in_unknown_words_becomes_a_gap_once_it_has_lasted_an_hour() {
    let world = after_an_outage(true).await;
    let oldest = world.sandbox.head().minus(1_000).0;
    world.inject(move |call| {
        log_range(call)
            .filter(|&(from, _)| from < oldest)
            .map(|_| error(UNRECOGNISED))
    });
    world.scheduled_pass().await.unwrap_err();
    world.sandbox.mine(120);
    assert_eq!(world.index().await.indexer.gaps[0].to, Epoch(oldest + 19));
}

#[tokio::test]
async fn logs_that_the_node_has_pruned_without_saying_so_are_a_gap() {
    for kind in EVERY_KIND {
        let world = Setup::default().start().await;
        world.sandbox.configure_node(|node| node.kind = kind);
        let last_read = world.index().await.head;
        let pruned = plant(&world, 0);
        world.sandbox.mine(1_200);
        let kept = plant(&world, 0);
        world
            .sandbox
            .configure_node(|node| node.first_indexed = last_read.0 + 100);

        world.scheduled_pass().await.unwrap_err();
        world.sandbox.mine(30);
        let gaps = world.index().await.indexer.gaps;
        assert_eq!(
            gaps,
            [out_of_reach(last_read.0 + 1, Epoch(last_read.0 + 119))]
        );
        assert_eq!(
            (
                kinds(&world, pruned).await.len(),
                kinds(&world, kept).await.len()
            ),
            (0, 1)
        );
    }
}

#[tokio::test]
async fn a_first_start_finds_the_lookback_of_forest_and_of_a_pool_in_one_pass() {
    for kind in [NodeKind::Forest, NodeKind::Mixed] {
        let world = Setup::filled(1).start().await;
        world.sandbox.mine(2_500);
        let set = world.set_in(1, 0);
        world.sandbox.provider_terminates(set).unwrap();
        world.sandbox.configure_node(|node| node.kind = kind);
        world
            .sandbox
            .configure_node(|node| node.lookback = Some(2_000));
        assert_eq!(
            world.index().await.indexer.gaps,
            [out_of_reach(0, world.sandbox.head().minus(1_980))]
        );
        assert_eq!(
            kinds(&world, set).await,
            ["payment_terminated", "service_terminated"]
        );
    }
}
