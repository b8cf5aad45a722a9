//! Which action the slot job takes for each state that a slot can be in.

use slotkeeper_domain::{
    failure::{Fault, Step},
    ids::ProviderId,
    runs::record::Outcome,
    slots::record::SlotState::{Empty, Live, Missing, Pending, Terminated, Unknown},
    time::HOUR,
};
use slotkeeper_filecoin::car::Seed;
use slotkeeper_sandbox::{Key, Relay, Sending};
use slotkeeper_tests::{Injection, Service, Setup};

const FIRST: ProviderId = ProviderId(1);

#[tokio::test]
async fn missing_slots_are_filled_one_per_run_lowest_first_with_the_seed() {
    let world = Setup::default().start().await;
    for (slot, after) in [[Live, Missing, Missing], [Live, Live, Missing], [Live; 3]]
        .into_iter()
        .enumerate()
    {
        let record = world.expect(1, Outcome::Created).await;
        assert_eq!(
            record.progress.data_set_id,
            Some(world.set_in(1, slot as u32))
        );
        assert_eq!(world.sandbox.data_sets().len(), slot + 1);
        assert_eq!(world.states(1).await, after);
    }
    world.expect(1, Outcome::Settled).await;

    for set in world.sandbox.data_sets() {
        assert_eq!(
            set.pieces.iter().map(|(_, cid)| cid).collect::<Vec<_>>(),
            [&Seed::get().piece_cid]
        );
    }
    assert!(
        world
            .rows("")
            .await
            .iter()
            .all(|row| row.get("cleanedUp").is_none()),
        "a creation writes no Deal row"
    );
    assert_eq!(world.logged("creating_provisioned_data_set"), 3);
    assert_eq!(world.logged("data_set_provisioning_progress"), 3);
    assert_eq!(world.logged("data_sets_provisioning_completed"), 1);
    world.assert_settled().await;
}

#[tokio::test]
async fn a_session_key_fills_slots_for_the_payer() {
    let world = Setup {
        slots: 1,
        key: Key::Session,
        version: Some("v2"),
        ..Setup::default()
    }
    .start()
    .await;
    world.expect(1, Outcome::Created).await;
    world.assert_settled().await;
}

#[tokio::test]
async fn a_wallet_that_dealbot_filled_is_adopted_from_an_empty_table_with_no_creation() {
    let world = Setup {
        providers: 20,
        ended: 700,
        version: Some("v2"),
        ..Setup::filled(15)
    }
    .start()
    .await;
    let before = world.sandbox.data_sets();
    world.operate(1).await;

    assert_eq!(world.sandbox.data_sets(), before);
    assert_eq!(world.status().await.count(Live), 300);
    assert!(
        world
            .history()
            .await
            .iter()
            .all(|run| run.report.outcome == Outcome::Settled)
    );
    world.assert_settled().await;
}

#[tokio::test]
async fn an_empty_set_gets_the_seed_piece_and_no_rival() {
    let world = Setup {
        slots: 1,
        ..Setup::default()
    }
    .start()
    .await;
    let set = world
        .sandbox
        .plant_set(FIRST, world.sandbox.slot_metadata(0), 0)
        .unwrap();
    world.spoil("POST /pdp/piece", Injection::Fail);
    world.expect(1, Outcome::Failed).await;
    assert_eq!(world.states(1).await, [Empty]);

    world.heal();
    world.expect(1, Outcome::Seeded).await;
    assert_eq!(
        world
            .sets_in(1, 0)
            .iter()
            .map(|it| (it.id, it.pieces.len()))
            .collect::<Vec<_>>(),
        [(set, 1)]
    );
    world.assert_settled().await;
}

#[tokio::test]
async fn a_provider_that_sends_only_the_creation_leaves_an_empty_slot_that_is_then_seeded() {
    let world = Setup {
        slots: 1,
        ..Setup::default()
    }
    .start()
    .await;
    world
        .sandbox
        .configure(FIRST, |provider| provider.creates_only = true);
    world.expect(1, Outcome::Created).await;
    assert_eq!(world.states(1).await, [Empty]);
    world.expect(1, Outcome::Seeded).await;
    world.assert_settled().await;
}

