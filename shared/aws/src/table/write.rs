//! Writing rows.
//!
//! Every write is a transaction, even a single one. The SDK gives each a token, so when it retries after a lost
//! answer, a conditional write does not fail against its own first attempt.

use std::collections::HashMap;

use aws_sdk_dynamodb::{
    operation::transact_write_items::TransactWriteItemsError,
    types::{AttributeValue, ConditionCheck, Delete, Put, TransactWriteItem, Update},
};
use serde::{Deserialize, Serialize};
use slotkeeper_domain::failure::Failure;
use uuid::Uuid;

use super::{Item, Key, Row, Single, Table, value};
use crate::table_failure;

/// The most writes that one transaction holds. No two may be to the same row.
pub const MAX_WRITES: usize = 100;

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
    Nothing,
}

/// What came of a transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Written {
    /// Every write was made.
    All,
    /// None was, because the conditions of the writes at these positions did not hold.
    Refused(Vec<usize>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Versioned<R> {
    row_version: Option<Uuid>,
    #[serde(flatten)]
    row: R,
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

    /// Removes the row at `key`, if there is one.
    pub fn delete(key: Key) -> Self {
        Self::new(key, Change::Delete)
    }

    /// Applies an update expression to the row at `key`.
    pub fn update(key: Key, expression: &str) -> Self {
        Self::new(key, Change::Update(expression.to_owned()))
    }

    /// Changes nothing, so that the transaction depends on a [condition](Self::when) on the row at `key`.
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
        Write::new(row.key(self.scope), Change::Put(self.attributes(row)))
    }

    /// A write that stores the fields that `row` has and leaves the others. Those in `keep` are not overwritten.
    pub fn merge(&self, row: &impl Row, keep: &[&str]) -> Write {
        let mut write = Write::check(row.key(self.scope));
        let mut assignments = Vec::new();
        for (index, (name, value)) in self.attributes(row).into_iter().enumerate() {
            assignments.push(match keep.contains(&name.as_str()) {
                true => format!("#f{index} = if_not_exists(#f{index}, :f{index})"),
                false => format!("#f{index} = :f{index}"),
            });
            write.names.insert(format!("#f{index}"), name);
            write.values.insert(format!(":f{index}"), value);
        }
        Write {
            change: Change::Update(format!("SET {}", assignments.join(", "))),
            ..write
        }
    }

    /// Makes up to [`MAX_WRITES`] writes, all or none.
    pub async fn transact(&self, writes: &[Write]) -> Result<Written, Failure> {
        self.despite_contention(|| async {
            let items = writes
                .iter()
                .map(|write| self.transact_item(write.clone()))
                .collect();
            let Err(error) = self
                .client
                .transact_write_items()
                .set_transact_items(Some(items))
                .send()
                .await
            else {
                return Ok(Some(Written::All));
            };
            let reasons = match error.as_service_error() {
                Some(TransactWriteItemsError::TransactionCanceledException(it)) => {
                    it.cancellation_reasons()
                }
                _ => &[],
            };
            let having = |codes: &[&str]| -> Vec<usize> {
                (0..reasons.len())
                    .filter(|&at| reasons[at].code().is_some_and(|code| codes.contains(&code)))
                    .collect()
            };
            let refused = having(&["ConditionalCheckFailed"]);
            let contended = having(&[
                "TransactionConflict",
                "ThrottlingError",
                "ProvisionedThroughputExceeded",
            ]);
            match (refused.is_empty(), contended.is_empty()) {
                (false, _) => Ok(Some(Written::Refused(refused))),
                (true, false) => Ok(None),
                (true, true) => Err(table_failure("write to the table", error)),
            }
        })
        .await
    }

    /// Makes any number of writes, in order, and leaves out each whose condition does not hold.
    pub async fn write_each(&self, writes: Vec<Write>) -> Result<(), Failure> {
        for chunk in writes.chunks(MAX_WRITES) {
            let mut chunk = chunk.to_vec();
            while !chunk.is_empty()
                && let Written::Refused(refused) = self.transact(&chunk).await?
            {
                refused
                    .into_iter()
                    .rev()
                    .for_each(|position| drop(chunk.remove(position)));
            }
        }
        Ok(())
    }

    /// Changes the one row of its kind, and returns it. `change` runs again whenever another writer came first.
    pub async fn modify<R>(
        &self,
        change: impl Fn(&mut R) -> Result<(), Failure>,
    ) -> Result<R, Failure>
    where
        R: Single + Default + Clone + PartialEq,
    {
        self.despite_contention(|| async {
            let stored = self.get::<Versioned<R>>(&R::place()).await?;
            let (version, before) = stored.map_or((None, R::default()), |stored| {
                (stored.row_version, stored.row)
            });
            let mut row = before.clone();
            change(&mut row)?;
            if row == before {
                return Ok(Some(row));
            }
            let mut item = self.attributes(&row);
            item.insert(
                "rowVersion".to_owned(),
                AttributeValue::S(Uuid::new_v4().to_string()),
            );
            let write = Write::new(R::place(), Change::Put(item));
            let write = match version {
                Some(version) => write
                    .when("rowVersion = :version")
                    .with(":version", version),
                None => write.when("attribute_not_exists(rowVersion)"),
            };
            Ok((self.transact(&[write]).await? == Written::All).then_some(row))
        })
        .await
    }

    fn transact_item(
        &self,
        Write {
            key,
            change,
            condition,
            names,
            values,
        }: Write,
    ) -> TransactWriteItem {
        // The four builders have the same setters and no trait in common. DynamoDB refuses an empty map.
        macro_rules! complete {
            ($builder:expr) => {
                $builder
                    .table_name(&self.name)
                    .set_condition_expression(condition.map(str::to_owned))
                    .set_expression_attribute_names(Some(names).filter(|names| !names.is_empty()))
                    .set_expression_attribute_values(
                        Some(values).filter(|values| !values.is_empty()),
                    )
                    .build()
                    .expect("a write has its table and key, and a check has its condition")
            };
        }
        let (key, item) = (self.key_item(&key), TransactWriteItem::builder());
        match change {
            Change::Put(row) => item.put(complete!(
                Put::builder().set_item(Some(row.into_iter().chain(key).collect()))
            )),
            Change::Update(it) => item.update(complete!(
                Update::builder().set_key(Some(key)).update_expression(it)
            )),
            Change::Delete => item.delete(complete!(Delete::builder().set_key(Some(key)))),
            Change::Nothing => {
                item.condition_check(complete!(ConditionCheck::builder().set_key(Some(key))))
            }
        }
        .build()
    }
}
