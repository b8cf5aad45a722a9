//! Which logs become rows, and under which keys.

use std::collections::BTreeSet;

use alloy::{
    primitives::{Address, Log, U256},
    sol_types::SolEvent,
};
use serde_json::{Value, json};
use slotkeeper_aws::table::{Write, Written};
use slotkeeper_domain::{
    ids::{DataSetId, ProviderId},
    index::{Cursor, Event, Fact},
    runs::record::Outcome,
    slots::record::SlotState,
};
use slotkeeper_filecoin::{
    car::Seed,
    contracts::{Fwss, PdpVerifier},
};
use slotkeeper_reports::lists::Events;
use slotkeeper_sandbox::{Verifier, addresses::FWSS};
use slotkeeper_tests::{Setup, World};

use super::{FIRST, from_verifier, kinds, plant};

#[tokio::test]
async fn a_sets_life_is_listed_with_its_transactions_and_other_payers_sets_are_not() {
    let world = Setup {
        slots: 1,
        ..Setup::default()
    }
    .start()
    .await;
    world.sandbox.plant_foreign_set(FIRST).unwrap();
    world.expect(1, Outcome::Created).await;
    let set = world.set_in(1, 0);
    world.index().await;
    world.sandbox.provider_terminates(set).unwrap();
    world.sandbox.delete_set(set).unwrap();
    world.index().await;

    let expected_kinds = [
        "data_set_created",
        "piece_added",
        "payment_terminated",
        "service_terminated",
        "data_set_deleted",
    ];
    assert_eq!(kinds(&world, set).await, expected_kinds);
    let listed: Value = world.console(json!({"command": "events"})).await;
    let created = &listed["events"][expected_kinds.len() - 1];
    assert_eq!(
        listed["events"].as_array().unwrap().len(),
        expected_kinds.len()
    );
    assert_eq!(
        (&created["kind"], &created["dataSetId"]),
        (&json!("data_set_created"), &json!(set.to_string()))
    );
    assert_eq!(
        created["block"],
        world.sandbox.data_set(set).unwrap().created.0
    );
    assert_eq!(created["metadata"], json!(world.sandbox.slot_metadata(0)));
    assert_eq!(
        created["txHash"],
        listed["events"][expected_kinds.len() - 2]["txHash"]
    );
    assert_eq!(world.events().await[0].id.get_version_num(), 5);
}

#[tokio::test]
async fn one_cid_added_twice_is_two_pieces_though_both_contracts_announce_each() {
    for verifier in [Verifier::Old, Verifier::New] {
        let world = Setup::default().start().await;
        world.sandbox.set_verifier(verifier);
        plant(&world, 2);
        world.index().await;
        let Seed {
            piece_cid,
            root_cid,
            ..
        } = Seed::get();
        let added = |id| {
            json!({
                "kind": "piece_added",
                "pieceId": id,
                "pieceCid": piece_cid.to_string(),
                "metadata": [["ipfsRootCID", root_cid.to_string()]],
            })
        };
        let facts: Vec<_> = world
            .events()
            .await
            .iter()
            .skip(1)
            .map(|event| json!(event.fact))
            .collect();
        assert_eq!(facts, [added("0"), added("1")]);
    }
}

#[tokio::test]
async fn the_verifiers_two_forms_alone_give_the_same_piece() {
    let world = Setup::filled(1).start().await;
    let set = U256::from(world.set_in(1, 0).0);
    let cid = &Seed::get().piece_cid;
    let bytes = cid.to_bytes();
    let id = U256::from(7);
    let header = alloy::primitives::B256::left_padding_from(&bytes[..bytes.len() - 32]);
    let packed = vec![PdpVerifier::PackedCid {
        header,
        root: cid.root(),
    }];
    let whole = vec![PdpVerifier::Cid { data: bytes.into() }];
    world
        .sandbox
        .emit(vec![from_verifier(&PdpVerifier::PiecesAdded {
            setId: set,
            pieceIds: vec![id],
            pieceCids: whole,
        })]);
    world
        .sandbox
        .emit(vec![from_verifier(&PdpVerifier::PiecesAddedV2 {
            setId: set,
            firstPieceId: id,
            pieceCids: packed,
        })]);
    world.index().await;
    let expected =
        json!({"kind": "piece_added", "pieceId": "7", "pieceCid": cid.to_string(), "metadata": []});
    assert_eq!(
        Vec::from_iter(world.events().await[2..].iter().map(|it| json!(it.fact))),
        [expected.clone(), expected]
    );
}

#[tokio::test]
async fn equal_logs_in_one_transaction_are_two_rows() {
    let world = Setup::filled(1).start().await;
    let log = from_verifier(&PdpVerifier::DataSetEmpty {
        setId: U256::from(world.set_in(1, 0).0),
    });
    world.sandbox.emit(vec![log.clone(), log]);
    world.index().await;
    assert_eq!(
        kinds(&world, world.set_in(1, 0)).await[2..],
        ["data_set_emptied"; 2]
    );
}

#[tokio::test]
async fn an_undecodable_log_is_stored_and_counted_and_the_cursor_goes_on() {
    let world = Setup::filled(1).start().await;
    let ours = world.set_in(1, 0);
    let foreign = world.sandbox.plant_foreign_set(FIRST).unwrap();
    let fault = |set: Option<DataSetId>| {
        let topics = [Fwss::FaultRecord::SIGNATURE_HASH]
            .into_iter()
            .chain(set.map(|it| U256::from(it.0).into()));
        Log::new_unchecked(FWSS, topics.collect(), vec![1, 2, 3].into())
    };
    world
        .sandbox
        .emit(vec![fault(Some(ours)), fault(Some(foreign)), fault(None)]);
    let later = plant(&world, 0);
    assert_eq!(world.index().await.indexer.undecodable, 2);
    assert_eq!(kinds(&world, ours).await[2..], ["undecodable"]);
    assert_eq!(kinds(&world, later).await, ["data_set_created"]);

    world.sandbox.mine(1_100);
    world.index().await;
    assert_eq!(
        world.status().await.indexer.undecodable,
        2,
        "sealing keeps the count"
    );
}

