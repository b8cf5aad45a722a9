//! What the operator's commands answer, change and refuse.

use alloy::{primitives::U256, sol_types::SolCall};
use serde_json::{Value, json};
use slotkeeper_console::{BAD_REQUEST, Command};
use slotkeeper_domain::{
    ids::ProviderId,
    money::{Usdfc, account::per_month},
    runs::record::Outcome,
    slots::record::SlotState,
    time::{DAY, HOUR},
};
use slotkeeper_filecoin::contracts::{Pay, SessionKeyRegistry};
use slotkeeper_reports::{
    doctor::{Diagnosis, Finding, Severity},
    holds::Holds,
    lists::History,
    paging::Paged,
    plan::{Forecast, Work},
    runs::Retiring,
    status::Status,
};
use slotkeeper_sandbox::{Approval, Key, Permission, addresses};
use slotkeeper_tests::{Injection, Service, Setup, World};

const FIRST: ProviderId = ProviderId(1);

async fn refusal(world: &World, event: Value) -> String {
    let error = world.try_console(event).await.unwrap_err();
    assert_eq!(error.error_type, BAD_REQUEST, "{error:?}");
    error.error_message
}

/// The one check that is not fine.
async fn finding(world: &World) -> Finding {
    let Diagnosis { ok, mut checks } = world.console(json!({"command": "doctor"})).await;
    checks.retain(|check| check.verdict != Severity::Ok);
    assert!(
        checks.len() == 1
            && checks[0].fix.is_some()
            && ok == (checks[0].verdict != Severity::Failed),
        "{checks:#?}"
    );
    checks.remove(0)
}

#[tokio::test]
async fn an_unknown_event_gets_the_commands_with_examples_that_work() {
    let world = Setup::default().start().await;
    for event in [
        json!({"key1": "value1", "key2": "value2"}),
        json!({"command": "stats"}),
        json!(null),
        json!([1]),
    ] {
        let help: Value = world.console(event).await;
        let commands = help["commands"].as_array().unwrap();
        assert!(
            commands.len() >= 12 && commands.iter().all(|it| it["does"].is_string()),
            "{help:#}"
        );
        assert!(
            commands
                .iter()
                .all(|it| Command::from_event(&it["example"]).is_ok())
        );
    }
}

#[tokio::test]
async fn a_command_that_is_put_wrongly_is_refused_by_name_and_does_nothing() {
    let world = Setup::default().start().await;
    let cases = [
        (json!({"command": "pause", "providr": 1}), "providr"),
        (
            json!({"command": "pause", "provider": 9}),
            "no provider in the registry is 9",
        ),
        (
            json!({"command": "pause", "provider": "0x12"}),
            "40 hex digits",
        ),
        (json!({"command": "block"}), "needs a provider"),
        (json!({"command": "run", "times": 0}), "times"),
        (json!({"command": "run", "job": "deals"}), "deals"),
        (json!({"command": "history", "limit": 5_000}), "limit"),
    ];
    for (event, names) in cases {
        let message = refusal(&world, event).await;
        assert!(message.contains(names), "{message}");
    }
    assert!(world.status().await.holds.is_empty() && world.receive().await.is_none());
}

