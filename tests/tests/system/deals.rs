//! The `deal` job, which stores a piece with a provider and checks that it can be found and read.

use serde_json::json;
use slotkeeper_domain::{
    checks::deal::{Deal, DealStatus, StepStatus},
    failure::{Fault, Step},
    ids::{PieceId, ProviderId},
    job::JobType,
    money::Usdfc,
    runs::record::{Outcome, RunRecord},
    time::{DAY, HOUR},
};
use slotkeeper_local::Message;
use slotkeeper_sandbox::{Key, Sending};
use slotkeeper_tests::{Injection, Service, Setup, World};

pub const FIRST: ProviderId = ProviderId(1);
const SETTINGS: &str = "\
    ENABLED_JOBS=data_set_creation,deal,retrieval,piece_cleanup \
    RANDOM_PIECE_SIZES=1000 \
    DEAL_JOB_TIMEOUT_SECONDS=120 \
    IPNI_VERIFICATION_POLLING_MS=10000";
const ADD: &str = "POST /pdp/data-sets/*/pieces";

/// One provider with `slots` that dealbot has filled, and every job enabled.
pub fn with_checks(slots: u32) -> Setup {
    Setup {
        settings: SETTINGS,
        ..Setup::filled(slots)
    }
}

/// Every Deal row, oldest first.
pub async fn deals(world: &World) -> Vec<Deal> {
    world
        .app
        .table
        .deals(None, None, 1_000, None)
        .await
        .unwrap()
        .rows
        .into_iter()
        .rev()
        .collect()
}

/// Makes a deal that passes.
pub async fn store(world: &World) {
    let record = world.run_job(JobType::Deal, 1).await;
    assert_eq!(record.report.outcome, Outcome::Stored, "{record:#?}");
}

/// The first provider's storage and retrieval checks, each as samples and failures.
pub async fn scores(world: &World) -> [(u64, u64); 2] {
    let rows = world.rows("").await;
    let state = rows
        .iter()
        .find_map(|row| row.get("providerState"))
        .expect("a run has saved the state");
    let count = |results: &str| (results.len() as u64, results.matches('-').count() as u64);
    ["storage", "retrieval"].map(|kind| count(state[kind].as_str().unwrap()))
}

pub fn verdict(record: &RunRecord) -> (Outcome, Step, Option<Fault>) {
    (
        record.report.outcome,
        record.progress.step,
        record.report.fault,
    )
}

async fn only_deal(world: &World) -> Deal {
    let [deal] = deals(world)
        .await
        .try_into()
        .expect("there is one Deal row");
    deal
}

fn pieces_added(world: &World) -> usize {
    world
        .sandbox
        .data_sets()
        .iter()
        .map(|set| set.pieces.len() - 1)
        .sum()
}

/// Queues a deal and delivers it once, to a process that dies when it has asked for the piece to be
/// added.
async fn die_at_the_add(world: &World) -> Message {
    world.run(1).await;
    world
        .console::<serde_json::Value>(json!({"command": "run", "job": "deal"}))
        .await;
    let delivery = world.receive().await.unwrap();
    world.inject(|call| {
        (call.operation == ADD && call.body.contains("extraData")).then_some(Injection::Die)
    });
    assert!(!world.deliver(&delivery).await);
    world.heal();
    world.clock.advance(HOUR);
    delivery
}

#[tokio::test]
async fn a_deal_of_several_blocks_goes_into_a_set_that_dealbot_made_and_records_every_step() {
    let mut world = Setup {
        key: Key::Session,
        ..with_checks(2)
    }
    .start()
    .await;
    world.reconfigure("ENABLED_JOBS=deal RANDOM_PIECE_SIZES=1100000");
    store(&world).await;

    let deal = only_deal(&world).await;
    let set = world.sandbox.data_set(deal.data_set_id.unwrap()).unwrap();
    assert_eq!(
        (deal.piece_id, deal.piece_cid),
        (Some(set.pieces[1].0), Some(set.pieces[1].1.to_string()))
    );
    assert_eq!(
        (deal.status, deal.file_size),
        (DealStatus::DealCreated, Some(1_100_000))
    );
    let passed = deal
        .checks
        .iter()
        .filter(|it| it.status == StepStatus::Success)
        .map(|it| it.step.to_string());
    assert_eq!(
        Vec::from_iter(passed).join(" "),
        "pack upload submit confirm index advertise retrieve discover"
    );
    assert_eq!(
        world
            .take_calls()
            .iter()
            .filter(|call| call.operation.starts_with("GET /ipfs"))
            .count(),
        3
    );
    assert_eq!(world.sandbox.data_sets().len(), 2);
    assert_eq!(scores(&world).await, [(1, 0), (0, 0)]);
}

