//! The indexer works within a Filecoin node's limits, and a pass takes few requests.

use serde_json::json;
use slotkeeper_indexer::{Indexed, PassOutcome};
use slotkeeper_sandbox::{Fault, Reorg};
use slotkeeper_tests::{Injection, Setup};

use super::{FIRST, kinds, plant, requests};

#[tokio::test]
async fn an_idle_pass_takes_three_rpc_requests_whatever_other_payers_do() {
    let world = Setup::filled(3).start().await;
    world.index().await;
    requests(&world);
    world.index().await;
    assert_eq!(requests(&world), (1, 1), "no new block");
    world.sandbox.mine(2);
    world.index().await;
    assert_eq!(requests(&world), (3, 2), "two empty blocks");
    world.sandbox.plant_foreign_set(FIRST).unwrap();
    world.sandbox.plant_foreign_set(FIRST).unwrap();
    assert_eq!(world.index().await.stored, 0);
    assert_eq!(requests(&world), (3, 3), "two blocks of other payers' logs");
}

#[tokio::test]
async fn two_thousand_epochs_of_catch_up_take_one_pass() {
    let world = Setup {
        providers: 2,
        proving_period: Some(240),
        ..Setup::filled(5)
    }
    .start()
    .await;
    world.index().await;
    world.sandbox.mine(2_000);
    requests(&world);
    assert_eq!(world.index().await.stored, 10 * 8 * 2 + 10);
    let (rpc, table) = requests(&world);
    assert!(rpc <= 16 && table <= 13, "{rpc} and {table}");
}

#[tokio::test]
async fn a_check_costs_the_same_at_any_age_and_with_any_number_of_ended_sets() {
    for (ended, age) in [(0, 0), (300, 6_000)] {
        let world = Setup {
            providers: 2,
            ended,
            ..Setup::filled(5)
        }
        .start()
        .await;
        world.sandbox.mine(age);
        world.index().await;
        world.sandbox.mine(118);
        world.index().await;
        world.sandbox.mine(2);
        requests(&world);
        assert_eq!(
            world.index().await.indexer.checked_block,
            Some(world.sandbox.head())
        );
        assert_eq!(requests(&world), (3 + 4, 2 + 4));
    }
}

#[tokio::test]
async fn ranges_narrow_to_the_nodes_caps() {
    let world = Setup::filled(6).start().await;
    world.index().await;
    let uncapped = world.events().await;
    for (max_log_range, max_logs) in [(100, 10_000), (2_880, 17)] {
        world.wipe_table().await;
        world.sandbox.configure_node(|node| {
            node.max_log_range = max_log_range;
            node.max_logs = max_logs;
        });
        assert_eq!(world.index().await.indexer.gaps, []);
        assert_eq!(world.events().await, uncapped);
    }
}

#[tokio::test]
async fn null_rounds_are_no_reorg_unless_one_replaces_an_indexed_block() {
    let world = Setup::default().start().await;
    world.index().await;
    world.sandbox.null_rounds(3);
    world.sandbox.mine(5);
    plant(&world, 0);
    let indexed = world.index().await;
    assert_eq!((indexed.stored, indexed.rewound_to), (1, None));

    let block = world.sandbox.head();
    let mut asked = false;
    world.sandbox.reorg(1, Reorg::Drop);
    let null_round = Injection::Sandbox(Fault::RpcError(
        12,
        format!("requested epoch was a null round ({block})"),
    ));
    world.inject(move |call| {
        let is_first = call.body.contains(&format!("[\"{:#x}\",false]", block.0))
            && !std::mem::replace(&mut asked, true);
        is_first.then(|| null_round.clone())
    });
    assert!(world.index().await.rewound_to.is_some());
    assert_eq!(world.events().await, []);
}

#[tokio::test]
async fn a_head_that_retreats_changes_nothing() {
    let world = Setup::default().start().await;
    plant(&world, 1);
    world.index().await;
    let before = world.rows("").await;
    world.sandbox.configure_node(|node| node.lag = 100);
    let indexed: Indexed = world.console(json!({"command": "index"})).await;
    assert_eq!(indexed.outcome, PassOutcome::NodeBehind);
    assert_eq!(world.rows("").await, before);
}

#[tokio::test]
async fn the_head_blocks_logs_are_read_even_when_the_node_indexes_them_late() {
    let world = Setup::default().start().await;
    world.index().await;
    world
        .sandbox
        .configure_node(|node| node.indexes_late = true);
    plant(&world, 0);
    let in_the_head = plant(&world, 0);
    world.index().await;
    assert_eq!(kinds(&world, in_the_head).await, ["data_set_created"]);
}

#[tokio::test]
async fn a_check_of_a_full_fleet_takes_three_requests_for_every_sixty_sets() {
    let world = Setup {
        providers: 25,
        proving_period: Some(240),
        ..Setup::filled(15)
    }
    .start()
    .await;
    world.sandbox.mine(5);
    world.index().await;
    world.sandbox.mine(118);
    world.index().await;
    world.sandbox.mine(2);
    requests(&world);
    assert_eq!(
        world.index().await.indexer.checked_block,
        Some(world.sandbox.head())
    );
    assert_eq!(requests(&world), (3 + 2 + 7 * 3, 2 + 3 + 7));
}
