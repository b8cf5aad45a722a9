//! What a type must say to be stored: its key, the lists that it appears in, and when it expires.
//!
//! A key follows from what the row is about and never from a counter or a random number, so a write
//! that is repeated leaves one row.

use alloy_primitives::Address;
use serde::{Serialize, de::DeserializeOwned};
use slotkeeper_domain::{natural_key::Scope, time::Timestamp};

/// Where a row is, within the part of the table that belongs to one chain and payer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub(super) partition: String,
    pub(super) sort: String,
}

/// A row's place in the lists that are ordered by time.
pub struct ListPosition {
    /// The name that [`Select::list`](super::Select::list) reads it by.
    pub name: &'static str,
    /// The provider whose own list it is in too.
    pub provider: Option<Address>,
    /// The time that the list is ordered by.
    pub at: Timestamp,
}

/// Something that is stored as one item, with its fields as attributes.
pub trait Row: Serialize + DeserializeOwned {
    /// Where it is. This follows from its natural key, so writing it twice leaves one row.
    fn key(&self, scope: Scope) -> Key;

    /// Where it is listed, if anywhere. The lists lag the table, so nothing that spends may rely on
    /// them.
    fn list_position(&self) -> Option<ListPosition> {
        None
    }

    /// When DynamoDB may delete it.
    fn expires(&self) -> Option<Timestamp> {
        None
    }
}

/// A row of which a stack has just one, such as the indexer's cursor.
pub trait Single: Serialize + DeserializeOwned {
    /// Its sort key.
    const NAME: &str;

    /// Its key. All such rows share one partition.
    fn single_key() -> Key {
        Key::new("stack", Self::NAME)
    }
}

impl<R: Single> Row for R {
    fn key(&self, _: Scope) -> Key {
        R::single_key()
    }
}

impl Key {
    /// The row at `sort` within `partition`.
    pub fn new(partition: impl ToString, sort: impl ToString) -> Self {
        Self {
            partition: partition.to_string(),
            sort: sort.to_string(),
        }
    }
}

/// A number as text that sorts as the number does.
pub fn ordered(number: u64) -> String {
    format!("{number:020}")
}

/// A time as text that sorts as the time does.
pub(crate) fn ordered_time(time: Timestamp) -> String {
    format!("{time:.3}")
}

/// The name of one provider's part of the list `name`.
pub(crate) fn provider_list(name: &str, provider: Address) -> String {
    format!("{name}#{provider:#x}")
}
