//! Reads the table, the chain and the logs for a test's assertions, and changes the table directly.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue;
use serde_json::{Value, json};
use slotkeeper_domain::{
    checks::deal::{Deal, DealStatus},
    ids::{DataSetId, DealId, PieceId, ProviderId},
    runs::record::RunRecord,
    slots::record::SlotState,
};
use slotkeeper_reports::{
    lists::History,
    status::{SlotStatus, Status},
};
use slotkeeper_sandbox::DataSetInfo;

use super::World;
use crate::logs;

impl World {
    /// The answer to `status`.
    pub async fn status(&self) -> Status {
        self.console(json!({"command": "status"})).await
    }

    /// One provider's slots in `status`.
    pub async fn slots(&self, provider: u64) -> Vec<SlotStatus> {
        let mut providers = self.status().await.providers.into_iter();
        let listed = providers.find(|it| it.id == ProviderId(provider));
        listed.expect("status lists the provider").slots
    }

    /// The states of one provider's slots in `status`.
    pub async fn states(&self, provider: u64) -> Vec<SlotState> {
        let slots = self.slots(provider).await;
        slots.iter().map(|slot| slot.state).collect()
    }

    /// The latest thousand runs, oldest first.
    pub async fn history(&self) -> Vec<RunRecord> {
        let command = json!({"command": "history", "limit": 1000});
        let History { runs, .. } = self.console(command).await;
        runs.into_iter().rev().collect()
    }

    /// Every set on chain that was ever made for a slot, oldest first.
    pub fn sets_in(&self, provider: u64, slot: u32) -> Vec<DataSetInfo> {
        let wanted: HashMap<_, _> = self.sandbox.slot_metadata(slot).into_iter().collect();
        let fits =
            |set: &DataSetInfo| set.metadata.iter().cloned().collect::<HashMap<_, _>>() == wanted;
        self.sandbox
            .data_sets()
            .into_iter()
            .filter(|set| set.provider == ProviderId(provider) && fits(set))
            .collect()
    }

    /// The one unended set on chain in a slot.
    pub fn set_in(&self, provider: u64, slot: u32) -> DataSetId {
        let mut open = self.sets_in(provider, slot);
        open.retain(DataSetInfo::is_open);
        assert_eq!(
            open.len(),
            1,
            "provider {provider} has these sets in slot {slot}: {open:#?}"
        );
        open[0].id
    }

    /// Stores Deal rows for `count` pieces of a set, as an import would.
    pub async fn plant_deals(&self, set: DataSetId, count: u64) -> Vec<Deal> {
        let provider = self.sandbox.data_set(set).expect("the set exists").provider;
        let scope = self.app.settings.scope();
        let deal = |piece| Deal {
            id: DealId(scope.key("planted").part(set).part(piece).uuid()),
            sp_address: self.sandbox.provider(provider).address,
            data_set_id: Some(set),
            piece_id: Some(PieceId(piece)),
            status: DealStatus::DealCreated,
            created_at: self.app.now(),
            ..Deal::default()
        };
        let deals: Vec<_> = (1..=count).map(deal).collect();
        self.app
            .table
            .save_deals(&deals)
            .await
            .expect("the table takes the deals");
        deals
    }

    /// How many of a set's stored Deal rows are themselves marked, and how many there are.
    pub async fn marked(&self, set: DataSetId) -> (usize, usize) {
        let rows = self.rows(&format!("deals#{set}")).await;
        let marked = rows.iter().filter(|row| row["cleanedUp"] == true);
        (marked.count(), rows.len())
    }

    /// The stored rows of a partition, such as `schedules`, or with `""` all of them. These reads
    /// are neither recorded as calls nor subject to injections.
    pub async fn rows(&self, partition: &str) -> Vec<Value> {
        let items = self.items().await.into_iter();
        let rows = items.map(|item| serde_dynamo::from_item(item).expect("an item is JSON"));
        let is_in = |row: &Value| {
            row["pk"].as_str().and_then(|key| key.splitn(3, '#').nth(2)) == Some(partition)
        };
        rows.filter(|row| partition.is_empty() || is_in(row))
            .collect()
    }

    /// Deletes every row.
    pub async fn wipe_table(&self) {
        self.wipes.set(self.wipes.get() + 1);
        // With its record gone, a late copy of a message is a new run.
        self.signed_by_run.take();
        let (client, table) = self.emulators.dynamodb();
        for mut item in self.items().await {
            item.retain(|name, _| name == "pk" || name == "sk");
            client
                .delete_item()
                .table_name(table)
                .set_key(Some(item))
                .send()
                .await
                .expect("the table answers");
        }
    }

    /// All that the functions have written: logs and metrics, one JSON object to a line.
    pub fn output(&self) -> String {
        logs::text()
    }

    /// The lines of output that have `field`, such as `event` or a metric's name.
    pub fn lines_with(&self, field: &str) -> Vec<Value> {
        let output = self.output();
        let lines = output
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).expect("every line is JSON"));
        lines.filter(|line| line.get(field).is_some()).collect()
    }

    /// How often an event has been logged.
    pub fn logged(&self, event: &str) -> usize {
        self.lines_with("event")
            .iter()
            .filter(|line| line["event"] == event)
            .count()
    }

    /// A gauge as the scheduler emits it at its next upkeep.
    pub async fn gauge(&self, name: &str) -> Option<f64> {
        self.clock.advance(slotkeeper_domain::time::MINUTE * 15);
        self.tick()
            .await
            .expect("the scheduler lives")
            .expect("the tick succeeds");
        self.lines_with("slots_overdue").last()?[name].as_f64()
    }

    async fn items(&self) -> Vec<HashMap<String, AttributeValue>> {
        let (client, table) = self.emulators.dynamodb();
        let items = client
            .scan()
            .table_name(table)
            .into_paginator()
            .items()
            .send();
        items.try_collect().await.expect("the table answers")
    }
}
