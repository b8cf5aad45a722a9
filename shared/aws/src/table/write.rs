//! Describing a change to one row, and the condition that it depends on.
//!
//! A [`Write`] is only a value. Callers collect those that must happen together, and hand them to
//! [`Table::transact`].

use std::collections::HashMap;

use aws_sdk_dynamodb::types::{ConditionCheck, Delete, Put, TransactWriteItem, Update};
use serde::Serialize;

use super::{
    Table,
    item::{Item, value},
    row::{Key, Row},
};

/// One change to one row, and the condition on it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Write {
    key: Key,
    change: Change,
    condition: Option<&'static str>,
    names: HashMap<String, String>,
    values: Item,
}

#[derive(Clone, Debug)]
enum Change {
    Put(Item),
    Update(String),
    Delete,
    /// Only the condition counts.
    Nothing,
}

impl Write {
    fn new(key: Key, change: Change) -> Self {
        Self {
            key,
            change,
            condition: None,
            names: HashMap::new(),
            values: Item::new(),
        }
    }

    /// Stores `attributes` in place of any row at `key`.
    pub(super) fn put(key: Key, attributes: Item) -> Self {
        Self::new(key, Change::Put(attributes))
    }

    /// Removes the row at `key`, if there is one.
    pub fn delete(key: Key) -> Self {
        Self::new(key, Change::Delete)
    }

    /// Applies an update expression to the row at `key`.
    pub fn update(key: Key, expression: &str) -> Self {
        Self::new(key, Change::Update(expression.to_owned()))
    }

    /// Changes nothing, so that the transaction depends on a [condition](Self::when) on the row at
    /// `key`.
    pub fn check(key: Key) -> Self {
        Self::new(key, Change::Nothing)
    }

    /// Makes the write depend on a condition expression.
    pub fn when(self, condition: &'static str) -> Self {
        Self {
            condition: Some(condition),
            ..self
        }
    }

    /// Makes the write depend on there being no such row.
    pub fn when_absent(self) -> Self {
        self.when("attribute_not_exists(pk)")
    }

    /// Gives a value to a placeholder of the expressions.
    pub fn with(mut self, placeholder: &str, it: impl Serialize) -> Self {
        self.values.insert(placeholder.to_owned(), value(it));
        self
    }
}

impl Table {
    /// A write that stores `row` in place of any with its key.
    pub fn put(&self, row: &impl Row) -> Write {
        Write::put(row.key(self.scope), self.attributes(row))
    }

    /// A write that stores the fields that `row` has and leaves the others. Those in `keep` are not
    /// overwritten.
    pub fn merge(&self, row: &impl Row, keep: &[&str]) -> Write {
        let mut write = Write::check(row.key(self.scope));
        let mut assignments = Vec::new();
        for (index, (name, value)) in self.attributes(row).into_iter().enumerate() {
            if keep.contains(&name.as_str()) {
                assignments.push(format!("#f{index} = if_not_exists(#f{index}, :f{index})"));
            } else {
                assignments.push(format!("#f{index} = :f{index}"));
            }
            write.names.insert(format!("#f{index}"), name);
            write.values.insert(format!(":f{index}"), value);
        }
        write.change = Change::Update(format!("SET {}", assignments.join(", ")));
        write
    }

    /// `write` as a part of a request.
    pub(super) fn transact_item(&self, write: Write) -> TransactWriteItem {
        let key = self.key_item(&write.key);
        let condition = write.condition.map(str::to_owned);
        let names = unless_empty(write.names);
        let values = unless_empty(write.values);

        // The four builders have the same setters and no trait in common.
        macro_rules! finish {
            ($builder:expr) => {
                $builder
                    .table_name(&self.name)
                    .set_condition_expression(condition)
                    .set_expression_attribute_names(names)
                    .set_expression_attribute_values(values)
                    .build()
                    .expect("a write has its table and key, and a check has its condition")
            };
        }
        let item = TransactWriteItem::builder();
        let item = match write.change {
            Change::Put(mut attributes) => {
                attributes.extend(key);
                let put = Put::builder().set_item(Some(attributes));
                item.put(finish!(put))
            }
            Change::Update(expression) => {
                let update = Update::builder().set_key(Some(key));
                item.update(finish!(update.update_expression(expression)))
            }
            Change::Delete => {
                let delete = Delete::builder().set_key(Some(key));
                item.delete(finish!(delete))
            }
            Change::Nothing => {
                let check = ConditionCheck::builder().set_key(Some(key));
                item.condition_check(finish!(check))
            }
        };
        item.build()
    }
}

/// DynamoDB refuses an empty map of placeholders.
fn unless_empty<V>(placeholders: HashMap<String, V>) -> Option<HashMap<String, V>> {
    if placeholders.is_empty() {
        None
    } else {
        Some(placeholders)
    }
}
