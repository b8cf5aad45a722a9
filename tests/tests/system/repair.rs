//! The slot job finds data sets that a provider can no longer use, terminates them, and marks their
//! Deal rows as cleaned up.

use std::time::SystemTime;

use serde_json::{Value, json};
use slotkeeper_domain::{
    failure,
    ids::ProviderId,
    money::Usdfc,
    runs::record::Outcome,
    slots::record::SlotState::{Live, Missing, Pending, Terminated, Unknown},
    time::{DAY, HOUR},
};
use slotkeeper_filecoin::chain::termination_calldata;
use slotkeeper_reports::lists::{Deals, Retired};
use slotkeeper_sandbox::{Ender, Fault, Generation, Key, Permission, Relay, Reorg};
use slotkeeper_tests::{Injection, Service, Setup};

const FIRST: ProviderId = ProviderId(1);
const LISTING: &str = "GET /pdp/data-sets/*";
const PROBE: &str = "POST /pdp/data-sets/*/pieces";

#[tokio::test]
async fn a_dead_set_with_300_deals_is_ended_through_its_provider_and_replaced_on_a_later_run() {
    let world = Setup {
        key: Key::Session,
        ..Setup::filled(2)
    }
    .start()
    .await;
    let healthy = world.set_in(1, 0);
    let dead = world.set_in(1, 1);
    world.plant_deals(healthy, 2).await;
    world.plant_deals(dead, 300).await;
    world.sandbox.break_set(dead).unwrap();

    let record = world.expect(1, Outcome::Repaired).await;
    assert!(record.progress.tx_hash.is_some());
    assert_eq!(
        world.sandbox.data_set(dead).unwrap().ended_by,
        Some(Ender::Relay)
    );
    assert_eq!(
        (world.marked(dead).await, world.marked(healthy).await),
        ((300, 300), (0, 2))
    );
    assert_eq!(
        (world.states(1).await, world.sandbox.data_sets().len()),
        (vec![Live, Missing], 2)
    );
    assert_eq!(
        (
            world.logged("dataset_terminated_detected"),
            world.logged("data_set_repair_completed")
        ),
        (1, 1)
    );
    let Retired { retired, .. } = world.console(json!({"command": "retired"})).await;
    assert!(
        retired[0].reason.contains("unrecoverable proving failure"),
        "the evidence is kept: {retired:?}"
    );

    let waiting = world.expect(1, Outcome::Waiting).await;
    assert!(
        waiting.report.retry_at.is_some() && world.sandbox.data_sets().len() == 2,
        "the end is not confirmed"
    );
    world.confirm();
    world.expect(1, Outcome::Created).await;
    world.assert_settled().await;
}

#[tokio::test]
async fn the_payer_ends_a_set_itself_when_the_provider_refuses_stalls_or_has_no_such_route() {
    for (relay, generation) in [
        (Relay::Refuses, Generation::New),
        (Relay::Stalls, Generation::New),
        (Relay::Works, Generation::Old),
    ] {
        let world = Setup::filled(1).start().await;
        let dead = world.set_in(1, 0);
        world.plant_deals(dead, 2).await;
        world.sandbox.break_set(dead).unwrap();
        world.sandbox.configure(FIRST, |provider| {
            provider.relay = relay;
            provider.generation = generation;
        });

        let record = world.expect(1, Outcome::Repaired).await;
        assert_eq!(
            world.sandbox.data_set(dead).unwrap().ended_by,
            Some(Ender::Payer)
        );
        assert!(record.progress.tx_hash.is_some());
        assert_eq!(world.marked(dead).await, (2, 2));
    }
}

#[tokio::test]
async fn a_payer_in_debt_ends_a_set_itself_without_asking_the_provider() {
    let world = Setup::filled(1).start().await;
    world.sandbox.break_set(world.set_in(1, 0)).unwrap();
    world.sandbox.set_available_funds(Usdfc::default());
    world.confirm();
    world.expect(1, Outcome::Repaired).await;
    assert!(
        world
            .take_calls()
            .iter()
            .all(|call| !call.operation.ends_with("terminate"))
    );
}

#[tokio::test]
async fn a_payer_without_fil_is_at_fault_for_a_direct_termination() {
    let world = Setup::filled(1).start().await;
    world.sandbox.break_set(world.set_in(1, 0)).unwrap();
    world
        .sandbox
        .configure(FIRST, |provider| provider.relay = Relay::Refuses);
    world.sandbox.set_fil_balance(Default::default());
    let report = world.expect(1, Outcome::Failed).await.report;
    assert!(
        report.fault == Some(failure::Fault::Payer) && report.detail.contains("too little FIL"),
        "{report:?}"
    );
}

