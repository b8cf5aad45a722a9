//! A slot never gets a second paid set and is never left without one, despite bad reads, stale
//! nodes and creations that go astray.

use serde_json::{Value, json};
use slotkeeper_domain::{
    failure::{self, Reason},
    ids::ProviderId,
    job::JobType,
    runs::record::Outcome,
    slots::record::SlotState::{Live, Unknown},
    time::{DAY, HOUR},
};
use slotkeeper_sandbox::{Fault, Reorg, Sending};
use slotkeeper_tests::{Injection, Service, Setup, World};

const FIRST: ProviderId = ProviderId(1);

/// A world whose slot dealbot has filled since the table last saw the wallet.
async fn freshly_filled() -> World {
    let world = Setup {
        slots: 1,
        ..Setup::default()
    }
    .start()
    .await;
    world.tick().await;
    world
        .sandbox
        .plant_set(FIRST, world.sandbox.slot_metadata(0), 1)
        .unwrap();
    world
}

#[tokio::test]
async fn a_set_that_another_writer_has_just_made_is_adopted() {
    let world = freshly_filled().await;
    world.expect(1, Outcome::Settled).await;
    assert_eq!(world.sandbox.data_sets().len(), 1);
}

#[tokio::test]
async fn no_failed_read_is_taken_for_a_missing_set() {
    let faults = [
        Fault::reply(429, "slow down"),
        Fault::Hang,
        Fault::RpcError(-32000, "something broke".to_owned()),
        Fault::RpcResult(json!("0x")),
        Fault::RpcResult(Value::Null),
        Fault::FailEntry(5),
    ];
    let reads = {
        let world = freshly_filled().await;
        world.take_calls();
        world.run(1).await;
        world
            .take_calls()
            .iter()
            .filter(|call| call.service == Service::Rpc)
            .count()
    };
    // A hang costs real time, so only the first read has one.
    let cases = faults.iter().flat_map(|fault| {
        (0..if *fault == Fault::Hang { 1 } else { reads }).map(move |it| (fault, it))
    });
    for (fault, good_reads) in cases {
        let mut world = freshly_filled().await;
        world.reconfigure(if *fault == Fault::Hang {
            "RPC_REQUEST_TIMEOUT_MS=1000"
        } else {
            ""
        });
        let mut seen = 0;
        let injection = Injection::Sandbox(fault.clone());
        let mut spoiled = None;
        world.inject(move |call| {
            seen += usize::from(call.service == Service::Rpc);
            spoiled =
                spoiled
                    .or((call.service == Service::Rpc && seen > good_reads)
                        .then_some(call.fingerprint));
            // A batch that is halved is a new request, and fails too.
            let halved = matches!(injection, Injection::Sandbox(Fault::FailEntry(_)))
                && call.service == Service::Rpc;
            (spoiled == Some(call.fingerprint) || (halved && spoiled.is_some()))
                .then(|| injection.clone())
        });
        let is_throttle = matches!(fault, Fault::Reply { status: 429, .. });
        let report = world
            .expect(
                1,
                if is_throttle {
                    Outcome::Deferred
                } else {
                    Outcome::Failed
                },
            )
            .await
            .report;
        assert_eq!(
            report.reason.map(Reason::fault),
            Some(failure::Fault::Rpc),
            "{fault:?} after {good_reads} reads"
        );
        assert_eq!(
            (world.states(1).await, world.sandbox.data_sets().len()),
            (vec![Unknown], 1)
        );
    }
}

#[tokio::test]
async fn a_batch_that_runs_out_of_gas_is_halved_and_a_set_that_cannot_be_read_is_neither_dead_nor_empty()
 {
    let world = Setup::filled(15).start().await;
    world
        .sandbox
        .configure_node(|node| node.call_gas = 100_000_000);
    world.expect(1, Outcome::Settled).await;
    world.take_calls();
    world.expect(1, Outcome::Settled).await;
    assert!(
        world
            .take_calls()
            .iter()
            .filter(|call| call.service == Service::Rpc)
            .count()
            > 2
    );

    world
        .sandbox
        .configure_node(|node| node.call_gas = 20_000_000);
    world.expect(1, Outcome::Failed).await;
    assert_eq!(world.states(1).await, [Unknown; 15]);
}

