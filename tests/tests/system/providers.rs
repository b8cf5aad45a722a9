//! The product copes with what real providers do: they drop a connection, learn of a set late,
//! throttle, and raise alerts.

use serde_json::{Value, json};
use slotkeeper_domain::{
    failure::Reason,
    job::JobType,
    runs::record::Outcome,
    time::{DAY, HOUR, MINUTE},
};
use slotkeeper_reports::{
    doctor::{Diagnosis, Severity},
    plan::Forecast,
    runs::Queued,
};
use slotkeeper_sandbox::{Fault, Key, Relay};
use slotkeeper_tests::{Injection, Setup, World};

use crate::deals::{FIRST, deals, store, with_checks};

const LISTING: &str = "GET /pdp/data-sets/*";

fn count(world: &World, operation: &str) -> usize {
    world
        .take_calls()
        .iter()
        .filter(|call| call.operation == operation)
        .count()
}

async fn doctor(world: &World) -> Diagnosis {
    world.console(json!({"command": "doctor"})).await
}

#[tokio::test]
async fn a_request_that_is_safe_to_repeat_is_tried_again_within_its_step() {
    let operations = [
        "POST /pdp/piece/uploads",
        "PUT /pdp/piece/uploads/*",
        "POST /pdp/piece/uploads/*",
        "POST /pdp/data-sets/*/pieces",
        "GET /ipfs/*",
    ];
    for operation in operations {
        for mishap in [
            Injection::Fail,
            Injection::LoseAnswer,
            Injection::Sandbox(Fault::reply(502, "Bad Gateway")),
        ] {
            let world = with_checks(1).start().await;
            let mut mishap = Some(mishap);
            world.inject(move |call| mishap.take_if(|_| call.operation == operation));
            store(&world).await;
            assert_eq!(
                (
                    world.samples(1).await,
                    world.sandbox.data_sets()[0].pieces.len()
                ),
                ((1, 0), 2),
                "{operation}"
            );
        }
    }
}

#[tokio::test]
async fn no_command_trips_the_throttle() {
    let world = with_checks(5).start().await;
    for slot in 0..4 {
        world.sandbox.break_set(world.set_in(1, slot)).unwrap();
    }
    world
        .sandbox
        .configure(FIRST, |provider| provider.relay = Relay::Refuses);
    world.sandbox.set_fil_balance(Default::default());
    world.run(1).await;
    for _ in 0..3 {
        assert_eq!(
            world
                .console::<Forecast>(json!({"command": "plan"}))
                .await
                .total
                .repair,
            4
        );
        assert!(doctor(&world).await.ok);
    }
    assert_eq!(world.sandbox.offenses(FIRST).blocks, 0);
    world.run_job(JobType::Deal, 1).await;
    assert_eq!(world.sandbox.offenses(FIRST).blocks, 0);
}

#[tokio::test]
async fn a_throttle_that_another_caller_behind_this_address_has_tripped_is_no_sample() {
    let world = with_checks(1).start().await;
    let url = world
        .sandbox
        .provider(FIRST)
        .service_url
        .join("pdp/data-sets/999/pieces")
        .unwrap();
    let other_caller = reqwest::Client::builder().no_proxy().build().unwrap();
    for _ in 0..5 {
        other_caller
            .post(url.clone())
            .json(&json!({"pieces": [{}]}))
            .send()
            .await
            .unwrap();
    }
    let report = world.run_job(JobType::Deal, 1).await.report;
    assert_eq!(
        (report.outcome, report.reason),
        (Outcome::Deferred, Some(Reason::ThrottleTripped))
    );
    assert_eq!(world.samples(1).await, (0, 0));
    let diagnosis = doctor(&world).await;
    assert!(diagnosis.ok && !json!(diagnosis).to_string().contains("block --provider"));

    world.clock.advance(MINUTE * 5);
    store(&world).await;
}

#[tokio::test]
async fn a_deal_passes_over_a_set_that_its_provider_has_yet_to_see() {
    let world = Setup {
        filled: 1,
        ..with_checks(2)
    }
    .start()
    .await;
    world
        .sandbox
        .configure(FIRST, |provider| provider.learns_late = 18);
    world.clock.advance(HOUR);
    world.expect(1, Outcome::Created).await;
    for _ in 0..4 {
        store(&world).await;
    }
    assert!(
        deals(&world)
            .await
            .iter()
            .all(|deal| deal.data_set_id == Some(world.set_in(1, 0)))
    );
}

