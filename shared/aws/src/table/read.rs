//! Reading rows. Reads by key are strongly consistent, and every read follows DynamoDB's pages to their end.

use alloy_primitives::Address;
use aws_sdk_dynamodb::types::{AttributeValue, KeysAndAttributes};
use serde::de::DeserializeOwned;
use slotkeeper_domain::failure::Failure;

use super::{Item, Key, Single, Table, decode, schema};
use crate::table_failure;

/// Which rows to read, in the order of their sort key or list position.
#[derive(Clone, Debug)]
#[must_use]
pub struct Select {
    index: Option<[&'static str; 2]>,
    partition: String,
    range: Range,
    backwards: bool,
    limit: Option<usize>,
}

/// A stretch of sort keys or list positions.
#[derive(Clone, Debug)]
pub enum Range {
    /// All of them.
    All,
    /// Those that start with this.
    Prefix(String),
    /// Those above this.
    After(String),
    /// Those below this.
    Before(String),
    /// Those from the one to the other, both included.
    Between(String, String),
}

/// Some rows, and where more may follow.
#[derive(Debug)]
pub struct Page<R> {
    /// The rows.
    pub rows: Vec<R>,
    /// What to [resume](Select::resume) from, if the page is full.
    pub next: Option<String>,
}

/// The rows that one request has fetched.
pub struct Fetched<'a> {
    table: &'a Table,
    items: Vec<Item>,
}

impl Select {
    /// The rows of one partition.
    pub fn partition(partition: impl ToString) -> Self {
        Self {
            index: None,
            partition: partition.to_string(),
            range: Range::All,
            backwards: false,
            limit: None,
        }
    }

    /// The rows of one list, or one provider's part of it, oldest first.
    pub fn list(name: &str, provider: Option<Address>) -> Self {
        match provider {
            Some(it) => Self {
                index: Some(schema::BY_PROVIDER),
                ..Self::partition(format!("{name}#{it:#x}"))
            },
            None => Self {
                index: Some(schema::BY_TIME),
                ..Self::partition(name)
            },
        }
    }

    /// Only those within `range`.
    pub fn within(self, range: Range) -> Self {
        Self { range, ..self }
    }

    /// Highest or newest first.
    pub fn backwards(self) -> Self {
        Self {
            backwards: true,
            ..self
        }
    }

    /// At most `limit` of them.
    pub fn limit(self, limit: usize) -> Self {
        Self {
            limit: Some(limit),
            ..self
        }
    }

    /// Only those that follow an earlier page.
    pub fn resume(self, next: Option<String>) -> Self {
        match next.filter(|position| !position.is_empty()) {
            Some(position) if self.backwards => self.within(Range::Before(position)),
            Some(position) => self.within(Range::After(position)),
            None => self,
        }
    }
}

impl Table {
    /// The row at `key`.
    pub async fn get<R: DeserializeOwned>(&self, key: &Key) -> Result<Option<R>, Failure> {
        let request = self
            .client
            .get_item()
            .table_name(&self.name)
            .set_key(Some(self.key_item(key)));
        let output = request
            .consistent_read(true)
            .send()
            .await
            .map_err(|it| table_failure("read the table", it))?;
        output.item.map(decode).transpose()
    }

    /// The one row of its kind.
    pub async fn single<R: Single>(&self) -> Result<Option<R>, Failure> {
        self.get(&R::place()).await
    }

    /// The rows at up to 100 different keys, in one request.
    pub async fn fetch(&self, keys: &[Key]) -> Result<Fetched<'_>, Failure> {
        let keys = KeysAndAttributes::builder()
            .set_keys(Some(keys.iter().map(|key| self.key_item(key)).collect()));
        let keys = keys
            .consistent_read(true)
            .build()
            .expect("the keys are set");
        let whole_batch = || async {
            let request = self
                .client
                .batch_get_item()
                .request_items(&self.name, keys.clone());
            let output = request
                .send()
                .await
                .map_err(|error| table_failure("read the table", error))?;
            // A key that was throttled comes back as unprocessed, and must not pass for an absent row.
            let whole = output
                .unprocessed_keys
                .iter()
                .flatten()
                .all(|(_, left)| left.keys.is_empty());
            Ok(whole.then(|| {
                output
                    .responses
                    .into_iter()
                    .flatten()
                    .flat_map(|(_, items)| items)
                    .collect()
            }))
        };
        Ok(Fetched {
            table: self,
            items: self.despite_contention(whole_batch).await?,
        })
    }

    /// The selected rows.
    pub async fn rows<R: DeserializeOwned>(&self, select: Select) -> Result<Vec<R>, Failure> {
        Ok(self.page(select).await?.rows)
    }

    /// The selected rows, and where to resume if they fill the limit.
    pub async fn page<R: DeserializeOwned>(&self, select: Select) -> Result<Page<R>, Failure> {
        let [partition, sort] = select
            .index
            .map_or(schema::KEY, |[_, partition]| [partition, schema::POSITION]);
        let (bounds, condition) = match select.range {
            Range::All => (vec![], String::new()),
            Range::Prefix(bound) => (vec![bound], format!(" AND begins_with({sort}, :a)")),
            Range::After(bound) => (vec![bound], format!(" AND {sort} > :a")),
            Range::Before(bound) => (vec![bound], format!(" AND {sort} < :a")),
            Range::Between(low, high) => {
                (vec![low, high], format!(" AND {sort} BETWEEN :a AND :b"))
            }
        };
        let mut values = Item::from([(":partition".to_owned(), self.scoped(&select.partition))]);
        values.extend(
            [":a", ":b"]
                .map(str::to_owned)
                .into_iter()
                .zip(bounds.into_iter().map(AttributeValue::S)),
        );
        let mut items = (self.client.query().table_name(&self.name))
            .set_index_name(select.index.map(|[name, _]| name.to_owned()))
            .consistent_read(select.index.is_none())
            .key_condition_expression(format!("{partition} = :partition{condition}"))
            .set_expression_attribute_values(Some(values))
            .scan_index_forward(!select.backwards)
            .set_limit(select.limit.and_then(|limit| limit.try_into().ok()))
            .into_paginator()
            .items()
            .send();

        let mut page = Page {
            rows: Vec::new(),
            next: None,
        };
        while let Some(item) = items
            .try_next()
            .await
            .map_err(|error| table_failure("read the table", error))?
        {
            let full = Some(page.rows.len() + 1) == select.limit;
            page.next = item
                .get(sort)
                .filter(|_| full)
                .and_then(|position| position.as_s().ok())
                .cloned();
            page.rows.push(decode(item)?);
            if full {
                break;
            }
        }
        Ok(page)
    }
}

impl Fetched<'_> {
    /// The row at `key`, which must be one of those that were asked for.
    pub fn take<R: DeserializeOwned>(&mut self, key: &Key) -> Result<Option<R>, Failure> {
        let key = self.table.key_item(key);
        let found = self.items.iter().position(|item| {
            key.iter()
                .all(|(name, value)| item.get(name) == Some(value))
        });
        found
            .map(|index| decode(self.items.swap_remove(index)))
            .transpose()
    }

    /// The one row of its kind.
    pub fn single<R: Single>(&mut self) -> Result<Option<R>, Failure> {
        self.take(&R::place())
    }
}
