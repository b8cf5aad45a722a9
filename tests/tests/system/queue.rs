//! How schedules become messages on the queue, and how a lease keeps two runs for one provider
//! apart.

use std::{collections::BTreeSet, time::Duration};

use alloy::primitives::Bytes;
use serde_json::{Value, json};
use slotkeeper_domain::{
    ids::ProviderId,
    job::JobType,
    runs::record::{Outcome, RunRecord},
    time::{DAY, HOUR, MINUTE},
};
use slotkeeper_local::MAX_RECEIVES;
use slotkeeper_sandbox::Fault;
use slotkeeper_tests::{Ending, Injection, Service, Setup, World};

const FIRST: ProviderId = ProviderId(1);

async fn enqueued(world: &World) -> Value {
    world.tick().await.unwrap().unwrap()["enqueued"].clone()
}

#[tokio::test]
async fn a_message_is_dealbots_payload_in_its_providers_group() {
    let world = Setup {
        settings: "DATASET_CREATIONS_PER_SP_PER_HOUR=0.5",
        ..Setup::default()
    }
    .start()
    .await;
    world.tick().await;
    let message = world.receive().await.unwrap().0;
    let address = world
        .sandbox
        .provider(FIRST)
        .address
        .to_string()
        .to_lowercase();
    let body = format!(
        r#"{{"jobType":"data_set_creation","spAddress":"{address}","intervalSeconds":7200}}"#
    );
    assert_eq!(
        (message.body, &message.attributes["MessageGroupId"]),
        (Some(body), &address)
    );
}

#[tokio::test]
async fn the_first_run_waits_for_the_phase_and_later_ones_keep_the_rate_and_spread_out() {
    let settings = "JOB_SCHEDULE_PHASE_SECONDS=600 DATASET_CREATIONS_PER_SP_PER_HOUR=2";
    let world = Setup {
        providers: 6,
        settings,
        ..Setup::filled(1)
    }
    .start()
    .await;
    let mut minutes = Vec::new();
    for minute in 0..120 {
        minutes.extend(std::iter::repeat_n(
            minute,
            enqueued(&world).await.as_u64().unwrap() as usize,
        ));
        world.clock.advance(MINUTE);
    }
    assert_eq!(minutes[..6], [10; 6]);
    assert_eq!(
        minutes.iter().filter(|&&minute| minute >= 60).count(),
        6 * 2
    );
    assert!(
        BTreeSet::from_iter(&minutes[6..12]).len() > 3,
        "{minutes:?}"
    );
}

#[tokio::test]
async fn a_new_rate_applies_without_waiting_out_the_old_interval() {
    let mut world = Setup {
        settings: "DATASET_CREATIONS_PER_SP_PER_HOUR=0.01",
        ..Setup::default()
    }
    .start()
    .await;
    world.operate(1).await;
    world.reconfigure("DATASET_CREATIONS_PER_SP_PER_HOUR=1");
    world.operate(2).await;
    assert_eq!(
        (
            world.sandbox.data_sets().len(),
            world.rows("schedules").await.len()
        ),
        (2, 1)
    );
}

#[tokio::test]
async fn runs_that_were_missed_or_have_piled_up_merge_into_one() {
    let world = Setup::default().start().await;
    world.operate(1).await;
    world.clock.advance(DAY * 2);
    assert_eq!(
        (enqueued(&world).await, enqueued(&world).await),
        (json!(1), json!(0))
    );

    let mut sent = vec![world.app.now()];
    for _ in 0..3 {
        world.clock.advance(HOUR * 2);
        world.tick().await;
        sent.push(world.app.now());
    }
    world.clock.advance(HOUR * 2);
    for at in sent {
        let mut delivery = world.receive().await.unwrap();
        delivery
            .0
            .attributes
            .insert("SentTimestamp".to_owned(), at.as_millisecond().to_string());
        assert!(world.deliver(&delivery).await);
        world.emulators.jobs().delete(&delivery).await.unwrap();
    }
    assert_eq!(world.sandbox.data_sets().len(), 2);
}

