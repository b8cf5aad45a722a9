//! The index stays right through reorgs, restarts and overlapping passes.

use serde_json::json;
use slotkeeper_domain::ids::Epoch;
use slotkeeper_indexer::{Indexed, PassOutcome};
use slotkeeper_sandbox::Reorg;
use slotkeeper_tests::{Ending, Injection, Setup, World};

use super::{kinds, plant};

/// With the set's own two, more rows than one transaction holds.
const MANY_PIECES: usize = 120;

/// A world whose newest block, which is indexed, creates a set. The block before it is a
/// checkpoint.
async fn with_a_set_in_the_rollback_block() -> World {
    let world = Setup::default().start().await;
    world.index().await;
    plant(&world, 1);
    assert_eq!(world.index().await.stored, 2);
    world
}

#[tokio::test]
async fn the_rollback_blocks_own_rows_are_deleted() {
    let world = with_a_set_in_the_rollback_block().await;
    let block = world.sandbox.head();
    world.sandbox.reorg(1, Reorg::Drop);
    assert_eq!(world.index().await.rewound_to, Some(block));
    assert_eq!(
        world.events().await,
        [],
        "rows of the replaced block are stale"
    );
    assert!(world.rows("followed-sets").await.is_empty());
}

#[tokio::test]
async fn the_rollback_block_is_read_again() {
    let world = with_a_set_in_the_rollback_block().await;
    let before = world.events().await;
    world.sandbox.reorg(1, Reorg::Remine);
    assert!(world.index().await.rewound_to.is_some());
    assert_eq!(
        world.events().await,
        before,
        "rows of the block that was mined again are lost"
    );
}

#[tokio::test]
async fn the_block_below_the_rollback_keeps_its_rows() {
    let world = with_a_set_in_the_rollback_block().await;
    let before = world.events().await;
    world.sandbox.mine(1);
    world.index().await;
    world.sandbox.reorg(1, Reorg::Drop);
    assert_eq!(
        world.index().await.rewound_to,
        Some(Epoch(before[0].block.0 + 1))
    );
    assert_eq!(
        world.events().await,
        before,
        "rows of a block that is not read again are lost"
    );
}

#[tokio::test]
async fn an_event_that_moves_to_another_block_keeps_its_id() {
    let world = with_a_set_in_the_rollback_block().await;
    let mut moved = world.events().await;
    world.sandbox.reorg(1, Reorg::Postpone);
    world.index().await;
    moved
        .iter_mut()
        .for_each(|event| event.block = world.sandbox.head());
    assert_eq!(world.events().await, moved);
    assert_eq!(world.rows("events").await.len(), moved.len());
}

#[tokio::test]
async fn an_id_that_a_reorg_gives_to_another_payer_is_no_longer_followed() {
    let world = with_a_set_in_the_rollback_block().await;
    let old = world.sandbox.data_sets()[0].id;
    world.sandbox.reorg(1, Reorg::Renumber);
    world.index().await;
    assert!(kinds(&world, old).await.is_empty());
    assert_eq!(
        kinds(&world, world.sandbox.data_sets()[0].id).await,
        ["data_set_created", "piece_added"]
    );
    world.assert_index_is_clean().await;
}

#[tokio::test]
async fn a_block_larger_than_a_transaction_is_invisible_until_whole_and_a_restart_deletes_its_remains()
 {
    let world = Setup::default().start().await;
    world.index().await;
    let set = plant(&world, MANY_PIECES);
    world.spoil("TransactWriteItems", Injection::Die);
    assert!(world.invoke_indexer().finish().await.is_none());
    world.heal();
    assert!(!world.rows("events").await.is_empty(), "a part was written");
    assert_eq!(world.events().await, []);
    assert_eq!(
        world
            .try_console(json!({"command": "events", "dataSetId": set}))
            .await
            .unwrap()["events"],
        json!([])
    );

    // The cursor's own block stands, so only its mark tells the next pass that there is something
    // to delete.
    world.sandbox.reorg(1, Reorg::Postpone);
    assert_eq!(world.index().await.stored, MANY_PIECES + 1);
    assert_eq!(world.rows("events").await.len(), MANY_PIECES + 1);
}

#[tokio::test]
async fn a_pass_that_wakes_up_on_a_dead_fork_writes_nothing() {
    for frozen_at in ["BatchGetItem", "TransactWriteItems"] {
        let world = Setup::default().start().await;
        world.index().await;
        plant(&world, MANY_PIECES);
        world.spoil(frozen_at, Injection::Freeze);
        let mut slow = world.invoke_indexer();
        assert!(matches!(slow.go_on().await, Ending::Frozen));
        world.heal();
        world.sandbox.reorg(1, Reorg::Drop);
        world.index().await;

        let late: Indexed = serde_json::from_value(slow.finish().await.unwrap().unwrap()).unwrap();
        assert_eq!(late.outcome, PassOutcome::Overtaken);
        world.assert_index_is_clean().await;
    }
}

#[tokio::test]
async fn a_reorg_in_the_middle_of_a_pass_leaves_no_checkpoint_above_stale_rows() {
    let world = with_a_set_in_the_rollback_block().await;
    plant(&world, 60);
    plant(&world, 60);
    world.sandbox.mine(2);
    // The head and the cursor's block come from the old fork. The logs come from the new, and take
    // two transactions.
    let sandbox = world.sandbox.clone();
    world.inject(move |call| {
        if call.operation == "eth_getLogs" {
            sandbox.reorg(5, Reorg::Renumber);
        }
        None
    });
    world.invoke_indexer().finish().await;
    world.heal();
    world.assert_index_is_clean().await;
}
