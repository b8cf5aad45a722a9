//! A table that a released version wrote must be readable in this one, with no field lost.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use slotkeeper_domain::{
    checks::{
        cleanup::CleanupProgress,
        deal::{Deal, EndedSet, Placement, StoredPiece},
    },
    fleet::{Fleet, controls::Controls, provider::Provider},
    index::{Cursor, Event, FollowedSet, Ledger},
    money::outbox::Outbox,
    runs::{health::Health, record::RunRecord, schedule::Schedule, state::ProviderState},
    slots::{data_set::WalletSet, record::SlotState},
};
use slotkeeper_tests::Setup;

/// The items of a stack that had run every kind of job on the sandbox. It is never regenerated.
fn version_1() -> Vec<Value> {
    include_str!("../../stored/table-v1.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Whether `read` has all that `stored` has.
fn covers(read: &Value, stored: &Value) -> bool {
    match (read, stored) {
        (Value::Object(_), Value::Object(fields)) => fields
            .iter()
            .all(|(name, value)| covers(&read[name], value)),
        (Value::Array(read), Value::Array(stored)) => {
            read.len() == stored.len()
                && read
                    .iter()
                    .zip(stored)
                    .all(|(read, stored)| covers(read, stored))
        }
        _ => read == stored,
    }
}

fn as_read<T: Serialize + DeserializeOwned>(stored: &Value) -> Value {
    json!(
        serde_json::from_value::<T>(stored.clone())
            .unwrap_or_else(|error| panic!("{error}: {stored}"))
    )
}

#[test]
fn every_field_of_every_version_1_row_is_still_read() {
    for mut row in version_1() {
        let key = row["pk"].as_str().unwrap();
        let partition = key.split('#').nth(2).unwrap().to_owned();
        let name = row["sk"].clone();
        let of_the_table = [
            "pk",
            "sk",
            "listName",
            "providerListName",
            "listPosition",
            "expiresAt",
            "rowVersion",
        ];
        row.as_object_mut()
            .unwrap()
            .retain(|name, _| !of_the_table.contains(&name.as_str()));
        let read = match (&*partition, name.as_str().unwrap()) {
            ("stack", "fleet") => as_read::<Fleet>(&row),
            ("stack", "health") => as_read::<Health>(&row),
            ("stack", "controls") => as_read::<Controls>(&row),
            ("stack", "outbox") => as_read::<Outbox>(&row),
            ("stack", "cursor") => as_read::<Cursor>(&row),
            ("providers", _) => as_read::<Provider>(&row),
            ("schedules", _) => as_read::<Schedule>(&row),
            ("states", _) => {
                json!({"providerState": as_read::<ProviderState>(&row["providerState"])})
            }
            ("runs", _) => as_read::<RunRecord>(&row),
            ("sets", _) => as_read::<WalletSet>(&row),
            ("deals", _) => as_read::<Deal>(&row),
            ("retired", _) => as_read::<EndedSet>(&row),
            ("placements", _) => as_read::<Placement>(&row),
            ("holdings", _) => as_read::<StoredPiece>(&row),
            ("trimming", _) => as_read::<CleanupProgress>(&row),
            ("events", _) => as_read::<Event>(&row),
            ("followed-sets", _) => as_read::<FollowedSet>(&row),
            ("ledgers", _) => as_read::<Ledger>(&row),
            // These have no public type, and the next test reads them.
            ("stack", "surveyed") | ("spending" | "sets-with-deals", _) => continue,
            other => panic!("{other:?} is no kind of row"),
        };
        assert!(covers(&read, &row), "{row:#} is read as {read:#}");
    }
}

#[tokio::test]
async fn a_version_1_table_is_found_under_its_keys_by_every_command() {
    let world = Setup {
        slots: 2,
        version: Some("v1"),
        ..Setup::default()
    }
    .start()
    .await;
    let rows = version_1();
    let (client, table) = world.emulators.dynamodb();
    for row in &rows {
        client
            .put_item()
            .table_name(table)
            .set_item(Some(serde_dynamo::to_item(row).unwrap()))
            .send()
            .await
            .unwrap();
    }

    let lists = [
        ("runs", json!({"command": "history", "limit": 1000})),
        ("deals", json!({"command": "deals", "action": "list"})),
        ("retired", json!({"command": "retired"})),
        ("events", json!({"command": "events"})),
    ];
    for (list, event) in lists {
        let stored = rows
            .iter()
            .filter(|row| row["pk"].as_str().unwrap().split('#').nth(2) == Some(list))
            .count();
        let answer: Value = world.console(event).await;
        assert!(
            stored > 0 && answer[list].as_array().unwrap().len() == stored,
            "{answer:#}"
        );
    }
    let status = world.status().await;
    let table = &world.app.table;
    assert_eq!(
        (
            status.count(SlotState::Live),
            status.holds.len(),
            status.surplus_count
        ),
        (4, 1, 1)
    );
    assert!(status.funds.is_some() && status.providers[0].proving.challenges > 0);
    assert!(
        table.surveyed_through().await.unwrap().0 > 0
            && !table.sets_with_deals().await.unwrap().is_empty()
    );
    assert_ne!(
        table.fleet_spending().await.unwrap().today(
            slotkeeper_domain::money::caps::Capped::Creations,
            world.app.now()
        ),
        0
    );
}