#[tokio::test]
async fn a_message_that_comes_again_after_its_run_changes_nothing() {
    let world = Setup::default().start().await;
    world.tick().await;
    let delivery = world.drain().await.remove(0);
    world.clock.advance(DAY);
    let before = world.rows("").await;
    assert!(world.deliver(&delivery).await);
    assert_eq!(
        (world.rows("").await, world.sandbox.data_sets().len()),
        (before, 1)
    );
}

#[tokio::test]
async fn a_run_that_dies_after_its_action_takes_no_other_when_it_is_delivered_again() {
    let world = Setup::default().start().await;
    world.tick().await;
    world.spoil("POST /pdp/data-sets/create-and-add", Injection::Die);
    world.drain().await;
    assert_eq!(
        (world.sandbox.data_sets().len(), world.history().await.len()),
        (1, 1)
    );
}

#[tokio::test]
async fn a_schedule_whose_message_the_queue_refuses_stays_due() {
    let world = Setup::default().start().await;
    world.spoil("SendMessageBatch", Injection::Busy);
    assert_eq!(enqueued(&world).await, 0);
    world.heal();
    assert_eq!(enqueued(&world).await, 1);
}

#[tokio::test]
async fn a_registry_that_fails_or_lists_nobody_leaves_the_last_good_list_and_a_manual_pause() {
    let world = Setup {
        providers: 2,
        ..Setup::filled(1)
    }
    .start()
    .await;
    world.operate(1).await;
    world
        .console::<Value>(json!({"command": "pause", "provider": 2}))
        .await;
    let problems = async || {
        world.clock.advance(HOUR * 5);
        let tick = world.tick().await.unwrap().unwrap();
        assert_eq!(
            (&tick["enqueued"], world.rows("schedules").await.len()),
            (&json!(1), 2)
        );
        tick["problems"].to_string()
    };

    world.spoil("eth_call", Injection::Fail);
    assert!(problems().await.contains("no answer from the node"));
    world.heal();
    let set_active = |active| {
        (1..=2).for_each(|id| {
            world
                .sandbox
                .edit_registration(ProviderId(id), |it| it.active = active)
        })
    };
    set_active(false);
    assert!(problems().await.contains("no active provider"));
    set_active(true);
    assert_eq!(problems().await, "[]");
    assert_eq!(world.logged("providers_refresh_failed"), 2);
}

#[tokio::test]
async fn a_bad_registration_sets_aside_only_itself_and_urls_are_joined_predictably() {
    let world = Setup {
        slots: 1,
        ..Setup::default()
    }
    .start()
    .await;
    let with_url = |change: fn(&[u8]) -> Vec<u8>| {
        world.sandbox.register(|registration| {
            let url = registration
                .capabilities
                .iter_mut()
                .find(|(key, _)| key == "serviceURL")
                .unwrap();
            url.1 = Bytes::from(change(url.1.strip_suffix(b"/").unwrap_or(&url.1)));
        })
    };
    let good = [
        FIRST,
        with_url(|url| url.to_vec()),
        with_url(|url| [url, b"//"].concat()),
        with_url(|url| [url, b"/pdp/"].concat()),
    ];
    let bad = [
        with_url(|_| vec![0xff, 0xfe]),
        with_url(|_| b"file:///etc/passwd".to_vec()),
        world
            .sandbox
            .register(|registration| registration.capabilities.clear()),
    ];
    world.operate(1).await;

    assert_eq!(
        BTreeSet::from_iter(world.sandbox.data_sets().iter().map(|set| set.provider)),
        good.into()
    );
    let set_aside = world.status().await.set_aside;
    assert_eq!(set_aside.iter().map(|it| it.id).collect::<Vec<_>>(), bad);
    assert!(set_aside.iter().all(|it| it.reason.contains("serviceURL")));
}

