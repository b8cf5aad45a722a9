//! What stops a run before it signs anything: a pause, a block, a maintenance window, too little
//! money, or a node of the wrong chain.

use alloy::primitives::U256;
use serde_json::{Value, json};
use slotkeeper_domain::{
    failure::Fault, ids::ProviderId, job::JobType, money::Usdfc, runs::record::Outcome,
    time::MINUTE,
};
use slotkeeper_sandbox::Approval;
use slotkeeper_tests::{Service, Setup, World};

const FIRST: ProviderId = ProviderId(1);
const WINDOWS: &str = "MAINTENANCE_WINDOWS_UTC=07:00,23:50";

/// A world in which one run is on the queue, with nothing created yet.
async fn queued(setup: Setup) -> World {
    let world = setup.start().await;
    world.tick().await;
    world
}

async fn assert_queued_run_is_skipped(world: &World, because: &str) {
    world.drain().await;
    let report = world.history().await.remove(0).report;
    assert!(
        report.outcome == Outcome::Skipped && report.detail.contains(because),
        "{report:?}"
    );
    assert_eq!(
        (
            world.sandbox.data_sets().len(),
            world.logged("data_set_creation_job_blocked")
        ),
        (0, 1)
    );
}

#[tokio::test]
async fn a_pause_or_block_stops_work_that_is_already_queued_until_it_is_lifted() {
    let cases = [
        ("pause", "resume", json!({})),
        ("pause", "resume", json!({"job": "data_set_creation"})),
        ("pause", "resume", json!({"provider": 1})),
        ("block", "unblock", json!({"provider": "1"})),
    ];
    for (stop, lift, mut event) in cases {
        let world = queued(Setup::default()).await;
        event["command"] = json!(stop);
        world.console::<Value>(event.clone()).await;
        assert_queued_run_is_skipped(&world, &stop[..5]).await;
        world.operate(3).await;
        assert_eq!(
            world.history().await.len(),
            1,
            "nothing is enqueued meanwhile"
        );

        event["command"] = json!(lift);
        world.console::<Value>(event).await;
        world.operate(1).await;
        assert_eq!(world.sandbox.data_sets().len(), 1);
    }
}

#[tokio::test]
async fn a_pause_of_one_provider_or_another_job_leaves_the_rest_running() {
    let world = queued(Setup {
        providers: 2,
        ..Setup::default()
    })
    .await;
    world
        .console::<Value>(json!({"command": "pause", "provider": 1}))
        .await;
    world
        .console::<Value>(json!({"command": "pause", "job": "deal"}))
        .await;
    world.drain().await;
    assert_eq!(
        world
            .sandbox
            .data_sets()
            .iter()
            .map(|set| set.provider.0)
            .collect::<Vec<_>>(),
        [2]
    );
}

#[tokio::test]
async fn a_blocklisted_provider_is_skipped_by_id_or_by_address_in_any_case() {
    for by_address in [false, true] {
        let mut world = queued(Setup::default()).await;
        let address = format!(
            "BLOCKED_SP_ADDRESSES=0x{:X}",
            world.sandbox.provider(FIRST).address
        );
        world.reconfigure(if by_address {
            &address
        } else {
            "BLOCKED_SP_IDS=1"
        });
        assert_queued_run_is_skipped(&world, "blocklist").await;
        assert_eq!(
            world.lines_with("jobs_completed_total")[0]["handler_result"],
            "success"
        );
        world.tick().await;
        assert_eq!(world.rows("schedules").await.len(), 0);
    }
}

#[tokio::test]
async fn a_provider_that_stops_being_eligible_after_its_job_is_queued_is_skipped() {
    let changes: [(fn(&World), _); 3] = [
        (|world| world.sandbox.opt_out(FIRST), "opted out"),
        (|world| world.sandbox.deactivate(FIRST), "not active"),
        (
            |world| world.sandbox.set_approved(FIRST, false),
            "not approved",
        ),
    ];
    for (change, because) in changes {
        let world = queued(Setup::default()).await;
        change(&world);
        assert_queued_run_is_skipped(&world, because).await;
    }
}

#[tokio::test]
async fn a_slot_count_of_zero_turns_the_job_off() {
    let mut world = queued(Setup::default()).await;
    world.reconfigure("MIN_NUM_DATASETS_FOR_CHECKS=0");
    assert_queued_run_is_skipped(&world, "turns this job off").await;
    world.tick().await;
    assert_eq!(world.rows("schedules").await.len(), 0);
}