#[tokio::test]
async fn plan_writes_nothing_and_its_counts_and_cost_are_what_then_happens() {
    let world = Setup {
        providers: 3,
        slots: 4,
        ended: 5,
        ..Setup::filled(2)
    }
    .start()
    .await;
    world
        .sandbox
        .plant_set(FIRST, world.sandbox.slot_metadata(2), 0)
        .unwrap();
    for (provider, slot) in [(2, 0), (2, 1), (3, 1)] {
        world
            .sandbox
            .break_set(world.set_in(provider, slot))
            .unwrap();
    }
    let sets = world.sandbox.data_sets();
    let before = world.sandbox.account();
    let forecast: Forecast = world.console(json!({"command": "plan"})).await;
    assert_eq!(
        (world.rows("").await.len(), world.sandbox.data_sets()),
        (0, sets)
    );
    assert_eq!(
        forecast.total,
        Work {
            adopt: 4,
            seed: 1,
            create: 8,
            repair: 3,
            terminate: 3,
            suspected: 3
        }
    );

    world.settle().await;
    let runs = world.history().await;
    let count = |outcome| {
        runs.iter()
            .filter(|run| run.report.outcome == outcome)
            .count()
    };
    assert_eq!(
        [Outcome::Created, Outcome::Repaired, Outcome::Seeded].map(count),
        [8, 3, 1]
    );
    let after = world.sandbox.account();
    assert_eq!(Usdfc(before.funds - after.funds), forecast.fees);
    // Three sets have ended, and nine have begun to be billed.
    assert_eq!(
        per_month(Usdfc(after.rate - before.rate)) * 9,
        forecast.monthly_cost * 6
    );
}

#[tokio::test]
async fn doctor_finds_nothing_wrong_with_a_sound_stack() {
    let world = Setup {
        key: Key::Session,
        ..Setup::default()
    }
    .start()
    .await;
    let Diagnosis { ok, checks } = world.console(json!({"command": "doctor"})).await;
    let names: Vec<_> = checks
        .iter()
        .filter(|it| it.verdict == Severity::Ok)
        .map(|it| &*it.name)
        .collect();
    assert_eq!(
        (ok, names),
        (
            true,
            vec![
                "settings",
                "node",
                "contracts",
                "key",
                "funds",
                "approval",
                "providers"
            ]
        )
    );
}

#[tokio::test]
async fn doctor_names_the_fix_for_a_wrong_chain_and_an_unreachable_provider() {
    let mut world = Setup {
        providers: 2,
        ..Setup::default()
    }
    .start()
    .await;
    world.inject(|call| {
        (call.service == Service::Provider(ProviderId(2))).then_some(Injection::Fail)
    });
    assert!(
        finding(&world)
            .await
            .fix
            .unwrap()
            .contains("block --provider 2")
    );

    world.reconfigure("CHAIN_ID=314");
    let check = finding(&world).await;
    assert!(
        check.detail.contains("serves chain id 31415926") && check.fix.unwrap().contains("RPC_URL")
    );
}

