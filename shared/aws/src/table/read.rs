//! Reading rows, by key or by [`Select`].
//!
//! Reads by key or partition are strongly consistent. DynamoDB may answer with only a part of what
//! was asked for, and this is the one place that asks for the rest, so no caller mistakes a part
//! for the whole.

use aws_sdk_dynamodb::types::KeysAndAttributes;
use serde::de::DeserializeOwned;
use slotkeeper_domain::failure::Failure;

use super::{
    Table,
    item::{Item, decode},
    row::{Key, Single},
    select::Select,
};
use crate::error::table_failure;

/// The most keys that DynamoDB reads in one request.
const MAX_KEYS: usize = 100;
/// How a failure names what was being done.
const READING: &str = "read the table";

/// Some rows, and where more may follow.
#[derive(Debug)]
pub struct Page<R> {
    /// The rows, in the order that was selected.
    pub rows: Vec<R>,
    /// What to [resume](Select::resume) from, if the page is full.
    pub next: Option<String>,
}

/// Rows of different kinds that one request has fetched, each to be decoded as it is taken out.
pub struct Fetched<'a> {
    table: &'a Table,
    items: Vec<Item>,
}

impl Table {
    /// The row at `key`.
    pub async fn get<R: DeserializeOwned>(&self, key: &Key) -> Result<Option<R>, Failure> {
        let request = self
            .client
            .get_item()
            .table_name(&self.name)
            .set_key(Some(self.key_item(key)))
            .consistent_read(true);
        let sent = request.send().await;
        let output = sent.map_err(|error| table_failure(READING, error))?;
        output.item.map(decode).transpose()
    }

    /// The one row of its kind.
    pub async fn single<R: Single>(&self) -> Result<Option<R>, Failure> {
        self.get(&R::single_key()).await
    }

    /// The rows at up to 100 different keys, in one request.
    pub async fn fetch(&self, keys: &[Key]) -> Result<Fetched<'_>, Failure> {
        let keys = keys.iter().map(|key| self.key_item(key)).collect();
        let batch = KeysAndAttributes::builder()
            .set_keys(Some(keys))
            .consistent_read(true)
            .build()
            .expect("the keys are set");
        let items = self.despite_contention(|| self.try_fetch(&batch)).await?;
        Ok(Fetched { table: self, items })
    }

    /// The rows of one kind at any number of different keys. A key that has no row is left out.
    pub(crate) async fn get_many<R: DeserializeOwned>(
        &self,
        keys: &[Key],
    ) -> Result<Vec<R>, Failure> {
        let mut rows = Vec::new();
        for keys in keys.chunks(MAX_KEYS) {
            let mut fetched = self.fetch(keys).await?;
            for key in keys {
                rows.extend(fetched.take::<R>(key)?);
            }
        }
        Ok(rows)
    }

    /// Gives `None` if a key was throttled. It comes back as unprocessed, and must not pass for an
    /// absent row.
    async fn try_fetch(&self, batch: &KeysAndAttributes) -> Result<Option<Vec<Item>>, Failure> {
        let request = self.client.batch_get_item();
        let sent = request
            .request_items(&self.name, batch.clone())
            .send()
            .await;
        let output = sent.map_err(|error| table_failure(READING, error))?;

        let unprocessed = output.unprocessed_keys.unwrap_or_default();
        if unprocessed.values().any(|left| !left.keys.is_empty()) {
            return Ok(None);
        }
        let by_table = output.responses.unwrap_or_default();
        Ok(Some(by_table.into_values().flatten().collect()))
    }

    /// The selected rows.
    pub async fn rows<R: DeserializeOwned>(&self, select: Select) -> Result<Vec<R>, Failure> {
        Ok(self.page(select).await?.rows)
    }

    /// The selected rows, and where to resume if they fill the limit.
    pub async fn page<R: DeserializeOwned>(&self, select: Select) -> Result<Page<R>, Failure> {
        let mut items = self.query(&select).into_paginator().items().send();
        let mut rows = Vec::new();
        while let Some(item) = items.next().await {
            let item = item.map_err(|error| table_failure(READING, error))?;
            let position = select.position_of(&item);
            rows.push(decode(item)?);
            if select.is_filled_by(rows.len()) {
                return Ok(Page {
                    rows,
                    next: position,
                });
            }
        }
        Ok(Page { rows, next: None })
    }
}

impl Fetched<'_> {
    /// The row at `key`, which must be one of those that were asked for.
    pub fn take<R: DeserializeOwned>(&mut self, key: &Key) -> Result<Option<R>, Failure> {
        let key = self.table.key_item(key);
        let has_key = |item: &Item| {
            key.iter()
                .all(|(name, value)| item.get(name) == Some(value))
        };
        let Some(index) = self.items.iter().position(has_key) else {
            return Ok(None);
        };
        decode(self.items.swap_remove(index)).map(Some)
    }

    /// The one row of its kind.
    pub fn single<R: Single>(&mut self) -> Result<Option<R>, Failure> {
        self.take(&R::single_key())
    }
}