#[tokio::test]
async fn a_direct_termination_that_waits_is_repriced_at_the_same_nonce() {
    let world = Setup::filled(1).start().await;
    world.sandbox.break_set(world.set_in(1, 0)).unwrap();
    world
        .sandbox
        .configure(FIRST, |provider| provider.relay = Relay::Refuses);
    world.sandbox.hold_mempool(true);
    world.expect(1, Outcome::TimedOut).await;
    let sent = world
        .take_calls()
        .into_iter()
        .filter(|call| call.operation == "eth_sendRawTransaction")
        .count();
    assert!(
        sent > 1 && world.sandbox.mempool_size() == 1,
        "{sent} were sent"
    );

    world.sandbox.set_base_fee(1_000_000);
    world.sandbox.hold_mempool(false);
    world.expect(1, Outcome::Repaired).await;
    assert_eq!(world.sandbox.mempool_size(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn twenty_providers_terminate_directly_at_once_from_one_wallet_with_no_nonce_lost() {
    let world = Setup {
        providers: 20,
        real_time: true,
        ..Setup::filled(1)
    }
    .start()
    .await;
    for set in world.sandbox.data_sets() {
        world.sandbox.break_set(set.id).unwrap();
        world
            .sandbox
            .configure(set.provider, |provider| provider.relay = Relay::Refuses);
    }
    world.console::<Value>(json!({"command": "run"})).await;
    world
        .emulators
        .jobs()
        .drain(&world.app, async |_| ())
        .await
        .unwrap();

    let outcomes: Vec<_> = world
        .history()
        .await
        .into_iter()
        .map(|run| run.report)
        .collect();
    assert!(
        outcomes.len() == 20 && outcomes.iter().all(|it| it.outcome == Outcome::Repaired),
        "{outcomes:#?}"
    );
    assert!(
        world
            .sandbox
            .data_sets()
            .iter()
            .all(|set| set.ended_by == Some(Ender::Payer))
    );
    let count = json!({
        "jsonrpc": "2.0",
        "id": 1,
        "method": "eth_getTransactionCount",
        "params": [world.sandbox.payer(), "latest"],
    });
    let request = reqwest::Client::builder()
        .no_proxy()
        .build()
        .unwrap()
        .post(world.sandbox.rpc_url().clone());
    let answer: Value = request
        .json(&count)
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap();
    assert_eq!(
        (&answer["result"], world.sandbox.mempool_size()),
        (&json!("0x14"), 0)
    );
}

#[tokio::test]
async fn a_relay_that_never_finishes_shows_the_calldata_marks_nothing_and_starves_no_other_slot() {
    let world = Setup {
        slots: 3,
        key: Key::Session,
        ..Setup::filled(1)
    }
    .start()
    .await;
    let dead = world.set_in(1, 0);
    world.plant_deals(dead, 2).await;
    world.sandbox.break_set(dead).unwrap();
    world
        .sandbox
        .configure(FIRST, |provider| provider.relay = Relay::Stalls);
    world.operate(6).await;

    let slots = world.slots(1).await;
    assert_eq!(
        slots.iter().map(|slot| slot.state).collect::<Vec<_>>(),
        [Pending, Live, Live]
    );
    assert!(
        slots[0]
            .remark
            .as_ref()
            .unwrap()
            .text
            .contains(&termination_calldata(dead).to_string()),
        "{slots:#?}"
    );
    assert_eq!(world.marked(dead).await, (0, 2));
    assert_eq!(world.gauge("slots_overdue").await, Some(1.0));
}

#[tokio::test]
async fn a_set_whose_end_epoch_is_already_set_is_not_terminated_again_and_its_deals_are_marked() {
    for deleted in [false, true] {
        let world = Setup::filled(1).start().await;
        let set = world.set_in(1, 0);
        world.plant_deals(set, 3).await;
        world.expect(1, Outcome::Settled).await;
        if deleted {
            world.sandbox.delete_set(set)
        } else {
            world.sandbox.provider_terminates(set)
        }
        .unwrap();

        world.expect(1, Outcome::Waiting).await;
        assert_eq!(
            (world.states(1).await, world.marked(set).await),
            (vec![Terminated], (0, 3))
        );
        world.confirm();
        world.expect(1, Outcome::Repaired).await;
        assert_eq!(
            (world.marked(set).await, world.sandbox.data_sets().len()),
            ((3, 3), 1)
        );
        let is_termination = |it: &str| it.ends_with("terminate") || it == "eth_sendRawTransaction";
        assert!(
            !world
                .take_calls()
                .iter()
                .any(|call| is_termination(&call.operation))
        );

        world.expect(1, Outcome::Created).await;
        world.assert_settled().await;
    }
}

#[tokio::test]
async fn a_termination_that_a_reorg_undoes_marks_no_deal_and_brings_no_second_set() {
    let world = Setup::filled(1).start().await;
    let set = world.set_in(1, 0);
    world.plant_deals(set, 2).await;
    world.expect(1, Outcome::Settled).await;
    world.sandbox.provider_terminates(set).unwrap();
    world.expect(1, Outcome::Waiting).await;
    world.sandbox.reorg(1, Reorg::Drop);
    world.confirm();

    world.expect(1, Outcome::Settled).await;
    assert_eq!((world.set_in(1, 0), world.marked(set).await), (set, (0, 2)));
}

#[tokio::test]
async fn the_deals_of_a_set_that_ended_before_the_first_look_are_marked_by_the_audit() {
    let world = Setup::filled(2).start().await;
    let set = world.set_in(1, 0);
    world.sandbox.provider_terminates(set).unwrap();
    world.confirm();
    world.plant_deals(set, 2).await;
    world.tick().await;
    world.tick().await;
    assert_eq!(world.marked(set).await, (2, 2));
}

#[tokio::test]
async fn a_retired_set_is_honoured_at_once_by_readers_and_writers_and_no_replay_resets_it() {
    let world = Setup::filled(1).start().await;
    let set = world.set_in(1, 0);
    world.plant_deals(set, 3).await;
    world.sandbox.break_set(set).unwrap();
    world.inject(|call| call.body.contains("retiredAt").then_some(Injection::Die));
    world
        .invoke_job(slotkeeper_domain::job::JobType::DataSetCreation, 1)
        .finish()
        .await;
    world.heal();

    let Deals { deals, .. } = world
        .console(json!({"command": "deals", "action": "list"}))
        .await;
    assert_eq!(
        (
            deals.iter().filter(|deal| deal.cleaned_up).count(),
            world.marked(set).await
        ),
        (3, (0, 3))
    );
    world.plant_deals(set, 4).await;
    assert_eq!(world.marked(set).await, (4, 4));
}

#[tokio::test]
async fn only_the_terminal_409_is_evidence_and_any_other_answer_leaves_the_slot_live_with_a_remark()
{
    let world = Setup::filled(1).start().await;
    let replies = [
        (409, "Data has already been uploaded"),
        (401, "unrecoverable proving failure"),
        (500, ""),
        (429, ""),
    ];
    for fault in replies
        .map(|(status, body)| Fault::reply(status, body))
        .into_iter()
        .chain([Fault::Reset])
    {
        world.inject(move |call| match &*call.operation {
            LISTING => Some(Injection::Sandbox(Fault::reply(
                200,
                r#"{"nextChallengeEpoch":0}"#,
            ))),
            PROBE => Some(Injection::Sandbox(fault.clone())),
            _ => None,
        });
        world.expect(1, Outcome::Settled).await;
        let slot = &world.slots(1).await[0];
        assert!(slot.state == Live && slot.remark.is_some(), "{slot:?}");
        world.clock.advance(HOUR);
    }
    assert!(world.sandbox.data_sets()[0].is_open());
}

#[tokio::test]
async fn the_providers_word_of_death_is_kept_when_the_node_is_down() {
    let world = Setup::filled(2).start().await;
    world.expect(1, Outcome::Settled).await;
    world.sandbox.break_set(world.set_in(1, 1)).unwrap();
    world.spoil("eth_call", Injection::Fail);
    world.expect(1, Outcome::Failed).await;
    assert_eq!(world.states(1).await, [Unknown, Terminated]);
    assert!(world.sandbox.data_sets().iter().all(|set| set.is_open()));

    world.inject(|call| call.operation.starts_with("GET").then_some(Injection::Fail));
    world.expect(1, Outcome::Repaired).await;
}

#[tokio::test]
async fn eight_dead_sets_are_found_on_old_and_new_curio_by_back_to_back_runs_under_the_throttle() {
    for generation in [Generation::Old, Generation::New] {
        let world = Setup::filled(8).start().await;
        world
            .sandbox
            .configure(FIRST, |provider| provider.generation = generation);
        for set in world.sandbox.data_sets() {
            world.sandbox.break_set(set.id).unwrap();
        }
        // Runs that fail at once leave the throttle no time to forget.
        world.inject(|call| {
            let ends_a_set =
                call.operation.ends_with("terminate") || call.operation == "eth_getBalance";
            ends_a_set.then(|| Injection::Sandbox(Fault::reply(403, "no")))
        });
        for _ in 0..4 {
            world.expect(1, Outcome::Failed).await;
        }
        world.assert_safe().await;

        world.heal();
        for _ in 0..16 {
            world.run(1).await;
        }
        world.settle().await;
        world.assert_settled().await;
        let probes = world
            .take_calls()
            .into_iter()
            .filter(|call| call.operation == PROBE);
        assert_eq!(
            probes.map(|call| call.body).collect::<Vec<_>>(),
            [r#"{"pieces":[{}]}"#; 8]
        );
    }
}

#[tokio::test]
async fn creation_goes_on_while_repair_lacks_its_permission_and_a_renewal_needs_no_deploy() {
    let world = Setup {
        slots: 2,
        key: Key::Session,
        ..Setup::filled(1)
    }
    .start()
    .await;
    world.sandbox.break_set(world.set_in(1, 0)).unwrap();
    world.sandbox.revoke(&[Permission::Terminate]);
    world.expect(1, Outcome::Created).await;
    let report = world.expect(1, Outcome::Failed).await.report;
    assert!(
        report.fault == Some(failure::Fault::Payer)
            && report.detail.contains("TerminateService (not granted)"),
        "{report:?}"
    );

    let soon = SystemTime::from(world.app.now()) + DAY * 10;
    world.sandbox.grant(&[Permission::Terminate], soon);
    world.expect(1, Outcome::Repaired).await;
    assert!(
        world
            .gauge("session_key_days")
            .await
            .is_some_and(|days| (9.9..10.0).contains(&days))
    );

    world.clock.advance(DAY * 91);
    let report = world.expect(1, Outcome::Failed).await.report;
    assert!(
        report.detail.contains("CreateDataSet (expires 2027-04-01"),
        "{report:?}"
    );
    let uploads = |call: &&slotkeeper_tests::Call| {
        call.service == Service::Provider(FIRST) && call.operation == "POST /pdp/piece"
    };
    assert_eq!(
        world.take_calls().iter().filter(uploads).count(),
        1,
        "nothing is uploaded without a permission"
    );
}

#[tokio::test]
async fn a_provider_that_ends_a_set_every_day_is_backed_off_from_and_raises_an_alarm() {
    let world = Setup::filled(1).start().await;
    world.expect(1, Outcome::Settled).await;
    for day in 1..=3 {
        world
            .sandbox
            .provider_terminates(world.set_in(1, 0))
            .unwrap();
        world.clock.advance(DAY);
        world.expect(1, Outcome::Repaired).await;
        world
            .expect(
                1,
                if day < 3 {
                    Outcome::Created
                } else {
                    Outcome::Waiting
                },
            )
            .await;
    }
    assert_eq!(world.gauge("providers_losing_sets").await, Some(1.0));
    world.clock.advance(HOUR * 6);
    world.expect(1, Outcome::Created).await;
}

#[tokio::test]
async fn however_many_slots_are_stuck_a_higher_one_is_still_filled() {
    let world = Setup {
        slots: 11,
        key: Key::Session,
        ..Setup::filled(10)
    }
    .start()
    .await;
    world
        .sandbox
        .configure(FIRST, |provider| provider.relay = Relay::Refuses);
    for set in world.sandbox.data_sets() {
        world.sandbox.break_set(set.id).unwrap();
    }
    for _ in 0..21 {
        world.run(1).await;
        world.clock.advance(HOUR);
    }
    assert_eq!(world.states(1).await[9..], [Terminated, Live]);
}

#[tokio::test]
async fn one_outage_whose_repair_takes_days_is_one_loss() {
    let world = Setup::filled(3).start().await;
    world.expect(1, Outcome::Settled).await;
    for set in world.sandbox.data_sets() {
        world.sandbox.provider_terminates(set.id).unwrap();
    }
    for outcome in [Outcome::Repaired, Outcome::Created].repeat(3) {
        world.clock.advance(HOUR * 13);
        world.expect(1, outcome).await;
    }
}

#[tokio::test]
async fn a_termination_that_never_reached_the_node_is_not_sent_for_a_later_run() {
    let world = Setup {
        providers: 2,
        ..Setup::filled(1)
    }
    .start()
    .await;
    let given_up = world.set_in(1, 0);
    let dead = world.set_in(2, 0);
    for (provider, set) in [(1, given_up), (2, dead)] {
        world.sandbox.configure(ProviderId(provider), |provider| {
            provider.relay = Relay::Refuses
        });
        world.sandbox.break_set(set).unwrap();
    }
    world.spoil("eth_sendRawTransaction", Injection::Fail);
    assert!(world.run(1).await.report.outcome.is_failure());
    world.heal();

    world.clock.advance(HOUR);
    world.expect(2, Outcome::Repaired).await;
    assert!(world.sandbox.data_set(given_up).unwrap().is_open());
}