#[tokio::test]
async fn a_run_in_or_near_a_window_is_acknowledged_and_comes_back_at_its_end() {
    let cases = [
        ("01T06:58", "01T07:20"),
        ("01T07:10", "01T07:20"),
        ("01T23:46", "02T00:10"),
        ("02T00:05", "02T00:10"),
    ];
    for (start, end) in
        cases.map(|(start, end)| (format!("2027-01-{start}:00Z"), format!("2027-01-{end}:00Z")))
    {
        let world = Setup {
            settings: WINDOWS,
            ..Setup::default()
        }
        .start()
        .await;
        world.clock.advance_to(&start);
        world.tick().await;
        assert!(
            world.deliver(&world.receive().await.unwrap()).await,
            "a deferral uses up no retry"
        );
        assert_eq!(world.history().await[0].report.retry_at, end.parse().ok());
        assert_eq!(
            (
                world.logged("maintenance_window_active"),
                world.lines_with("jobs_completed_total").len()
            ),
            (1, 0)
        );
        assert_eq!(world.sandbox.data_sets().len(), 0);

        world.clock.advance_to(&end);
        assert_eq!(world.tick().await.unwrap().unwrap()["enqueued"], 1);
        world.expect(1, Outcome::Created).await;
    }
}

#[tokio::test]
async fn a_run_that_ends_before_the_window_goes_ahead() {
    let world = Setup {
        settings: WINDOWS,
        ..Setup::default()
    }
    .start()
    .await;
    world.clock.advance_to("2027-01-01T06:55:00Z");
    world.expect(1, Outcome::Created).await;
}

#[tokio::test]
async fn a_payer_without_funds_or_approval_is_at_fault_before_anything_is_uploaded() {
    let narrowed = |change: fn(&mut Approval)| {
        let mut approval = Approval::MAX;
        change(&mut approval);
        Some(approval)
    };
    let cases = [
        (None, "underfunded by 0.52 USDFC"),
        (narrowed(|it| it.approved = false), "has not approved"),
        (
            narrowed(|it| it.rate_allowance = U256::ONE),
            "rate allowance",
        ),
        (
            narrowed(|it| it.lockup_allowance = U256::ONE),
            "lockup allowance",
        ),
        (
            narrowed(|it| it.max_lockup_period = U256::from(2_880)),
            "lockup period",
        ),
    ];
    for (approval, because) in cases {
        let world = Setup::default().start().await;
        match approval {
            Some(approval) => world.sandbox.set_approval(approval),
            None => world
                .sandbox
                .set_available_funds(Usdfc(U256::from(10).pow(U256::from(17)))),
        }
        let report = world.expect(1, Outcome::Failed).await.report;
        assert!(
            report.fault == Some(Fault::Payer) && report.detail.contains(because),
            "{report:?}"
        );
        assert!(
            world
                .take_calls()
                .iter()
                .all(|call| call.service != Service::Provider(FIRST))
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn with_funds_for_one_set_and_18_providers_due_no_provider_takes_the_blame() {
    let world = Setup {
        providers: 18,
        slots: 1,
        real_time: true,
        ..Setup::default()
    }
    .start()
    .await;
    world
        .sandbox
        .set_available_funds(Usdfc(U256::from(10).pow(U256::from(18))));
    world.tick().await;
    world
        .emulators
        .jobs()
        .drain(&world.app, async |_| ())
        .await
        .unwrap();

    let faults: Vec<_> = world
        .history()
        .await
        .into_iter()
        .filter_map(|run| run.report.fault)
        .collect();
    assert_eq!(
        (world.sandbox.data_sets().len(), faults),
        (1, vec![Fault::Payer; 17])
    );
}

#[tokio::test]
async fn new_prices_behind_a_new_view_are_used_by_the_very_next_run() {
    let world = queued(Setup::default()).await;
    world
        .sandbox
        .set_available_funds(Usdfc(U256::from(3) * U256::from(10).pow(U256::from(17))));
    world
        .sandbox
        .upgrade(|prices| prices.lockups.lifecycleReserveTarget *= U256::from(5));
    let report = world.expect(1, Outcome::Failed).await.report;
    assert!(report.detail.contains("2.62 USDFC is needed"), "{report:?}");
}

#[tokio::test]
async fn the_runway_is_a_metric() {
    let world = queued(Setup::filled(1)).await;
    // One set costs 0.12 in 30 days.
    world
        .sandbox
        .set_available_funds(Usdfc(U256::from(40) * U256::from(10).pow(U256::from(15))));
    assert!(
        world
            .gauge("runway_days")
            .await
            .is_some_and(|days| (9.9..10.0).contains(&days))
    );
}

#[tokio::test]
async fn a_node_of_another_chain_stops_everything_and_each_chain_has_rows_of_its_own() {
    let mut world = Setup::filled(1).start().await;
    let set = world.set_in(1, 0);
    world.reconfigure("CHAIN_ID=314");
    world.plant_deals(set, 2).await;
    world.sandbox.break_set(set).unwrap();
    let report = world.expect(1, Outcome::Failed).await.report;
    assert!(
        report.detail.contains("serves chain id 31415926"),
        "{report:?}"
    );
    assert!(
        world
            .take_calls()
            .iter()
            .all(|call| call.service != Service::Provider(FIRST))
    );

    world.reconfigure("CHAIN_ID=31415926");
    world.plant_deals(set, 1).await;
    world.clock.advance(MINUTE);
    assert_eq!(
        world
            .run_job(JobType::DataSetCreation, 1)
            .await
            .report
            .outcome,
        Outcome::Repaired
    );
    assert_eq!(
        world.marked(set).await,
        (1, 3),
        "the other chain's set of that id keeps its deals"
    );
}