#[tokio::test]
async fn without_an_indexer_that_step_is_skipped_and_the_row_says_so() {
    let mut world = with_checks(1).start().await;
    world.reconfigure("IPNI_URL=");
    store(&world).await;
    let checks = only_deal(&world).await.checks;
    assert_eq!(
        checks
            .iter()
            .find(|it| it.step == Step::Discover)
            .unwrap()
            .status,
        StepStatus::Skipped
    );
}

#[tokio::test]
async fn all_four_jobs_take_turns_and_a_dead_set_is_repaired_replaced_and_used_again() {
    let mut world = Setup {
        providers: 3,
        ..with_checks(1)
    }
    .start()
    .await;
    world.reconfigure("DATASET_CREATIONS_PER_SP_PER_HOUR=0.001");
    world.operate(2).await;
    let dead = world.set_in(2, 0);
    world.sandbox.break_set(dead).unwrap();
    let before = world.history().await.len();
    world.operate(4).await;

    // The slot job is not due for weeks, so only the deal can have called for it.
    let history = world.history().await;
    let slot_or_deal =
        |it: &&RunRecord| matches!(it.job_type, JobType::Deal | JobType::DataSetCreation);
    let sequence = history[before..]
        .iter()
        .filter(|it| it.provider_id == Some(ProviderId(2)))
        .filter(slot_or_deal);
    let mut sequence: Vec<_> = sequence
        .map(|it| it.report.outcome)
        .filter(|&it| it != Outcome::Skipped)
        .collect();
    sequence.dedup();
    assert_eq!(
        sequence,
        [Outcome::Repaired, Outcome::Created, Outcome::Stored]
    );
    assert!(world.logged("deal_job_failed_terminated_dataset") > 0);
    assert_eq!(world.marked(dead).await, (2, 2));
    let newest = world
        .app
        .table
        .deals(None, Some(world.set_in(2, 0)), 1, None)
        .await
        .unwrap()
        .rows
        .remove(0);
    assert_eq!(
        (newest.status, newest.cleaned_up),
        (DealStatus::DealCreated, false)
    );

    for provider in world.sandbox.providers() {
        let runs: Vec<_> = history
            .iter()
            .filter(|it| it.provider_id == Some(provider.id))
            .collect();
        assert!(
            JobType::SCHEDULED
                .iter()
                .all(|&job| runs.iter().any(|it| it.job_type == job))
        );
        assert!(runs.iter().all(|it| it.report.fault.is_none()), "{runs:#?}");
    }
    world.assert_settled().await;
}

#[tokio::test]
async fn no_other_job_of_the_provider_starts_while_a_deal_runs() {
    let world = Setup {
        providers: 2,
        ..with_checks(1)
    }
    .start()
    .await;
    world.spoil("POST /pdp/piece/uploads", Injection::Freeze);
    let mut deal = world.invoke_job(JobType::Deal, 1);
    deal.go_on().await;
    world.heal();
    for &job in JobType::SCHEDULED {
        assert_eq!(
            world.run_job(job, 1).await.report.outcome,
            Outcome::Deferred,
            "{job}"
        );
    }
    world.expect(2, Outcome::Settled).await;
}

#[tokio::test]
async fn a_set_that_dies_under_a_deal_is_not_held_against_the_provider() {
    for by_chain in [false, true] {
        let world = with_checks(1).start().await;
        world.spoil("POST /pdp/piece/uploads", Injection::Freeze);
        let mut deal = world.invoke_job(JobType::Deal, 1);
        deal.go_on().await;
        let set = world.set_in(1, 0);
        if by_chain {
            world.sandbox.provider_terminates(set)
        } else {
            world.sandbox.break_set(set)
        }
        .unwrap();
        assert_eq!(deal.finish().await.unwrap().unwrap()["outcome"], "skipped");

        assert_eq!(world.logged("deal_job_failed_terminated_dataset"), 1);
        assert_eq!(
            world
                .rows("schedules")
                .await
                .iter()
                .filter(|it| it["job"]["intervalSeconds"].is_null())
                .count(),
            1
        );
        assert_eq!(
            (only_deal(&world).await.fault, scores(&world).await[0]),
            (None, (0, 0))
        );
        world.confirm();
        world.expect(1, Outcome::Repaired).await;
        assert_eq!(world.marked(set).await, (1, 1));
    }
}

