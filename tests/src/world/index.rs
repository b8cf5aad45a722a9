//! Runs the indexer, and compares what it has stored with an index that is built from nothing.

use std::time::Duration;

use lambda_runtime::{Diagnostic, LambdaEvent};
use serde_json::{Value, json};
use slotkeeper_aws::table::Range;
use slotkeeper_domain::{index::Event, time};
use slotkeeper_indexer::{Indexed, PassOutcome};
use slotkeeper_reports::lists::Events;
use slotkeeper_runtime::App;

use super::{Invocation, World};

/// The indexer's `Timeout` in the template.
const INVOCATION: Duration = Duration::from_secs(60);

impl World {
    /// An invocation of the indexer, with the time that Lambda gives it.
    pub fn invoke_indexer(&self) -> Invocation {
        let entry = async |app: &App, mut event: LambdaEvent<Value>| {
            event.context.deadline = (app.now() + INVOCATION).as_millisecond().unsigned_abs();
            slotkeeper_indexer::handle(app, event).await
        };
        self.invoke(entry, json!({}))
    }

    /// Runs one scheduled pass, and lets the rest of its minute go by.
    pub async fn scheduled_pass(&self) -> Result<Indexed, Diagnostic> {
        let next_minute = self.app.now() + INVOCATION;
        let response = self.invoke_indexer().finish().await;
        let response = response.expect("the indexer lives");
        let rest = time::between(self.app.now(), next_minute);
        self.clock.advance(rest);
        Ok(serde_json::from_value(response?).expect("the answer has its type's shape"))
    }

    /// Runs one pass of the indexer, which must reach the head. More blocks may come while it waits
    /// for the node.
    pub async fn index(&self) -> Indexed {
        let head = self.sandbox.head();
        let indexed: Indexed = self.console(json!({"command": "index"})).await;
        assert!(
            indexed.outcome == PassOutcome::CaughtUp && indexed.indexer.block >= Some(head),
            "{indexed:?}"
        );
        indexed
    }

    /// Every event that `events` lists, oldest first.
    pub async fn events(&self) -> Vec<Event> {
        let mut all = Vec::new();
        let mut after = None;
        loop {
            let command = json!({"command": "events", "after": after});
            let Events { events, next, .. } = self.console(command).await;
            all.extend(events);
            after = next;
            if after.is_none() {
                all.sort_by_key(|event| (event.block, event.order));
                return all;
            }
        }
    }

    /// Runs a pass, and checks that the index then equals that of one pass on an empty table. The
    /// table is wiped for this, and afterwards holds only the new index.
    pub async fn assert_index_is_clean(&self) {
        self.index().await;
        let found = self.index_contents().await;
        self.wipe_table().await;
        self.index().await;
        let clean = self.index_contents().await;
        let lacking = |rows: &[Value], other: &[Value]| {
            json!(Vec::from_iter(rows.iter().filter(|it| !other.contains(it))))
        };
        assert!(
            found == clean,
            "stale: {:#}\nlost: {:#}",
            lacking(&found, &clean),
            lacking(&clean, &found)
        );
    }

    /// The stored rows, visible or not, and what they add up to. The position of the seal is left
    /// out, since it depends on how the passes fell.
    pub async fn index_contents(&self) -> Vec<Value> {
        let current = self.app.table.current_ledgers(Range::All).await;
        let (cursor, ledgers) = current.expect("the table answers");
        let proving = ledgers.proving(cursor.rules, cursor.next(), self.app.settings.network.epoch);
        let position = cursor.position(self.app.now());
        let totals = vec![
            json!(proving),
            json!(position.gaps),
            json!(position.undecodable),
        ];
        let mut rows = self.rows("events").await;
        rows.extend(self.rows("followed-sets").await);
        rows.sort_by_key(|row| row["sk"].to_string());
        [rows, totals].concat()
    }
}