#[tokio::test]
async fn near_matches_are_listed_as_surplus_and_left_alone() {
    let world = Setup::filled(2).start().await;
    let near_matches: [&[_]; 3] = [
        &[("withIPFSIndexing", "")],
        &[
            ("withIPFSIndexing", ""),
            ("source", "dealbot"),
            ("dealbotDS", "01"),
        ],
        &[
            ("withIPFSIndexing", ""),
            ("source", "dealbot"),
            ("extra", ""),
        ],
    ];
    let planted = near_matches.map(|metadata| {
        world
            .sandbox
            .plant_set(FIRST, metadata.iter().copied(), 1)
            .unwrap()
    });
    world.confirm();
    let before = world.sandbox.data_sets();
    world.operate(2).await;

    assert_eq!(world.sandbox.data_sets(), before);
    assert_eq!(
        world
            .status()
            .await
            .surplus
            .iter()
            .map(|set| set.data_set_id)
            .collect::<Vec<_>>(),
        planted
    );
}

#[tokio::test]
async fn among_several_sets_a_slot_takes_the_oldest_that_holds_a_piece() {
    let world = Setup {
        slots: 1,
        ..Setup::default()
    }
    .start()
    .await;
    let [_, oldest_with_a_piece, _] = [0, 1, 1].map(|it| {
        world
            .sandbox
            .plant_set(FIRST, world.sandbox.slot_metadata(0), it)
            .unwrap()
    });
    world.expect(1, Outcome::Settled).await;
    assert_eq!(
        world.slots(1).await[0].data_set_id,
        Some(oldest_with_a_piece)
    );
}

#[tokio::test]
async fn a_set_that_its_provider_never_learns_of_is_settled_on_chain_and_flagged() {
    let world = Setup {
        slots: 1,
        ..Setup::default()
    }
    .start()
    .await;
    world
        .sandbox
        .configure(FIRST, |provider| provider.misses_receipts = true);
    world.expect(1, Outcome::Created).await;
    world.sandbox.forget_set(world.set_in(1, 0)).unwrap();
    let noticed = world.app.now();
    world.operate(6).await;

    let slot = world.slots(1).await.remove(0);
    let remark = slot.remark.unwrap();
    assert_eq!(
        (slot.state, &*remark.text, remark.since),
        (Live, "on chain, but unknown to the provider", noticed)
    );
    assert_eq!(
        (
            world.sandbox.data_sets().len(),
            world.sandbox.offenses(FIRST).count
        ),
        (1, 0)
    );
    assert_eq!(world.gauge("slots_overdue").await, Some(1.0));
}

#[tokio::test]
async fn numbers_never_collide_and_the_next_is_found_without_the_table() {
    let world = Setup {
        providers: 18,
        slots: 1,
        ..Setup::default()
    }
    .start()
    .await;
    world.operate(1).await;
    let first = world.set_in(7, 0);
    world.sandbox.provider_terminates(first).unwrap();
    world.sandbox.delete_set(first).unwrap();
    world.confirm();
    world.wipe_table().await;

    world.expect(7, Outcome::Created).await;
    assert_eq!(
        (world.sandbox.data_sets().len(), world.sets_in(7, 0).len()),
        (19, 2)
    );
    world.assert_safe().await;
}

#[tokio::test]
async fn an_adopted_set_that_was_just_deleted_is_waited_for_even_without_the_table() {
    let world = Setup::filled(1).start().await;
    let set = world.set_in(1, 0);
    world.sandbox.delete_set(set).unwrap();
    world.expect(1, Outcome::Waiting).await;
    world.sandbox.reorg(1, Reorg::Drop);
    world.expect(1, Outcome::Settled).await;
    assert_eq!(world.set_in(1, 0), set);
}

