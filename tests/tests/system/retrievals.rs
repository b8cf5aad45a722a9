//! The `retrieval` job, which reads an earlier deal's content back from its provider.

use slotkeeper_domain::{
    checks::deal::Deal,
    failure::{Fault, Step},
    ids::{DealId, PieceId},
    job::JobType::Retrieval,
    runs::record::Outcome,
};
use slotkeeper_sandbox::Reorg;
use slotkeeper_tests::{Service, World};

use crate::{
    deals::{FIRST, answer_for_ipni, deals, scores, store, verdict, with_checks},
    ipni::unlist,
};

async fn one_deal() -> World {
    let world = with_checks(1).start().await;
    store(&world).await;
    world
}

/// Imports copies of the only deal, each with a piece id that the chain does not have.
async fn import_copies(world: &World, count: u64, change: impl Fn(Deal) -> Deal) {
    let deal = deals(world).await.remove(0);
    let id = |n| DealId(world.app.settings.scope().key("copy").part(n).uuid());
    let copies = (0..count).map(|n| {
        change(Deal {
            id: id(n),
            piece_id: Some(PieceId(100 + n)),
            ..deal.clone()
        })
    });
    world
        .app
        .table
        .save_deals(&copies.collect::<Vec<_>>())
        .await
        .unwrap();
}

#[tokio::test]
async fn each_lapse_fails_its_own_step_and_only_the_providers_count() {
    let world = one_deal().await;
    let check = async |outcome, step, fault| {
        assert_eq!(
            verdict(&world.run_job(Retrieval, 1).await),
            (outcome, step, fault)
        );
    };
    check(Outcome::Retrieved, Step::Discover, None).await;
    answer_for_ipni(&world, 503);
    check(Outcome::Failed, Step::Discover, Some(Fault::Ipni)).await;
    let root = deals(&world).await[0].root_cid.clone().unwrap();
    unlist(&world, root.parse().unwrap());
    check(Outcome::Failed, Step::Discover, Some(Fault::Provider)).await;
    world.heal();
    world
        .sandbox
        .configure(FIRST, |provider| provider.serves_wrong_bytes = true);
    check(Outcome::Failed, Step::Retrieve, Some(Fault::Provider)).await;
    world
        .sandbox
        .configure(FIRST, |provider| provider.serves_wrong_bytes = false);
    world
        .sandbox
        .drop_piece(FIRST, &world.sandbox.data_sets()[0].pieces[1].1);
    check(Outcome::Failed, Step::Retrieve, Some(Fault::Provider)).await;

    assert_eq!(scores(&world).await, [(1, 0), (4, 3)]);
    assert!(
        !deals(&world).await[0].cleaned_up,
        "the piece is still live on chain"
    );
}

#[tokio::test]
async fn pieces_that_are_not_on_chain_are_marked_and_not_held_against_the_provider() {
    let world = one_deal().await;
    import_copies(&world, 30, |deal| deal).await;
    let set = world.set_in(1, 0);
    world.sandbox.delete_set(set).unwrap();
    assert_eq!(
        world.run_job(Retrieval, 1).await.report.outcome,
        Outcome::Skipped
    );
    assert_eq!(
        (world.marked(set).await, scores(&world).await[1]),
        ((31, 31), (0, 0))
    );
}

#[tokio::test]
async fn cleaned_up_rows_are_never_read_and_rows_without_a_root_are_passed_over() {
    let world = one_deal().await;
    let cleaned = |deal: Deal| deal.piece_id > Some(PieceId(124));
    import_copies(&world, 150, |deal| Deal {
        cleaned_up: cleaned(deal.clone()),
        root_cid: None,
        ..deal
    })
    .await;
    world.take_calls();
    assert_eq!(
        world.run_job(Retrieval, 1).await.report.outcome,
        Outcome::Retrieved
    );
    let queries = world
        .take_calls()
        .into_iter()
        .filter(|it| it.service == Service::Table && it.operation == "Query");
    assert!(queries.count() <= 4);
}

#[tokio::test]
async fn a_deal_in_a_terminated_set_is_not_picked() {
    let world = one_deal().await;
    world
        .sandbox
        .provider_terminates(world.set_in(1, 0))
        .unwrap();
    assert_eq!(
        world.run_job(Retrieval, 1).await.report.outcome,
        Outcome::Skipped
    );
}

#[tokio::test]
async fn a_deal_that_a_reorg_undid_gives_its_piece_id_up() {
    let world = with_checks(1).start().await;
    world.sandbox.mine(5);
    let before = world.sandbox.head();
    store(&world).await;
    world
        .sandbox
        .reorg(world.sandbox.head().0 - before.0, Reorg::Drop);
    assert_eq!(
        world.run_job(Retrieval, 1).await.report.outcome,
        Outcome::Skipped
    );
    store(&world).await;
    assert_eq!(
        deals(&world)
            .await
            .iter()
            .map(|it| it.piece_id)
            .collect::<Vec<_>>(),
        [None, Some(PieceId(1))]
    );
}