#[tokio::test]
async fn an_address_with_two_ids_has_one_schedule_under_the_active_id_and_its_old_sets_are_surplus()
{
    let world = Setup::filled(1).start().await;
    world.operate(1).await;
    let old_set = world.set_in(1, 0);
    let new_id = world.sandbox.reregister(FIRST);
    world.clock.advance(HOUR * 4);
    world.operate(2).await;

    let status = world.status().await;
    assert_eq!(
        (
            status.providers.len(),
            status.providers[0].id,
            world.rows("schedules").await.len()
        ),
        (1, new_id, 1)
    );
    assert_eq!(
        status
            .surplus
            .iter()
            .map(|it| it.data_set_id)
            .collect::<Vec<_>>(),
        [old_set]
    );
    world.assert_settled().await;
}

#[tokio::test]
async fn a_malformed_message_is_logged_with_its_cause_and_ends_as_a_dead_letter_without_stopping_others()
 {
    let world = Setup {
        providers: 2,
        ..Setup::default()
    }
    .start()
    .await;
    let group = format!("{:#x}", world.sandbox.provider(FIRST).address);
    world
        .emulators
        .jobs()
        .send(
            &group,
            r#"{"jobType":"data_set_creation","spAddress":"0x12"}"#,
        )
        .await
        .unwrap();
    world.tick().await;
    while let Some(delivery) = world.receive().await {
        if world.deliver(&delivery).await {
            world.emulators.jobs().delete(&delivery).await.unwrap();
        }
    }

    world.drain().await;

    assert!(
        world
            .emulators
            .dead_letters()
            .receive(0)
            .await
            .unwrap()
            .unwrap()
            .0
            .body
            .unwrap()
            .contains("0x12")
    );
    let errors = world.lines_with("error");
    assert!(
        errors.len() == MAX_RECEIVES as usize && errors[0]["error"].to_string().contains("length"),
        "{errors:?}"
    );
    assert_eq!(world.sandbox.data_sets().len(), 2);
}