#[tokio::test]
async fn a_pending_creation_and_a_lost_table_still_give_one_set() {
    let world = Setup {
        slots: 1,
        ..Setup::default()
    }
    .start()
    .await;
    world
        .sandbox
        .configure(FIRST, |provider| provider.sending = Sending::Held);
    for _ in 0..2 {
        world.expect(1, Outcome::TimedOut).await;
        world.wipe_table().await;
    }
    world
        .sandbox
        .configure(FIRST, |provider| provider.sending = Sending::Prompt);
    world.confirm();
    world.expect(1, Outcome::Settled).await;
    assert_eq!(world.sandbox.data_sets().len(), 1);
}

#[tokio::test]
async fn a_node_that_serves_an_earlier_block_is_refused() {
    for (lag, lose_table) in [(1, false), (100, false), (100, true)] {
        let world = Setup {
            slots: 1,
            ..Setup::default()
        }
        .start()
        .await;
        world.expect(1, Outcome::Created).await;
        if lose_table {
            world.wipe_table().await;
        }
        world.sandbox.configure_node(|node| node.lag = lag);
        world.take_calls();
        let report = world.expect(1, Outcome::Failed).await.report;
        assert!(
            report.fault == Some(failure::Fault::Rpc) && report.detail.contains("stale"),
            "{report:?}"
        );
        assert!(
            world
                .take_calls()
                .iter()
                .all(|call| !call.operation.starts_with("POST"))
        );
    }
}

#[tokio::test]
async fn a_creation_that_a_reorg_renumbers_is_followed_to_its_new_id() {
    let world = Setup {
        slots: 1,
        ..Setup::default()
    }
    .start()
    .await;
    let first_id = world
        .expect(1, Outcome::Created)
        .await
        .progress
        .data_set_id
        .unwrap();
    world.sandbox.reorg(1, Reorg::Renumber);
    world.sandbox.mine(2);
    world.expect(1, Outcome::Settled).await;
    assert_ne!(world.set_in(1, 0), first_id);
    world.assert_settled().await;
}

#[tokio::test]
async fn a_creation_that_a_reorg_drops_is_made_again_under_the_same_number() {
    let world = Setup {
        slots: 1,
        ..Setup::default()
    }
    .start()
    .await;
    world.expect(1, Outcome::Created).await;
    let number = world.sandbox.data_sets()[0].client_id;
    world.sandbox.reorg(1, Reorg::Drop);
    world.settle().await;
    assert_eq!(
        world
            .sandbox
            .data_sets()
            .iter()
            .map(|set| set.client_id)
            .collect::<Vec<_>>(),
        [number]
    );
}

#[tokio::test]
async fn a_set_is_not_missed_when_a_deletion_reorders_a_large_wallet_between_pages() {
    let world = Setup {
        ended: 4_010,
        ..Setup::filled(1)
    }
    .start()
    .await;
    let sandbox = world.sandbox.clone();
    let mut reads = 0;
    let mut to_delete = sandbox.data_sets().into_iter().map(|set| set.id);
    world.inject(move |call| {
        reads += usize::from(call.service == Service::Rpc);
        if call.service == Service::Rpc && reads < 10 {
            sandbox.delete_set(to_delete.next().unwrap()).unwrap();
        }
        None
    });
    world.expect(1, Outcome::Settled).await;
    world.heal();
    assert_eq!(world.sets_in(1, 0).len(), 1);
}

#[tokio::test]
async fn a_struct_with_more_fields_stops_all_writes() {
    use alloy::{primitives::Bytes, sol_types::SolCall};
    use slotkeeper_filecoin::contracts::Multicall3::aggregate3Call;

    let world = Setup {
        slots: 2,
        ..Setup::filled(1)
    }
    .start()
    .await;
    world
        .sandbox
        .configure(FIRST, |provider| provider.sending = Sending::Reverted);
    world.expect(1, Outcome::Failed).await;
    world.take_calls();

    // The run's first read is replayed, and its one answer of 13 words is given a 14th.
    world.spoil("eth_call", Injection::Fail);
    world.run(1).await;
    let read = world
        .take_calls()
        .into_iter()
        .find(|call| call.service == Service::Rpc)
        .unwrap();
    world.heal();
    let request = reqwest::Client::builder()
        .no_proxy()
        .build()
        .unwrap()
        .post(world.sandbox.rpc_url().clone());
    let answer: Value = request
        .body(read.body)
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap();
    let output: Bytes = serde_json::from_value(answer["result"].clone()).unwrap();
    let mut results = aggregate3Call::abi_decode_returns(&output).unwrap();
    let record = results
        .iter_mut()
        .find(|result| result.returnData.len() == 13 * 32)
        .unwrap();
    record.returnData = [&record.returnData[..], &[0; 32]].concat().into();
    let widened = json!(Bytes::from(aggregate3Call::abi_encode_returns(&results)));
    world.spoil("eth_call", Injection::Sandbox(Fault::RpcResult(widened)));

    world.take_calls();
    let report = world.expect(1, Outcome::Failed).await.report;
    assert!(report.detail.contains("unexpected shape"), "{report:?}");
    assert!(
        world
            .take_calls()
            .iter()
            .all(|call| !call.operation.starts_with("POST"))
    );
}

