//! The indexer's rows.
//!
//! Events lie in one partition in the order of their blocks, so a consistent read finds all that a rollback must
//! delete. Readers see only those below the cursor, and every write is conditional on the cursor's revision.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};
use slotkeeper_domain::{
    failure::Failure,
    ids::{DataSetId, Epoch},
    index::{Cursor, Event, FollowedSet, Ledger, Ledgers, Rewind},
    natural_key::Scope,
};

use crate::table::{
    Key, MAX_WRITES, Page, Range, Row, Select, Single, Table, Write, Written, ordered, schema,
};

const EVENTS: &str = "events";
const FOLLOWED: &str = "followed-sets";
const LEDGERS: &str = "ledgers";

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

/// An event with its places in the table's two indexes, where it is listed by set and by provider in block order.
#[derive(Serialize, Deserialize)]
struct Listed {
    #[serde(flatten)]
    event: Event,
    #[serde(flatten)]
    places: BTreeMap<String, String>,
}

fn place(event: &Event) -> String {
    format!("{}#{}", ordered(event.block.0), event.id)
}

fn followed_key(scope: Scope, set: DataSetId) -> Key {
    Key::new(FOLLOWED, FollowedSet::id(scope, set))
}

fn events_of(set: DataSetId) -> String {
    format!("{EVENTS}#{set}")
}

impl Single for Cursor {
    const NAME: &str = "cursor";
}

impl Row for Listed {
    fn key(&self, _: Scope) -> Key {
        Key::new(EVENTS, place(&self.event))
    }
}

impl Row for FollowedSet {
    fn key(&self, scope: Scope) -> Key {
        followed_key(scope, self.data_set_id)
    }
}

impl Row for Ledger {
    fn key(&self, _: Scope) -> Key {
        Key::new(LEDGERS, format_args!("{:#x}", self.sp_address))
    }
}

impl Table {
    /// The writes that store `events`, and the sets that they create. None has another's key.
    pub fn put_events(&self, events: &[Event]) -> Vec<Write> {
        let mut created = BTreeSet::new();
        let mut writes = Vec::new();
        for event in events {
            let set = event
                .created_set()
                .filter(|set| created.insert(set.data_set_id));
            writes.extend(set.map(|set| self.put(&set)));
            writes.push(self.put_event(event));
        }
        writes
    }

    /// The write that deletes `event`, and leaves its set followed.
    pub fn delete_event(&self, event: &Event) -> Write {
        Write::delete(Key::new(EVENTS, place(event)))
    }