#[tokio::test]
async fn deals_pass_over_a_dead_slot_while_another_is_live() {
    let world = with_checks(2).start().await;
    world.sandbox.break_set(world.set_in(1, 0)).unwrap();
    for _ in 0..3 {
        store(&world).await;
    }
    assert!(
        deals(&world)
            .await
            .iter()
            .all(|deal| deal.data_set_id == Some(world.set_in(1, 1)))
    );
    assert_eq!(world.logged("deal_job_dataset_index_terminated"), 3);
}

#[tokio::test]
async fn adds_to_a_set_that_the_provider_has_lost_stay_under_its_throttle() {
    let world = with_checks(1).start().await;
    world.sandbox.forget_set(world.set_in(1, 0)).unwrap();
    for _ in 0..5 {
        let record = world.run_job(JobType::Deal, 1).await;
        assert_eq!(
            verdict(&record),
            (Outcome::Failed, Step::Submit, Some(Fault::Provider))
        );
    }
    world.assert_safe().await;
}

#[tokio::test]
async fn each_lapse_fails_its_own_step_and_only_the_providers_count() {
    type Trouble = fn(&World);
    let failed = Outcome::Failed;
    let timed_out = Outcome::TimedOut;
    let cases: [(Trouble, _); 6] = [
        (
            |it| it.sandbox.configure(FIRST, |p| p.serves_wrong_bytes = true),
            (failed, Step::Retrieve, Fault::Provider),
        ),
        (
            |it| it.sandbox.configure(FIRST, |p| p.advertise_delay = DAY),
            (timed_out, Step::Advertise, Fault::Provider),
        ),
        (
            |it| it.sandbox.configure(FIRST, |p| p.sending = Sending::Lost),
            (failed, Step::Confirm, Fault::Provider),
        ),
        (
            |it| answer_for_ipni(it, 404),
            (failed, Step::Discover, Fault::Ipni),
        ),
        (
            |it| answer_for_ipni(it, 503),
            (failed, Step::Discover, Fault::Ipni),
        ),
        (
            |it| it.spoil("PUT /pdp/piece/uploads/*", Injection::Fail),
            (failed, Step::Upload, Fault::Provider),
        ),
    ];
    for (trouble, (outcome, step, fault)) in cases {
        let world = with_checks(1).start().await;
        trouble(&world);
        assert_eq!(
            verdict(&world.run_job(JobType::Deal, 1).await),
            (outcome, step, Some(fault))
        );

        let deal = only_deal(&world).await;
        let (last, earlier) = deal.checks.split_last().unwrap();
        assert_eq!(
            (deal.status, deal.fault, last.step),
            (DealStatus::Failed, Some(fault), step)
        );
        assert!(
            last.status != StepStatus::Success
                && earlier.iter().all(|it| it.status == StepStatus::Success)
        );
        assert_eq!(
            scores(&world).await[0],
            if fault == Fault::Provider {
                (1, 1)
            } else {
                (0, 0)
            }
        );
    }
}

pub fn answer_for_ipni(world: &World, status: u16) {
    let reply = Injection::Sandbox(slotkeeper_sandbox::Fault::reply(status, ""));
    world.inject(move |call| (call.service == Service::Ipni).then(|| reply.clone()));
}

#[tokio::test]
async fn a_node_that_fails_during_the_wait_is_not_held_against_the_provider() {
    let world = with_checks(1).start().await;
    let mut sent = false;
    world.inject(move |call| {
        sent |= call.operation == ADD && call.body.contains("extraData");
        (sent && call.service == Service::Rpc).then_some(Injection::Fail)
    });
    assert_eq!(
        world.run_job(JobType::Deal, 1).await.report.fault,
        Some(Fault::Rpc)
    );
    assert_eq!(scores(&world).await[0], (0, 0));
}

#[tokio::test]
async fn a_reorg_that_takes_the_piece_back_is_not_held_against_the_provider() {
    let world = with_checks(1).start().await;
    world.sandbox.mine(5);
    let sandbox = world.sandbox.clone();
    let before = world.sandbox.head();
    world.spoil("GET /pdp/piece/*/status", Injection::Freeze);
    let mut deal = world.invoke_job(JobType::Deal, 1);
    deal.go_on().await;
    world.heal();
    sandbox.reorg(sandbox.head().0 - before.0, slotkeeper_sandbox::Reorg::Drop);
    assert_eq!(deal.finish().await.unwrap().unwrap()["fault"], "rpc");
    assert_eq!(
        (only_deal(&world).await.piece_id, scores(&world).await[0]),
        (None, (0, 0))
    );
}

