//! The `piece_cleanup` job, which removes old pieces from a provider that is above its quota.
//!
//! A seed (a set's first piece) counts as 204,898 bytes and a deal as 1,097, give or take a leaf.

use slotkeeper_domain::{
    failure::Fault,
    ids::PieceId,
    job::JobType::PieceCleanup,
    runs::record::Outcome,
    time::{DAY, HOUR},
};
use slotkeeper_sandbox::{Generation, Key, Permission, Sending};
use slotkeeper_tests::{Injection, Setup, World};

use crate::deals::{FIRST, deals, store, with_checks};

const REMOVE: &str = "DELETE /pdp/data-sets/*/pieces/*";

/// A provider with `count` deals, a quota that one fewer would meet, and a target that leaves room
/// for `keep`.
async fn above_quota(setup: Setup, count: u64, keep: u64) -> World {
    let seeds = u64::from(setup.slots) * 204_898;
    let mut world = setup.start().await;
    for _ in 0..count {
        store(&world).await;
    }
    let quota = seeds + count * 1_097 - 400;
    let target = seeds + keep * 1_115 + 300;
    world.reconfigure(&format!(
        "MAX_DATASET_STORAGE_SIZE_BYTES={quota} TARGET_DATASET_STORAGE_SIZE_BYTES={target}"
    ));
    world.take_calls();
    world
}

async fn expect(world: &World, outcome: Outcome) {
    let record = world.run_job(PieceCleanup, 1).await;
    assert_eq!(record.report.outcome, outcome, "{record:#?}");
}

/// Has the provider carry out its removals, and counts the pieces that are left besides the seeds.
fn left_on_chain(world: &World) -> usize {
    for set in world.sandbox.data_sets() {
        world.sandbox.process_removals(set.id).unwrap();
    }
    world
        .sandbox
        .data_sets()
        .iter()
        .map(|set| set.pieces.len() - 1)
        .sum()
}

async fn marks(world: &World) -> Vec<bool> {
    deals(world)
        .await
        .iter()
        .map(|deal| deal.cleaned_up)
        .collect()
}

fn calls(world: &World) -> usize {
    world
        .take_calls()
        .iter()
        .filter(|call| call.operation == REMOVE)
        .count()
}

#[tokio::test]
async fn the_oldest_pieces_go_down_to_the_target_in_one_call_per_set() {
    let world = above_quota(with_checks(2), 6, 2).await;
    expect(&world, Outcome::Trimmed).await;
    assert!(calls(&world) <= 2);
    assert_eq!(marks(&world).await, [true, true, true, true, false, false]);
    expect(&world, Outcome::Settled).await;
    assert_eq!((calls(&world), left_on_chain(&world)), (0, 2));

    store(&world).await;
    expect(&world, Outcome::Settled).await;
    assert_eq!(
        left_on_chain(&world),
        3,
        "above the target and below the quota, nothing goes"
    );
}

#[tokio::test]
async fn an_old_curio_gets_one_piece_to_a_call() {
    let world = above_quota(with_checks(1), 4, 1).await;
    world
        .sandbox
        .configure(FIRST, |provider| provider.generation = Generation::Old);
    expect(&world, Outcome::Trimmed).await;
    assert_eq!(
        (marks(&world).await, left_on_chain(&world)),
        (vec![true, true, true, false], 1)
    );
}

#[tokio::test]
async fn a_piece_that_the_provider_has_no_record_of_holds_up_no_other() {
    let mut world = above_quota(with_checks(1), 6, 2).await;
    world.sandbox.configure(FIRST, |provider| {
        provider.refuses_removal_of = Some(PieceId(1))
    });
    expect(&world, Outcome::Trimmed).await;
    assert_eq!(marks(&world).await, [false, true, true, true, false, false]);

    calls(&world);
    expect(&world, Outcome::Trimmed).await;
    assert_eq!(
        (calls(&world), left_on_chain(&world)),
        (1, 2),
        "the next oldest goes in its place"
    );
    assert!(!marks(&world).await[0], "its piece is still on chain");

    world
        .sandbox
        .configure(FIRST, |provider| provider.refuses_removal_of = None);
    world.reconfigure("MAX_DATASET_STORAGE_SIZE_BYTES=2 TARGET_DATASET_STORAGE_SIZE_BYTES=1");
    world.clock.advance(DAY * 7);
    expect(&world, Outcome::Trimmed).await;
    assert_eq!(
        (marks(&world).await, left_on_chain(&world)),
        (vec![true; 6], 0)
    );
}