    fn put_event(&self, event: &Event) -> Write {
        let list = |name: String| {
            self.key_item(&Key::new(name, ""))
                .get(schema::KEY[0])?
                .as_s()
                .ok()
                .cloned()
        };
        let places = [
            (schema::POSITION, Some(place(event))),
            (
                schema::BY_TIME[1],
                event.data_set_id.and_then(|set| list(events_of(set))),
            ),
            (
                schema::BY_PROVIDER[1],
                event
                    .sp_address
                    .and_then(|it| list(format!("{EVENTS}#{it:#x}"))),
            ),
        ];
        let places = places
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?)))
            .collect();
        self.put(&Listed {
            event: event.clone(),
            places,
        })
    }

    /// The writes that undo every event that `rewind` deletes.
    pub async fn writes_to_rewind(&self, rewind: Rewind) -> Result<Vec<Write>, Failure> {
        let stale = Select::partition(EVENTS).within(Range::After(ordered(rewind.delete_from().0)));
        let stale: Vec<Event> = self.rows(stale).await?;
        // A set goes before its event, which is what a retry finds it by.
        let sets: BTreeSet<_> = stale
            .iter()
            .filter_map(Event::created_set)
            .map(|set| set.data_set_id)
            .collect();
        let sets = sets
            .into_iter()
            .map(|set| Write::delete(followed_key(self.scope, set)));
        Ok(sets
            .chain(stale.iter().map(|event| self.delete_event(event)))
            .collect())
    }

    /// Makes `writes` and moves `cursor` to `next`, unless another pass has written since `cursor` was read.
    ///
    /// What one transaction cannot hold goes ahead, with the cursor unmoved and marked as unfinished. So the rows
    /// appear all at once, and those of a pass that dies are found and deleted. The last 99 writes move with it.
    pub async fn move_cursor(
        &self,
        cursor: &mut Cursor,
        writes: &[Write],
        next: Cursor,
    ) -> Result<Written, Failure> {
        let mut chunks = writes.rchunks(MAX_WRITES - 1);
        let last = (chunks.next().unwrap_or_default(), next);
        let unmoved = cursor.with_unfinished(true);
        for (writes, mut state) in chunks
            .rev()
            .map(|chunk| (chunk, unmoved.clone()))
            .chain([last])
        {
            state.revision = cursor.revision + 1;
            let fence = match cursor.revision {
                0 => self.put(&state).when_absent(),
                read => self
                    .put(&state)
                    .when("revision = :read")
                    .with(":read", read),
            };
            match self.transact(&[writes, &[fence]].concat()).await? {
                Written::All => *cursor = state,
                refused => return Ok(refused),
            }
        }
        Ok(Written::All)
    }

    /// Those of `sets` that are the payer's.
    pub async fn followed_sets(
        &self,
        sets: &[DataSetId],
    ) -> Result<BTreeMap<DataSetId, FollowedSet>, Failure> {
        let mut followed = BTreeMap::new();
        for sets in sets.chunks(MAX_WRITES) {
            let keys: Vec<_> = sets
                .iter()
                .map(|&set| followed_key(self.scope, set))
                .collect();
            let mut fetched = self.fetch(&keys).await?;
            for key in &keys {
                followed.extend(
                    fetched
                        .take::<FollowedSet>(key)?
                        .map(|set| (set.data_set_id, set)),
                );
            }
        }
        Ok(followed)
    }

    /// The ledgers of the providers whose addresses are in `range`.
    pub async fn ledgers(&self, range: Range) -> Result<Vec<Ledger>, Failure> {
        self.rows(Select::partition(LEDGERS).within(range)).await
    }

    /// The events from the seal to just below `before`, in order.
    pub async fn unsealed_events(
        &self,
        cursor: &Cursor,
        before: Epoch,
    ) -> Result<Vec<Event>, Failure> {
        if before <= cursor.sealed_before {
            return Ok(Vec::new());
        }
        self.events_within(cursor.sealed_before, before.minus(1))
            .await
    }

    /// The events from one block to another, both included, in order.
    pub async fn events_within(&self, from: Epoch, to: Epoch) -> Result<Vec<Event>, Failure> {
        let blocks = Range::Between(ordered(from.0), ordered(to.0 + 1));
        let mut events: Vec<Event> = self.rows(Select::partition(EVENTS).within(blocks)).await?;
        events.sort_by_key(|event| (event.block, event.order));
        Ok(events)
    }

    /// The cursor, and the ledgers in `range` brought up to it. This reads no event of a sealed block.
    pub async fn current_ledgers(&self, range: Range) -> Result<(Cursor, Ledgers), Failure> {
        self.read_index(|cursor| {
            let range = range.clone();
            async move {
                let (stored, events) = tokio::try_join!(
                    self.ledgers(range),
                    self.unsealed_events(&cursor, cursor.next())
                )?;
                Ok(Ledgers::new(&stored, &events))
            }
        })
        .await
    }

    /// The cursor, and a page of the events below it, newest block first. A set's or provider's list lags a moment.
    pub async fn events(
        &self,
        of: EventsOf,
        limit: usize,
        after: Option<String>,
    ) -> Result<(Cursor, Page<Event>), Failure> {
        let select = match of {
            EventsOf::All => Select::partition(EVENTS),
            EventsOf::Provider(provider) => Select::list(EVENTS, Some(provider)),
            EventsOf::Set(set) => Select::list(&events_of(set), None),
        };
        let page = |cursor: Cursor| {
            let visible = ordered(cursor.next().0);
            let bound = after
                .clone()
                .filter(|after| !after.is_empty() && *after < visible)
                .unwrap_or(visible);
            self.page::<Event>(
                select
                    .clone()
                    .backwards()
                    .within(Range::Before(bound))
                    .limit(limit),
            )
        };
        let (cursor, mut page) = self.read_index(page).await?;
        page.rows
            .sort_by_key(|event| std::cmp::Reverse((event.block, event.order)));
        Ok((cursor, page))
    }

    /// Runs `read` again if a rollback began under it, since it may have seen a part of a block.
    async fn read_index<T, F>(&self, read: impl Fn(Cursor) -> F) -> Result<(Cursor, T), Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        self.despite_contention(|| async {
            let cursor = self.single::<Cursor>().await?.unwrap_or_default();
            let found = read(cursor.clone()).await?;
            let undisturbed =
                self.single::<Cursor>().await?.unwrap_or_default().rewinds == cursor.rewinds;
            Ok(undisturbed.then_some((cursor, found)))
        })
        .await
    }
}
