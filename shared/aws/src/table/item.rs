//! Converting between rows and DynamoDB's items.
//!
//! A row's fields become attributes under their serde names, and a field that is `None` is left
//! out. The chain id and the payer are put in front of every partition and list name here, and
//! nowhere else.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue;
use serde::{Serialize, de::DeserializeOwned};
use slotkeeper_domain::failure::{Failure, Reason};

use super::{
    Table,
    row::{Key, ListPosition, Row, ordered_time, provider_list},
    schema,
};

/// A row as DynamoDB holds it.
pub type Item = HashMap<String, AttributeValue>;

impl Table {
    /// The name that a partition or list of this chain and payer is stored under.
    pub(crate) fn scoped(&self, name: &str) -> String {
        format!("{}#{:#x}#{name}", self.scope.chain_id, self.scope.payer)
    }

    /// The two attributes that hold `key`.
    pub(crate) fn key_item(&self, key: &Key) -> Item {
        let mut item = Item::new();
        insert_text(
            &mut item,
            schema::PARTITION_KEY,
            self.scoped(&key.partition),
        );
        insert_text(&mut item, schema::SORT_KEY, key.sort.clone());
        item
    }

    /// All of a row's attributes but its key.
    pub(super) fn attributes(&self, row: &impl Row) -> Item {
        let mut item: Item =
            serde_dynamo::to_item(row).expect("every row is a struct of serialisable fields");
        item.retain(|_, value| !value.is_null());

        if let Some(ListPosition { name, provider, at }) = row.list_position() {
            // The sort key makes the position unique, so a page can resume from it.
            let position = format!("{}#{}", ordered_time(at), row.key(self.scope).sort);
            insert_text(&mut item, schema::POSITION, position);
            insert_text(&mut item, schema::LIST, self.scoped(name));
            if let Some(provider) = provider {
                let list = self.scoped(&provider_list(name, provider));
                insert_text(&mut item, schema::PROVIDER_LIST, list);
            }
        }
        if let Some(expiry) = row.expires() {
            item.insert(schema::EXPIRY.to_owned(), value(expiry.as_second()));
        }
        item
    }
}

/// Gives `item` a string attribute.
pub fn insert_text(item: &mut Item, name: &str, text: String) {
    item.insert(name.to_owned(), AttributeValue::S(text));
}

/// A value for an expression.
pub fn value(value: impl Serialize) -> AttributeValue {
    serde_dynamo::to_attribute_value(value).expect("every value is serialisable")
}

/// Reads an item as a row. Attributes that the row has no field for are ignored.
pub fn decode<R: DeserializeOwned>(item: Item) -> Result<R, Failure> {
    serde_dynamo::from_item(item).map_err(|error| {
        let message = format!("a row is not a {}: {error}", std::any::type_name::<R>());
        Failure::new(Reason::Table, message)
    })
}