#[tokio::test]
async fn with_no_other_set_it_waits_a_few_blocks_and_is_then_deferred_until_the_set_is_no_longer_new()
 {
    for (blocks_late, outcome) in [(1, Outcome::Stored), (1_000, Outcome::Deferred)] {
        let world = Setup {
            filled: 0,
            ..with_checks(1)
        }
        .start()
        .await;
        world
            .sandbox
            .configure(FIRST, |provider| provider.learns_late = blocks_late);
        world.expect(1, Outcome::Created).await;
        assert_eq!(
            world.run_job(JobType::Deal, 1).await.report.outcome,
            outcome
        );
        assert_eq!(world.sandbox.offenses(FIRST).count, 0);
        world.assert_not_blamed(1).await;

        world.clock.advance(HOUR);
        world.run_job(JobType::Deal, 1).await;
        assert_eq!(
            world.samples(1).await.1,
            u64::from(outcome == Outcome::Deferred)
        );
    }
}

#[tokio::test]
async fn a_set_whose_listing_times_out_is_probed_and_repaired() {
    let world = Setup {
        settings: "PROVIDER_REQUEST_TIMEOUT_MS=1000",
        ..Setup::filled(1)
    }
    .start()
    .await;
    world.sandbox.break_set(world.set_in(1, 0)).unwrap();
    world
        .sandbox
        .configure(FIRST, |provider| provider.listing_hangs = true);
    world.expect(1, Outcome::Repaired).await;
}

#[tokio::test]
async fn a_large_set_is_listed_once_a_day_and_its_death_is_still_found() {
    let world = Setup {
        slots: 1,
        ..Setup::default()
    }
    .start()
    .await;
    let set = world
        .sandbox
        .plant_set(FIRST, world.sandbox.slot_metadata(0), 400)
        .unwrap();
    for _ in 0..3 {
        world.expect(1, Outcome::Settled).await;
        world.clock.advance(HOUR);
    }
    assert_eq!(
        (count(&world, LISTING), world.sandbox.offenses(FIRST).count),
        (1, 0)
    );
    world.clock.advance(DAY);
    world.expect(1, Outcome::Settled).await;
    assert_eq!(count(&world, LISTING), 1);

    world.sandbox.break_set(set).unwrap();
    world.expect(1, Outcome::Repaired).await;
}

#[tokio::test]
async fn a_provider_whose_own_alert_is_raised_is_a_warning() {
    let world = Setup::default().start().await;
    world
        .sandbox
        .configure(FIRST, |provider| provider.alerting = true);
    let Diagnosis { ok, mut checks } = doctor(&world).await;
    let check = checks.pop().unwrap();
    assert!(ok && check.verdict == Severity::Warning && !check.fix.unwrap().contains("block"));
}

#[tokio::test]
async fn after_the_block_that_doctor_advises_every_command_leaves_the_provider_out() {
    let world = Setup {
        providers: 2,
        ..Setup::default()
    }
    .start()
    .await;
    world
        .sandbox
        .configure(FIRST, |provider| provider.down = true);
    assert!(!doctor(&world).await.ok);
    world
        .console::<Value>(json!({"command": "block", "provider": 1}))
        .await;

    assert!(doctor(&world).await.ok);
    assert_eq!(
        world
            .console::<Forecast>(json!({"command": "plan"}))
            .await
            .providers
            .len(),
        1
    );
    assert_eq!(
        world
            .console::<Queued>(json!({"command": "run"}))
            .await
            .queued
            .len(),
        1
    );
}

#[tokio::test]
async fn words_that_escape_to_many_bytes_leave_the_state_of_100_slots_far_below_a_rows_limit() {
    let world = Setup {
        key: Key::Session,
        ..Setup::filled(100)
    }
    .start()
    .await;
    let words = format!("unrecoverable proving failure{}", "\u{10FFFF}".repeat(300));
    world.inject(move |call| match &*call.operation {
        LISTING => Some(Injection::Sandbox(Fault::reply(200, "{}"))),
        operation if operation.starts_with("POST") => {
            Some(Injection::Sandbox(Fault::reply(409, &words)))
        }
        _ => None,
    });
    for _ in 0..34 {
        world.run(1).await;
        world.clock.advance(MINUTE * 2);
    }
    let state = world.rows("states").await.remove(0);
    let tracked = state["providerState"]["tracked"].as_array().unwrap();
    assert_eq!(
        tracked
            .iter()
            .filter(|set| set["evidence"].is_object())
            .count(),
        100
    );
    assert!(
        state.to_string().len() < 200_000,
        "{}",
        state.to_string().len()
    );
}