#[tokio::test]
async fn events_are_filtered_and_paged() {
    let world = Setup {
        providers: 2,
        ..Setup::filled(2)
    }
    .start()
    .await;
    world.index().await;
    let ids = async |filter: Value| {
        let mut event = filter;
        let mut ids = Vec::new();
        event["command"] = json!("events");
        event["limit"] = json!(3);
        loop {
            let Events { events, next, .. } = world.console(event.clone()).await;
            ids.extend(events.iter().map(|it| it.data_set_id.unwrap()));
            let Some(next) = next else { return ids };
            event["after"] = json!(next);
        }
    };
    let older = world.set_in(2, 0);
    let newer = world.set_in(2, 1);
    assert_eq!(ids(json!({})).await.len(), 8);
    assert_eq!(
        ids(json!({"provider": 2})).await,
        [newer, newer, older, older]
    );
    assert_eq!(ids(json!({"dataSetId": older})).await, [older; 2]);
}

/// A world whose index holds each kind of row, and one event of each kind with a value changed.
async fn each_kind_changed() -> (World, Vec<Event>) {
    let world = Setup {
        proving_period: Some(24),
        ..Setup::filled(1)
    }
    .start()
    .await;
    world.sandbox.mine(30);
    world
        .sandbox
        .provider_terminates(world.set_in(1, 0))
        .unwrap();
    world.index().await;
    let change = |mut event: Event| {
        match &mut event.fact {
            Fact::DataSetCreated { metadata, .. } | Fact::PieceAdded { metadata, .. } => {
                metadata.clear()
            }
            Fact::PossessionProven { challenges } => *challenges += 1,
            Fact::ServiceTerminated { approver } => *approver = Address::ZERO,
            _ => return None,
        }
        Some(event)
    };
    let changed: Vec<_> = world
        .events()
        .await
        .into_iter()
        .filter_map(change)
        .collect();
    assert_eq!(
        BTreeSet::from_iter(changed.iter().map(|event| event.fact.to_string())).len(),
        4
    );
    (world, changed)
}

async fn save(world: &World, writes: &[Write]) -> Written {
    let mut cursor: Cursor = world.app.table.single().await.unwrap().unwrap();
    let next = cursor.clone();
    world
        .app
        .table
        .move_cursor(&mut cursor, writes, next)
        .await
        .unwrap()
}

#[tokio::test]
async fn saving_any_kind_of_row_again_leaves_one_with_the_new_values() {
    let (world, changed) = each_kind_changed().await;
    let count = world.rows("").await.len();
    for event in &changed {
        assert_eq!(
            save(
                &world,
                &world.app.table.put_events(std::slice::from_ref(event))
            )
            .await,
            Written::All
        );
        assert!(world.events().await.contains(event));
    }
    assert_eq!(world.rows("").await.len(), count);
    assert_eq!(world.rows("followed-sets").await[0]["metadata"], json!([]));
}

#[tokio::test]
async fn a_batch_of_any_kind_whose_second_row_fails_writes_nothing() {
    let (world, changed) = each_kind_changed().await;
    let before = world.rows("").await;
    for event in changed {
        let other = Event {
            id: world.app.settings.scope().key("other").uuid(),
            ..event.clone()
        };
        let failing = world
            .app
            .table
            .put_events(&[other])
            .pop()
            .unwrap()
            .when("attribute_exists(pk)");
        let batch = [world.app.table.put_events(&[event]), vec![failing]].concat();
        assert_eq!(
            save(&world, &batch).await,
            Written::Refused(vec![batch.len() - 1])
        );
        assert_eq!(world.rows("").await, before);
    }
}

#[tokio::test]
async fn the_end_of_a_slots_set_makes_its_provider_due_once() {
    let world = Setup {
        providers: 2,
        ..Setup::filled(2)
    }
    .start()
    .await;
    world.tick().await;
    world.drain().await;
    world.index().await;
    for set in [world.set_in(2, 0), world.set_in(2, 1), plant(&world, 1)] {
        world.sandbox.provider_terminates(set).unwrap();
    }
    for due in [1, 0] {
        world.index().await;
        world.tick().await;
        assert_eq!(world.drain().await.len(), due);
    }
    let runs = world.history().await;
    assert_eq!(
        [1, 2].map(|id| runs
            .iter()
            .filter(|run| run.provider_id == Some(ProviderId(id)))
            .count()),
        [1, 2]
    );
    assert_ne!(world.states(2).await[1], SlotState::Live);
}

#[tokio::test]
async fn nobody_is_woken_by_old_history_or_while_the_job_is_off() {
    for (settings, age, woken) in [("", 0, 1), ("", 200, 0), ("ENABLED_JOBS=retrieval", 0, 0)] {
        let world = Setup {
            settings,
            ..Setup::filled(1)
        }
        .start()
        .await;
        world
            .sandbox
            .provider_terminates(world.set_in(1, 0))
            .unwrap();
        world.sandbox.mine(age);
        world.index().await;
        assert_eq!(
            world.rows("schedules").await.len(),
            woken,
            "{settings} {age}"
        );
    }
}
