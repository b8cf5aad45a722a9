//! A production fleet on a network like the public one: 30 s blocks, and a node that allows 100
//! requests a minute.

use alloy::sol_types::SolCall;
use serde_json::{Value, json};
use slotkeeper_domain::{
    job::JobType,
    runs::record::Outcome,
    slots::record::SlotState,
    time::{self, HOUR},
};
use slotkeeper_filecoin::contracts::View;
use slotkeeper_sandbox::{Key, NodeKind, Target};
use slotkeeper_tests::{Setup, Workers, World};

const PROVIDERS: u32 = 25;
const SLOTS: u32 = 15;
const SETS: usize = (PROVIDERS * SLOTS) as usize;
const SETTINGS: &str = "\
    ENABLED_JOBS=data_set_creation,deal,retrieval,piece_cleanup \
    RANDOM_PIECE_SIZES=1000 \
    CONFIRMATION_EPOCHS=30";

#[tokio::test]
async fn on_lotus_a_fleet_fills_within_the_rate_limit_and_no_sound_provider_fails_a_check() {
    fill_and_operate(NodeKind::Lotus, Workers::Lambda).await;
}

#[tokio::test]
async fn on_a_pool_of_lotus_and_forest_it_is_the_same() {
    fill_and_operate(NodeKind::Mixed, Workers::Embedded).await;
}

/// The jobs run for an hour after the fill, or for as many hours as `HOURS` says.
async fn fill_and_operate(kind: NodeKind, workers: Workers) {
    let setup = Setup {
        providers: PROVIDERS,
        slots: SLOTS,
        key: Key::Session,
        settings: SETTINGS,
        ..Setup::default()
    };
    let world = setup.start().await;
    world.sandbox.configure_node(|node| node.kind = kind);
    world
        .sandbox
        .configure_node(|node| node.requests_per_minute = Some(100));
    world.clock.advance(HOUR);
    fill(&world, &format!("{kind:?}, {workers:?}"), workers).await;

    let hours =
        std::env::var("HOURS").map_or(1.0, |hours| hours.parse().expect("HOURS is a number"));
    world.sandbox.clear_requests();
    world.operate_together(workers, HOUR.mul_f64(hours)).await;
    let mut samples = 0;
    for provider in world.status().await.providers {
        let scores = provider.approval;
        assert!(
            scores.storage.samples > 0 && scores.retrieval.samples > 0,
            "{provider:#?}"
        );
        assert_eq!(
            (scores.storage.failures, scores.retrieval.failures),
            (0, 0),
            "{provider:#?}"
        );
        samples += scores.storage.samples + scores.retrieval.samples;
    }
    let runs = world.rows("runs").await;
    assert_eq!(runs.iter().find(|run| run.get("fault").is_some()), None);
    assert!(
        JobType::SCHEDULED
            .iter()
            .all(|job| runs.iter().any(|run| run["jobType"] == job.to_string()))
    );
    let deferred = runs
        .iter()
        .filter(|run| run["outcome"] == "deferred")
        .count();
    let refused = world.sandbox.refused_requests();
    println!(
        "then {hours} hours: {} runs, {deferred} deferred, {samples} samples, {refused} refusals",
        runs.len() - SETS
    );
    world.assert_safe().await;
}

async fn fill(world: &World, name: &str, workers: Workers) {
    let began = world.app.now();
    world
        .console::<Value>(json!({"command": "run", "times": SLOTS}))
        .await;
    world.drain_together(workers).await;

    let runs = world.history().await;
    assert_eq!(
        runs.iter()
            .find(|run| run.report.outcome != Outcome::Created),
        None
    );
    assert_eq!(
        (
            world.sandbox.data_sets().len(),
            world.status().await.count(SlotState::Live)
        ),
        (SETS, SETS)
    );
    let requests = world.sandbox.request_count(Target::Rpc) as usize;
    let refused = world.sandbox.refused_requests();
    let reads = world
        .sandbox
        .contract_calls(View::getAllDataSetMetadataCall::SELECTOR);
    let minutes = time::between(began, world.app.now()).as_secs() / 60;
    println!(
        "{name}: {SETS} sets in {minutes} minutes, {requests} requests, \
         {refused} refused, {reads} sets read"
    );
    assert!(requests <= 6 * SETS && refused * 10 < requests && reads <= SETS);
}