#[tokio::test]
async fn the_daily_caps_hold_for_a_provider_and_for_the_fleet_and_raise_an_alarm() {
    let settings = "MAX_CREATIONS_PER_SP_PER_DAY=2 MAX_CREATIONS_PER_DAY=3";
    let world = Setup {
        providers: 2,
        settings,
        ..Setup::default()
    }
    .start()
    .await;
    for (provider, outcome) in [
        (1, "created"),
        (1, "created"),
        (1, "provider's daily cap"),
        (2, "created"),
        (2, "fleet's daily cap"),
    ] {
        let report = world.run(provider).await.report;
        assert!(
            report.detail.contains(outcome) && !report.outcome.is_failure(),
            "{report:?}"
        );
    }
    world.operate(3).await;
    assert_eq!(world.sandbox.data_sets().len(), 3);
    assert_eq!(world.gauge("providers_capped").await, Some(2.0));

    world.clock.advance(DAY);
    world.settle().await;
    world.assert_settled().await;
}

#[tokio::test]
async fn terminations_have_a_daily_cap_too() {
    let world = Setup {
        settings: "MAX_TERMINATIONS_PER_SP_PER_DAY=1",
        ..Setup::filled(2)
    }
    .start()
    .await;
    for set in world.sandbox.data_sets() {
        world.sandbox.break_set(set.id).unwrap();
    }
    world.operate(5).await;
    assert_eq!(
        world
            .sandbox
            .data_sets()
            .iter()
            .filter(|set| !set.is_open())
            .count(),
        1
    );
}

#[tokio::test]
async fn a_provider_that_hides_each_set_before_it_is_seen_cannot_pass_the_cap() {
    let world = Setup {
        slots: 1,
        settings: "MAX_CREATIONS_PER_SP_PER_DAY=2",
        ..Setup::default()
    }
    .start()
    .await;
    for _ in 0..4 {
        world.spoil("POST /pdp/data-sets/create-and-add", Injection::Die);
        world.invoke_job(JobType::DataSetCreation, 1).finish().await;
        world.clock.advance(HOUR);
        for set in world
            .sandbox
            .data_sets()
            .into_iter()
            .filter(|set| set.is_open())
        {
            world.sandbox.delete_set(set.id).unwrap();
        }
        world.confirm();
    }
    assert_eq!(world.sandbox.data_sets().len(), 2);
}

#[tokio::test]
async fn a_wallet_of_another_version_starts_paused_and_names_that_version() {
    let mut world = Setup {
        version: Some("dealbot-v2"),
        ..Setup::filled(2)
    }
    .start()
    .await;
    world.reconfigure("DEALBOT_DATASET_VERSION=dealbot-v3");
    let report = world.expect(1, Outcome::Skipped).await.report;
    assert!(
        report
            .detail
            .contains(r#"2 sets with dealbotDataSetVersion "dealbot-v2""#),
        "{report:?}"
    );
    world.operate(2).await;
    assert_eq!(world.sandbox.data_sets().len(), 2);

    world.console::<Value>(json!({"command": "resume"})).await;
    world.clock.advance(HOUR * 5);
    world.operate(1).await;
    assert_eq!(
        world.sandbox.data_sets().len(),
        3,
        "a later look does not pause again"
    );
}