#[tokio::test]
async fn doctor_warns_of_a_version_that_no_set_has() {
    let mut world = Setup {
        version: Some("v2"),
        ..Setup::filled(1)
    }
    .start()
    .await;
    world.tick().await;
    world.reconfigure("DEALBOT_DATASET_VERSION=v22");
    assert!(
        finding(&world)
            .await
            .detail
            .contains(r#"none with dealbotDataSetVersion "v22""#)
    );
}

#[tokio::test]
async fn doctor_gives_the_calls_for_funds_and_approval() {
    let world = Setup {
        providers: 18,
        slots: 15,
        ..Setup::default()
    }
    .start()
    .await;
    world.sandbox.set_approval(Approval {
        approved: false,
        ..Approval::MAX
    });
    let call = finding(&world).await.calls.remove(0);
    let approval = Pay::setOperatorApprovalCall::abi_decode(&call.data).unwrap();
    assert_eq!(
        (call.to, approval.operator, approval.approved),
        (addresses::PAY, addresses::FWSS, true)
    );

    world.sandbox.set_approval(Approval::MAX);
    world.sandbox.set_available_funds(Usdfc::default());
    let calls = finding(&world).await.calls;
    let deposit = Pay::depositCall::abi_decode(&calls[1].data).unwrap();
    // 270 sets lock 167.4 and cost 32.4 a month.
    assert_eq!(
        (deposit.to, deposit.amount),
        (
            world.sandbox.payer(),
            U256::from(265) * U256::from(10).pow(U256::from(18))
        )
    );
}

#[tokio::test]
async fn doctor_names_a_permission_that_is_missing_expiring_or_expired_with_the_call_that_renews_it()
 {
    let world = Setup {
        key: Key::Session,
        ..Setup::default()
    }
    .start()
    .await;
    world.clock.advance(DAY * 80);
    assert_eq!(finding(&world).await.verdict, Severity::Warning);
    world.clock.advance(DAY * 20);
    world.sandbox.revoke(&[Permission::Add]);

    let check = finding(&world).await;
    assert!(
        check.detail.contains("CreateDataSet (expires 2027-04-01")
            && check.detail.contains("AddPieces (not granted)")
    );
    let login = SessionKeyRegistry::loginCall::abi_decode(&check.calls[0].data).unwrap();
    assert_eq!(
        (check.verdict, login.signer),
        (
            Severity::Failed,
            world.sandbox.signer(Key::Session).address()
        )
    );
    assert!(login.permissions[0].to_string().starts_with("0x25ebf202"));
}

#[tokio::test]
async fn each_surplus_set_is_listed_with_its_reason_and_cost_and_ends_only_when_named_and_confirmed()
 {
    let mut world = Setup {
        providers: 2,
        ..Setup::filled(2)
    }
    .start()
    .await;
    world.operate(2).await;
    let kept = world.set_in(1, 0);
    let beyond = world.set_in(1, 1);
    let blocked = world.set_in(2, 0);
    let duplicate = world
        .sandbox
        .plant_set(FIRST, world.sandbox.slot_metadata(0), 1)
        .unwrap();
    let old_version = world
        .sandbox
        .slot_metadata(0)
        .into_iter()
        .chain([("dealbotDataSetVersion".into(), "v1".into())]);
    let old_version = world.sandbox.plant_set(FIRST, old_version, 1).unwrap();
    world.plant_deals(beyond, 2).await;
    world.reconfigure("MIN_NUM_DATASETS_FOR_CHECKS=1");
    let held: Holds = world
        .console(json!({"command": "block", "provider": 2}))
        .await;
    assert_eq!(held.still_billed.unwrap().to_string(), "0.240001 USDFC");
    world.operate(3).await;

    let surplus = world.status().await.surplus;
    for (id, reason) in [
        (beyond, "beyond"),
        (blocked, "blocked"),
        (duplicate, "fills slot 0"),
        (old_version, "\"v1\""),
    ] {
        let listed = surplus.iter().find(|set| set.data_set_id == id).unwrap();
        assert!(
            listed.reason.contains(reason) && listed.monthly_cost.to_string() == "0.12 USDFC",
            "{listed:?}"
        );
    }
    assert_eq!(world.gauge("surplus_sets").await, Some(5.0));

    let retire =
        |ids: Value, confirm| json!({"command": "retire", "dataSetIds": ids, "confirm": confirm});
    assert!(
        refusal(&world, retire(json!([beyond, kept]), true))
            .await
            .contains("fills a slot")
    );
    let preview: Retiring = world
        .console(retire(json!([beyond, blocked.0]), false))
        .await;
    world.drain().await;
    assert!(preview.sets.len() == 2 && world.sandbox.data_sets().iter().all(|set| set.is_open()));

    world.console::<Value>(json!({"command": "pause"})).await;
    assert!(
        refusal(&world, retire(json!([beyond]), true))
            .await
            .contains("Resume first")
    );
    world.console::<Value>(json!({"command": "resume"})).await;
    world
        .console::<Retiring>(retire(json!([beyond, blocked]), true))
        .await;
    world.drain().await;
    assert_eq!(world.states(2).await, [SlotState::Missing]);
    assert_eq!(
        world.marked(beyond).await,
        (0, 2),
        "the end is not yet confirmed"
    );
    world.clock.advance(HOUR);
    world.operate(1).await;
    let ended: Vec<_> = world
        .sandbox
        .data_sets()
        .iter()
        .filter(|set| !set.is_open())
        .map(|set| set.id)
        .collect();
    assert_eq!(
        (ended, world.marked(beyond).await),
        (vec![blocked, beyond], (2, 2))
    );
    assert_eq!(world.status().await.surplus_count, 3);
}

#[tokio::test]
async fn a_duplicate_that_has_come_to_fill_its_slot_is_not_retired() {
    let world = Setup::filled(1).start().await;
    let first = world.set_in(1, 0);
    let duplicate = world
        .sandbox
        .plant_set(FIRST, world.sandbox.slot_metadata(0), 1)
        .unwrap();
    world.confirm();
    world
        .console::<Retiring>(
            json!({"command": "retire", "dataSetIds": [duplicate], "confirm": true}),
        )
        .await;
    world.sandbox.provider_terminates(first).unwrap();
    world.drain().await;
    assert_eq!(
        (world.history().await[0].report.outcome, world.set_in(1, 0)),
        (Outcome::Skipped, duplicate)
    );
}

#[tokio::test]
async fn history_is_paged_newest_first_and_by_provider() {
    let world = Setup {
        providers: 2,
        ..Setup::filled(1)
    }
    .start()
    .await;
    let mut ids = Vec::new();
    for provider in [1, 2, 1, 1, 2] {
        world.clock.advance(HOUR);
        ids.insert(0, (provider, world.run(provider).await.id));
    }
    let first: History = world
        .console(json!({"command": "history", "provider": 1, "limit": 2}))
        .await;
    let second: History = world
        .console(json!({"command": "history", "provider": 1, "limit": 2, "after": first.next}))
        .await;
    ids.retain(|&(provider, _)| provider == 1);
    assert_eq!(
        first
            .runs
            .iter()
            .chain(&second.runs)
            .map(|run| (1, run.id))
            .collect::<Vec<_>>(),
        ids
    );
    assert_eq!(second.next, None);
}

#[tokio::test]
async fn a_problem_on_any_page_of_status_is_shown_once() {
    let world = Setup::filled(1).start().await;
    let page_with = async |problems: &[&str]| {
        let mut page = world.status().await;
        page.problems = problems.iter().map(ToString::to_string).collect();
        page
    };
    let mut status = page_with(&["on every page"]).await;
    status.append(page_with(&["on every page", "on the second"]).await);
    assert_eq!(status.problems, ["on every page", "on the second"]);
}

#[tokio::test]
async fn status_is_paged_and_its_pages_hold_each_provider_and_surplus_set_once() {
    let world = Setup {
        providers: 120,
        slots: 100,
        ..Setup::filled(0)
    }
    .start()
    .await;
    for id in 1..=120 {
        world
            .sandbox
            .plant_set(ProviderId(id), [("other", "use")], 1)
            .unwrap();
    }
    world.confirm();
    let mut status: Status = world
        .console(json!({"command": "status", "refresh": true}))
        .await;
    assert_eq!(status.providers.len(), 50);
    while let Some(after) = status.next {
        status.append(
            world
                .console(json!({"command": "status", "after": after}))
                .await,
        );
    }
    assert_eq!(
        status
            .providers
            .iter()
            .map(|it| it.id.0)
            .collect::<Vec<_>>(),
        Vec::from_iter(1..=120)
    );
    assert_eq!(
        (status.surplus_count, status.count(SlotState::Unknown)),
        (120, 12_000)
    );
}

#[tokio::test]
async fn status_has_the_fields_that_scripts_rely_on() {
    let world = Setup::filled(1).start().await;
    world.operate(1).await;
    let status: Value = world.console(json!({"command": "status"})).await;
    let listed = &status["providers"][0];
    let provider = world.sandbox.provider(FIRST);
    let slot = &listed["slots"][0];
    assert_eq!(
        json!([
            listed["id"],
            listed["address"],
            listed["serviceUrl"],
            slot["index"],
            slot["state"],
            slot["dataSetId"]
        ]),
        json!([
            1,
            format!("{:#x}", provider.address),
            provider.service_url,
            0,
            "live",
            "1"
        ])
    );
}
