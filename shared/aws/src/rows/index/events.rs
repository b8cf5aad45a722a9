//! The contracts' events for the payer's data sets.
//!
//! They lie in one partition in the order of their blocks, so a consistent read finds all that a
//! rollback must delete. Each is also listed under its set and under its provider.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};
use slotkeeper_domain::{
    failure::Failure,
    ids::{DataSetId, Epoch},
    index::{Cursor, Event, Rewind},
    natural_key::Scope,
};

use super::followed_sets::followed_set_key;
use crate::table::{Key, Page, Range, Row, Select, Table, Write, ordered, provider_list, schema};

const EVENTS: &str = "events";

/// Which events to list.
#[derive(Clone, Copy, Debug)]
pub enum EventsOf {
    /// All of the payer's.
    All,
    /// Those at one provider.
    Provider(Address),
    /// Those of one set.
    Set(DataSetId),
}

/// An event as it is stored. Its lists are ordered by block and not by time, so it sets their
/// attributes itself.
#[derive(Serialize, Deserialize)]
struct EventRow {
    #[serde(flatten)]
    event: Event,
    #[serde(flatten)]
    list_attributes: BTreeMap<String, String>,
}

/// The event's sort key, and its position in both lists.
fn position(event: &Event) -> String {
    format!("{}#{}", ordered(event.block.0), event.id)
}

fn event_key(event: &Event) -> Key {
    Key::new(EVENTS, position(event))
}

fn set_list(set: DataSetId) -> String {
    format!("{EVENTS}#{set}")
}

impl Row for EventRow {
    fn key(&self, _: Scope) -> Key {
        event_key(&self.event)
    }
}

impl Table {
    /// The writes that store `events`, and follow the sets that they create. None has another's
    /// key.
    pub fn put_events(&self, events: &[Event]) -> Vec<Write> {
        let mut created = BTreeSet::new();
        let mut writes = Vec::new();
        for event in events {
            if let Some(set) = event.created_set()
                && created.insert(set.data_set_id)
            {
                writes.push(self.put(&set));
            }
            writes.push(self.put_event(event));
        }
        writes
    }

    fn put_event(&self, event: &Event) -> Write {
        let mut list_attributes = BTreeMap::new();
        list_attributes.insert(schema::POSITION.to_owned(), position(event));
        if let Some(set) = event.data_set_id {
            let list = self.scoped(&set_list(set));
            list_attributes.insert(schema::LIST.to_owned(), list);
        }
        if let Some(provider) = event.sp_address {
            let list = self.scoped(&provider_list(EVENTS, provider));
            list_attributes.insert(schema::PROVIDER_LIST.to_owned(), list);
        }
        self.put(&EventRow {
            event: event.clone(),
            list_attributes,
        })
    }

    /// The write that deletes `event`, and leaves its set followed.
    pub fn delete_event(&self, event: &Event) -> Write {
        Write::delete(event_key(event))
    }

    /// The writes that delete every event that `rewind` takes back, and the sets that those
    /// created.
    pub async fn writes_to_rewind(&self, rewind: Rewind) -> Result<Vec<Write>, Failure> {
        let blocks = Range::After(ordered(rewind.delete_from().0));
        let events: Vec<Event> = self.rows(Select::partition(EVENTS).within(blocks)).await?;
        let created = events.iter().filter_map(Event::created_set);
        let created: BTreeSet<_> = created.map(|set| set.data_set_id).collect();

        // A set goes before its event, which is what a retry finds it by.
        let mut writes = Vec::new();
        for set in created {
            writes.push(Write::delete(followed_set_key(self.scope, set)));
        }
        for event in &events {
            writes.push(self.delete_event(event));
        }
        Ok(writes)
    }

    /// The events below the block `before` that the ledgers do not yet include, in order.
    pub async fn unsealed_events(
        &self,
        cursor: &Cursor,
        before: Epoch,
    ) -> Result<Vec<Event>, Failure> {
        if before <= cursor.sealed_before {
            return Ok(Vec::new());
        }
        let last = before.minus(1);
        self.events_within(cursor.sealed_before, last).await
    }

    /// The events from one block to another, both included, in order.
    pub async fn events_within(&self, from: Epoch, to: Epoch) -> Result<Vec<Event>, Failure> {
        let blocks = Range::Between(ordered(from.0), ordered(to.0 + 1));
        let mut events: Vec<Event> = self.rows(Select::partition(EVENTS).within(blocks)).await?;
        events.sort_by_key(|event| (event.block, event.order));
        Ok(events)
    }

    /// The cursor, and a page of the events below it, newest block first. A set's or provider's
    /// list lags a moment.
    pub async fn events(
        &self,
        of: EventsOf,
        limit: usize,
        after: Option<String>,
    ) -> Result<(Cursor, Page<Event>), Failure> {
        let select = match of {
            EventsOf::All => Select::partition(EVENTS),
            EventsOf::Provider(provider) => Select::list(EVENTS, Some(provider)),
            EventsOf::Set(set) => Select::list(&set_list(set), None),
        };
        let select = select.backwards().limit(limit);
        let read = |cursor: Cursor| {
            let range = visible_range(&cursor, after.as_deref());
            self.page::<Event>(select.clone().within(range))
        };
        let (cursor, mut page) = self.read_below_cursor(read).await?;
        page.rows
            .sort_by_key(|event| Reverse((event.block, event.order)));
        Ok((cursor, page))
    }
}

/// The positions below the cursor, and below the end of the previous page if there was one.
fn visible_range(cursor: &Cursor, after: Option<&str>) -> Range {
    let hidden_from = ordered(cursor.next().0);
    match after {
        Some(after) if !after.is_empty() && after < hidden_from.as_str() => {
            Range::Before(after.to_owned())
        }
        _ => Range::Before(hidden_from),
    }
}
