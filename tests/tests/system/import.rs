//! `deals import`, from the console's side. Reading the file is tested in the CLI.

use serde_json::{Value, json};
use slotkeeper_domain::{
    checks::{deal::DealStatus, import::Imported},
    ids::{DataSetId, ProviderId},
};
use slotkeeper_reports::lists::Deals;
use slotkeeper_tests::{Injection, Service, Setup, World};

/// A row of the first provider's set 1, with `changes`.
fn row(world: &World, changes: Value) -> Value {
    let mut row = json!({
        "network": "devnet",
        "walletAddress": world.sandbox.payer(),
        "spAddress": world.sandbox.provider(ProviderId(1)).address,
        "dataSetId": "1",
        "pieceId": "1",
        "status": "deal_created",
        "createdAt": "2026-11-03T09:15:02.114Z",
    });
    row.as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    row
}

fn event(rows: &[Value]) -> Value {
    json!({"command": "deals", "action": "import", "rows": rows})
}

/// How many rows were imported, merged and skipped.
async fn import(world: &World, rows: &[Value]) -> [usize; 3] {
    let Imported {
        imported,
        merged,
        skipped,
        ..
    } = world.console(event(rows)).await;
    [imported, merged, skipped]
}

async fn list(world: &World) -> Deals {
    world
        .console(json!({"command": "deals", "action": "list"}))
        .await
}

#[tokio::test]
async fn copies_merge_others_rows_are_skipped_and_a_second_import_writes_nothing() {
    let world = Setup::filled(1).start().await;
    let changes = [
        json!({}),
        json!({"createdAt": "2026-11-03T09:20:00Z"}),
        json!({"pieceId": "2"}),
        json!({"network": "mainnet"}),
        json!({"walletAddress": alloy::primitives::Address::repeat_byte(7)}),
    ];
    let rows = changes.map(|changes| row(&world, changes));
    assert_eq!(import(&world, &rows).await, [2, 1, 2]);
    assert!(
        world
            .take_calls()
            .iter()
            .all(|call| call.service == Service::Table),
        "it needs no network"
    );
    assert_eq!(import(&world, &rows).await, [0, 3, 2]);
    assert!(
        world
            .take_calls()
            .iter()
            .all(|call| call.operation == "BatchGetItem")
    );
    assert_eq!(list(&world).await.deals.len(), 2);
}

#[tokio::test]
async fn a_clean_up_and_the_furthest_status_stay_in_whichever_order_copies_come() {
    let world = Setup::filled(1).start().await;
    let cleaned = row(
        &world,
        json!({"status": "piece_added", "cleanedUp": true, "cleanedUpAt": "2026-12-01T00:00:00Z"}),
    );
    let mut results = Vec::new();
    for copies in [
        [cleaned.clone(), row(&world, json!({}))],
        [row(&world, json!({})), cleaned],
    ] {
        for batch in [1, 2] {
            world.wipe_table().await;
            for rows in copies.chunks(batch) {
                import(&world, rows).await;
            }
            results.push(list(&world).await.deals);
        }
    }
    assert!(matches!(
        &results[0][..],
        [deal] if deal.cleaned_up && deal.status == DealStatus::DealCreated
    ));
    assert!(
        results.iter().all(|deals| *deals == results[0]),
        "{results:#?}"
    );
}

#[tokio::test]
async fn deals_without_a_piece_are_told_apart_by_what_a_spreadsheet_keeps() {
    let world = Setup::filled(1).start().await;
    let failed = |name: Option<&str>, time| {
        let changes = json!({
            "dataSetId": null,
            "pieceId": null,
            "status": "failed",
            "fileName": name,
            "createdAt": time,
        });
        row(&world, changes)
    };
    let exact = "2026-11-03T09:15:42.114Z";
    let cut = "2026-11-03T09:15:00Z";
    let later = "2026-11-03T09:30:00Z";
    let rows = [
        failed(Some("a"), exact),
        failed(Some("b"), exact),
        failed(None, exact),
        failed(Some("a"), later),
    ];
    assert_eq!(import(&world, &rows).await, [4, 0, 0]);
    assert_eq!(import(&world, &[failed(Some("a"), cut)]).await, [0, 1, 0]);
}

#[tokio::test]
async fn a_row_that_another_writer_has_for_the_piece_is_left_as_it_is() {
    let world = Setup::filled(1).start().await;
    let own = world.plant_deals(DataSetId(1), 1).await;
    assert_eq!(
        import(&world, &[row(&world, json!({"status": "failed"}))]).await,
        [0, 1, 0]
    );
    assert_eq!(list(&world).await.deals, own);
}

#[tokio::test]
async fn a_bad_row_refuses_its_whole_batch() {
    let world = Setup::filled(1).start().await;
    for bad in [
        json!({"pieceCid": "=cmd()"}),
        json!({"cleaned_up": true}),
        json!({"dataSetId": "0"}),
    ] {
        let error = world
            .try_console(event(&[row(&world, json!({})), row(&world, bad)]))
            .await
            .unwrap_err();
        assert_eq!(error.error_type, "bad_request");
    }
    assert!(world.rows("").await.is_empty());
}

#[tokio::test]
async fn an_import_that_dies_is_finished_by_the_next() {
    let world = Setup::filled(1).start().await;
    let rows: Vec<_> = (1..=120)
        .map(|piece| row(&world, json!({"pieceId": piece.to_string()})))
        .collect();
    world.spoil("TransactWriteItems", Injection::Die);
    assert!(
        world
            .invoke(slotkeeper_console::handle, event(&rows))
            .finish()
            .await
            .is_none()
    );
    world.heal();
    let [imported, merged, _] = import(&world, &rows).await;
    assert!(imported > 0 && merged > 0);
    assert_eq!(world.marked(DataSetId(1)).await, (0, 120));
}

#[tokio::test]
async fn deals_of_a_set_that_ended_long_ago_are_cleaned_up_by_the_audit_and_stay_so() {
    let world = Setup {
        ended: 1,
        ..Setup::filled(1)
    }
    .start()
    .await;
    let rows = [row(&world, json!({}))];
    import(&world, &rows).await;
    world.operate(2).await;
    assert_eq!(world.marked(DataSetId(1)).await, (1, 1));
    import(&world, &rows).await;
    assert_eq!(world.marked(DataSetId(1)).await, (1, 1));
}