#[tokio::test]
async fn a_batch_stops_at_its_first_failure_and_reports_the_rest() {
    let world = Setup::default().start().await;
    let job =
        json!({"jobType": "data_set_creation", "spAddress": world.sandbox.provider(FIRST).address})
            .to_string();
    let records = [("a", &*job), ("b", "not JSON"), ("c", &job)]
        .map(|(id, body)| json!({"messageId": id, "body": body}));
    let response = world
        .invoke(slotkeeper_handler::handle, json!({"Records": records}))
        .finish()
        .await
        .unwrap()
        .unwrap();
    assert_eq!(
        response,
        json!({"batchItemFailures": [{"itemIdentifier": "b"}, {"itemIdentifier": "c"}]})
    );
    assert_eq!(world.sandbox.data_sets().len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_providers_runs_never_overlap_while_different_providers_do() {
    let world = Setup {
        providers: 3,
        real_time: true,
        ..Setup::default()
    }
    .start()
    .await;
    world.spoil(
        "POST /pdp/piece",
        Injection::Sandbox(Fault::Delay(Duration::from_millis(100))),
    );
    world
        .console::<Value>(json!({"command": "run", "times": 2}))
        .await;
    // An invocation from the console comes on top of the queued ones.
    let jobs = world.emulators.jobs();
    let (drained, _) = tokio::join!(jobs.drain(&world.app, async |_| ()), world.run(1));
    drained.unwrap();

    let runs = world.history().await;
    let overlap = |a: &RunRecord, b: &RunRecord| {
        a.id != b.id && a.started_at < b.finished_at && b.started_at < a.finished_at
    };
    let overlapping = runs.iter().flat_map(|a| {
        runs.iter()
            .filter(move |b| overlap(a, b))
            .map(move |b| (a, b))
    });
    let (same, different): (Vec<_>, Vec<_>) =
        overlapping.partition(|(a, b)| a.sp_address == b.sp_address);
    assert!(same.is_empty() && !different.is_empty(), "{same:#?}");
    assert_eq!(world.sandbox.data_sets().len(), 7);
}

#[tokio::test]
async fn a_worker_that_wakes_after_its_lease_has_lapsed_can_neither_sign_nor_write() {
    let world = Setup {
        slots: 1,
        ..Setup::default()
    }
    .start()
    .await;
    world.spoil("GET /pdp/piece", Injection::Freeze);
    let mut frozen_worker = world.invoke_job(JobType::DataSetCreation, 1);
    assert!(matches!(frozen_worker.go_on().await, Ending::Frozen));
    world.heal();

    let put_off = world.expect(1, Outcome::Deferred).await;
    world
        .clock
        .advance_to(&put_off.report.retry_at.unwrap().to_string());
    world.expect(1, Outcome::Created).await;
    let before = world.rows("").await;
    world.take_calls();

    assert!(
        frozen_worker
            .finish()
            .await
            .unwrap()
            .unwrap_err()
            .error_message
            .contains("outlived its lease")
    );
    assert!(
        world
            .take_calls()
            .iter()
            .all(|call| call.service == Service::Table || call.operation.starts_with("GET"))
    );
    assert_eq!(world.rows("").await, before);
    let outcomes: Vec<_> = world
        .history()
        .await
        .iter()
        .map(|run| run.report.outcome)
        .collect();
    assert_eq!(
        outcomes,
        [Outcome::Deferred, Outcome::Interrupted, Outcome::Created]
    );
}

#[tokio::test]
async fn throttling_and_transaction_conflicts_are_waited_out() {
    let world = Setup {
        slots: 1,
        ..Setup::default()
    }
    .start()
    .await;
    let mut turn = 0;
    world.inject(move |call| {
        turn += usize::from(call.service == Service::Table);
        (call.service == Service::Table && turn % 2 == 1).then_some(Injection::Busy)
    });
    world.expect(1, Outcome::Created).await;
}

#[tokio::test]
async fn job_metrics_are_emf_under_dealbots_names_with_no_provider_dimension() {
    let world = Setup::default().start().await;
    world.expect(1, Outcome::Created).await;
    let described = |line: &Value| {
        let directive = &line["_aws"]["CloudWatchMetrics"][0];
        let metric = &directive["Metrics"][0];
        let dimensions = directive["Dimensions"][0].as_array().unwrap();
        assert!(
            line[metric["Name"].as_str().unwrap()].is_number()
                && line["_aws"]["Timestamp"].is_u64()
        );
        let values: BTreeSet<_> = dimensions
            .iter()
            .map(|name| line[name.as_str().unwrap()].as_str().unwrap())
            .collect();
        json!([metric["Name"], metric["Unit"], values])
    };
    assert_eq!(
        world
            .lines_with("_aws")
            .iter()
            .map(described)
            .collect::<Value>(),
        json!([
            [
                "jobs_started_total",
                "Count",
                ["data_set_creation", "devnet"]
            ],
            [
                "jobs_completed_total",
                "Count",
                ["data_set_creation", "devnet", "success"]
            ],
            [
                "job_duration_seconds",
                "Seconds",
                ["data_set_creation", "devnet"]
            ],
        ])
    );
}

#[tokio::test]
async fn slots_whose_runs_have_stopped_become_overdue() {
    let world = Setup::filled(2).start().await;
    world.operate(1).await;
    assert_eq!(world.gauge("slots_overdue").await, Some(0.0));
    world.clock.advance(HOUR * 4);
    assert_eq!(world.gauge("slots_overdue").await, Some(2.0));
}

#[tokio::test]
async fn slots_whose_runs_all_fail_before_they_read_become_overdue() {
    let mut world = Setup::filled(2).start().await;
    world.operate(1).await;
    world.reconfigure("RPC_URL=");
    world.operate(5).await;
    assert_eq!(world.gauge("slots_overdue").await, Some(2.0));
}