#[tokio::test]
async fn an_underfunded_payer_is_told_before_anything_is_uploaded() {
    let world = with_checks(1).start().await;
    world.sandbox.set_available_funds(Usdfc::default());
    assert_eq!(
        verdict(&world.run_job(JobType::Deal, 1).await),
        (Outcome::Failed, Step::Plan, Some(Fault::Payer))
    );
    assert!(
        world
            .take_calls()
            .iter()
            .all(|call| !call.operation.contains("upload"))
    );
    assert_eq!(
        (deals(&world).await, scores(&world).await[0]),
        (vec![], (0, 0))
    );
}

#[tokio::test]
async fn a_redelivered_deal_gives_one_piece_one_row_and_one_sample_even_without_the_table() {
    for lose_table in [false, true] {
        let world = with_checks(3).start().await;
        let delivery = die_at_the_add(&world).await;
        if lose_table {
            world.wipe_table().await;
        }
        assert!(world.deliver(&delivery).await && world.deliver(&delivery).await);
        assert_eq!(
            (pieces_added(&world), only_deal(&world).await.status),
            (1, DealStatus::DealCreated)
        );
        assert_eq!(scores(&world).await[0], (1, 0));
    }
}

#[tokio::test]
async fn a_redelivered_deal_that_is_throttled_asks_for_no_run_that_would_buy_a_second_piece() {
    let world = with_checks(1).start().await;
    let delivery = die_at_the_add(&world).await;
    world
        .sandbox
        .configure_node(|node| node.requests_per_minute = Some(0));
    assert!(world.deliver(&delivery).await);
    let report = world.history().await.pop().unwrap().report;
    assert_eq!((report.outcome, report.retry_at), (Outcome::Deferred, None));
}

#[tokio::test]
async fn a_key_that_changes_between_deliveries_adds_no_second_piece_and_blames_no_provider() {
    for (lose_table, status) in [(false, DealStatus::DealCreated), (true, DealStatus::Failed)] {
        let mut world = Setup {
            key: Key::Session,
            ..with_checks(1)
        }
        .start()
        .await;
        let delivery = die_at_the_add(&world).await;
        let env = world.sandbox.env(Key::Payer);
        let (name, key) = env
            .iter()
            .find(|(name, _)| name == "WALLET_PRIVATE_KEY")
            .unwrap();
        world.reconfigure(&format!("{name}={key}"));
        if lose_table {
            world.wipe_table().await;
        }
        assert!(world.deliver(&delivery).await);

        let deal = only_deal(&world).await;
        let set = world.sandbox.data_sets().remove(0);
        assert_eq!((deal.status, set.pieces.len()), (status, 2));
        assert_eq!(
            (deal.piece_cid, scores(&world).await[0].1),
            (Some(set.pieces[1].1.to_string()), 0)
        );
    }
}

#[tokio::test]
async fn a_later_run_closes_the_row_of_a_deal_that_died_and_never_came_back() {
    let world = with_checks(1).start().await;
    die_at_the_add(&world).await;
    world.run_job(JobType::Retrieval, 1).await;
    let deal = only_deal(&world).await;
    assert_eq!(
        (deal.status, deal.fault),
        (DealStatus::Failed, Some(Fault::Slotkeeper))
    );
    assert_eq!(deal.piece_id, Some(PieceId(1)));
}

#[tokio::test]
async fn a_piece_that_lands_after_its_run_timed_out_is_entered_in_its_row() {
    let world = with_checks(1).start().await;
    world
        .sandbox
        .configure(FIRST, |provider| provider.sending = Sending::Held);
    let record = world.run_job(JobType::Deal, 1).await;
    assert_eq!(
        verdict(&record),
        (Outcome::TimedOut, Step::Confirm, Some(Fault::Provider))
    );
    assert_eq!(only_deal(&world).await.piece_id, None);

    world
        .sandbox
        .configure(FIRST, |provider| provider.sending = Sending::Prompt);
    for _ in 0..2 {
        world.clock.advance(HOUR);
        world.run_job(JobType::PieceCleanup, 1).await;
    }
    assert_eq!(only_deal(&world).await.piece_id, Some(PieceId(1)));
    assert_eq!(world.rows("placements").await[0]["watched"], false);
}