#[tokio::test]
async fn a_creation_that_outlives_its_run_is_pending_and_lands_once() {
    let world = Setup {
        slots: 1,
        ..Setup::default()
    }
    .start()
    .await;
    world
        .sandbox
        .configure(FIRST, |provider| provider.sending = Sending::Held);
    let started = world.app.now();
    for _ in 0..3 {
        let record = world.expect(1, Outcome::TimedOut).await;
        assert_eq!(
            (record.report.fault, record.progress.step),
            (Some(Fault::Provider), Step::Confirm)
        );
        let slot = &world.slots(1).await[0];
        assert_eq!((slot.state, slot.since), (Pending, Some(started)));
        world.clock.advance(HOUR);
    }
    assert_eq!(world.logged("data_set_creation_job_aborted"), 3);
    assert_eq!(world.gauge("slots_overdue").await, Some(1.0));

    world
        .sandbox
        .configure(FIRST, |provider| provider.sending = Sending::Prompt);
    world.confirm();
    world.expect(1, Outcome::Settled).await;
    assert_eq!(world.sandbox.data_sets().len(), 1);
    assert_eq!(
        world.rows("spending").await[0]["actionCount"],
        1,
        "the three attempts are one creation"
    );
}

#[tokio::test]
async fn a_creation_that_reverts_on_chain_fails_at_once_and_leaves_its_number_free() {
    let world = Setup {
        slots: 1,
        ..Setup::default()
    }
    .start()
    .await;
    world
        .sandbox
        .configure(FIRST, |provider| provider.sending = Sending::Reverted);
    let record = world.expect(1, Outcome::Failed).await;
    assert_eq!(record.report.fault, Some(Fault::Provider));
    assert_eq!(world.states(1).await, [Missing]);

    world
        .sandbox
        .configure(FIRST, |provider| provider.sending = Sending::Prompt);
    world.expect(1, Outcome::Created).await;
    world.assert_settled().await;
}

#[tokio::test]
async fn a_dead_set_is_terminated_until_it_is_repaired() {
    let world = Setup {
        key: Key::Session,
        ..Setup::filled(2)
    }
    .start()
    .await;
    world.sandbox.break_set(world.set_in(1, 1)).unwrap();
    world
        .sandbox
        .configure(FIRST, |provider| provider.relay = Relay::Refuses);
    world.expect(1, Outcome::Failed).await;
    assert_eq!(world.states(1).await, [Live, Terminated]);
}

#[tokio::test]
async fn slots_are_unknown_while_the_node_is_down_and_nothing_is_signed() {
    let world = Setup {
        slots: 2,
        filled: 1,
        ..Setup::default()
    }
    .start()
    .await;
    world.tick().await;
    world.spoil("eth_call", Injection::Fail);
    world.take_calls();
    let record = world.expect(1, Outcome::Failed).await;

    assert_eq!(
        (record.report.fault, record.progress.step),
        (Some(Fault::Rpc), Step::Observe)
    );
    assert!(
        world
            .take_calls()
            .iter()
            .all(|call| call.service != Service::Provider(FIRST))
    );
    assert_eq!(world.states(1).await, [Unknown; 2]);
    assert_eq!(world.logged("data_set_creation_job_failed"), 1);
}

#[tokio::test]
async fn the_run_is_given_the_floor_of_its_timeout_and_no_more() {
    let world = Setup {
        settings: "DATA_SET_CREATION_JOB_TIMEOUT_SECONDS=60",
        ..Setup::default()
    }
    .start()
    .await;
    world
        .sandbox
        .configure(FIRST, |provider| provider.sending = Sending::Stuck);
    let record = world.expect(1, Outcome::TimedOut).await;
    // This is the virtual clock, which moves only by the run's own waits.
    assert!(
        (105..=120).contains(&record.duration().as_secs()),
        "{record:?}"
    );
}