#[tokio::test]
async fn a_proxy_that_answers_404_to_every_removal_changes_nothing_about_which_pieces_go() {
    let world = above_quota(with_checks(1), 4, 2).await;
    world.spoil(
        REMOVE,
        Injection::Sandbox(slotkeeper_sandbox::Fault::reply(404, "404 page not found")),
    );
    expect(&world, Outcome::Failed).await;
    world.heal();
    expect(&world, Outcome::Trimmed).await;
    assert_eq!(marks(&world).await, [true, true, false, false]);
}

#[tokio::test]
async fn a_batch_stays_a_batch_through_passing_server_errors() {
    // Four tries go to one call, so the last case outlasts them.
    for (errors, most_fees) in [(2, 1), (3, 1), (5, 2)] {
        let world = above_quota(with_checks(1), 6, 1).await;
        let mut asked = 0;
        world.inject(move |call| {
            asked += usize::from(call.operation == REMOVE);
            let error = slotkeeper_sandbox::Fault::reply(500, "Failed to send transaction");
            (call.operation == REMOVE && asked <= errors).then_some(Injection::Sandbox(error))
        });
        expect(&world, Outcome::Trimmed).await;
        assert_eq!(
            (calls(&world) - errors, left_on_chain(&world)),
            (most_fees, 1)
        );
    }
}

#[tokio::test]
async fn what_does_not_fit_in_curios_queue_goes_in_a_later_run_though_the_quota_is_met_by_then() {
    let world = above_quota(with_checks(1), 38, 1).await;
    expect(&world, Outcome::Trimmed).await;
    expect(&world, Outcome::Waiting).await;
    assert_eq!((calls(&world), left_on_chain(&world)), (1, 3));
    expect(&world, Outcome::Trimmed).await;
    assert_eq!(
        (
            left_on_chain(&world),
            world.marked(world.set_in(1, 0)).await
        ),
        (1, (37, 38))
    );
}

#[tokio::test]
async fn pieces_without_rows_go_too_and_the_seed_stays_whatever_the_target() {
    let mut world = above_quota(with_checks(1), 2, 0).await;
    world.reconfigure("MAX_DATASET_STORAGE_SIZE_BYTES=2 TARGET_DATASET_STORAGE_SIZE_BYTES=1");
    world.wipe_table().await;
    expect(&world, Outcome::Trimmed).await;
    assert_eq!(left_on_chain(&world), 0);
    expect(&world, Outcome::Waiting).await;
    world.expect(1, Outcome::Settled).await;
}

#[tokio::test]
async fn a_run_that_dies_after_sending_is_finished_by_the_next_without_a_second_call() {
    let world = above_quota(with_checks(1), 3, 1).await;
    world.spoil(REMOVE, Injection::Die);
    assert!(world.invoke_job(PieceCleanup, 1).finish().await.is_none());
    world.heal();
    world.clock.advance(HOUR);
    expect(&world, Outcome::Settled).await;
    assert_eq!(
        (calls(&world), marks(&world).await, left_on_chain(&world)),
        (1, vec![true, true, false], 1)
    );
}

#[tokio::test]
async fn a_batch_that_is_sent_again_while_it_waits_removes_nothing_more() {
    let mut world = above_quota(with_checks(1), 3, 1).await;
    world.reconfigure("MAX_PIECE_CLEANUP_RUNTIME_SECONDS=60");
    world
        .sandbox
        .configure(FIRST, |provider| provider.sending = Sending::Held);
    expect(&world, Outcome::TimedOut).await;
    expect(&world, Outcome::TimedOut).await;
    assert_eq!(
        marks(&world).await,
        [false; 3],
        "the provider's word marks no row"
    );

    world
        .sandbox
        .configure(FIRST, |provider| provider.sending = Sending::Prompt);
    world.confirm();
    expect(&world, Outcome::Settled).await;
    assert_eq!(
        (marks(&world).await, left_on_chain(&world)),
        (vec![true, true, false], 1)
    );
}

#[tokio::test]
async fn a_session_key_that_may_not_remove_is_the_payers_fault() {
    let world = above_quota(
        Setup {
            key: Key::Session,
            ..with_checks(1)
        },
        2,
        0,
    )
    .await;
    world.sandbox.revoke(&[Permission::Remove]);
    assert_eq!(
        world.run_job(PieceCleanup, 1).await.report.fault,
        Some(Fault::Payer)
    );
    assert_eq!(calls(&world), 0);
}
