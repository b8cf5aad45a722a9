//! Reading, changing and writing back a row that several writers share.
//!
//! Each write gives the row a new random version, and is conditional on the version that was read.
//! A writer that loses reads the row again, so no change is overwritten.

use serde::Deserialize;
use slotkeeper_domain::failure::Failure;
use uuid::Uuid;

use super::{Table, item::insert_text, row::Single, transaction::Written, write::Write};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Versioned<R> {
    /// `None` until the row is first modified.
    row_version: Option<Uuid>,
    #[serde(flatten)]
    row: R,
}

impl Table {
    /// Changes the one row of its kind, and returns it. `change` runs again whenever another writer
    /// came first.
    pub async fn modify<R>(
        &self,
        change: impl Fn(&mut R) -> Result<(), Failure>,
    ) -> Result<R, Failure>
    where
        R: Single + Default + Clone + PartialEq,
    {
        let attempt = || async {
            let stored: Versioned<R> = self.get(&R::single_key()).await?.unwrap_or_default();
            let mut row = stored.row.clone();
            change(&mut row)?;
            if row == stored.row {
                return Ok(Some(row));
            }
            let write = self.replace_version(&row, stored.row_version);
            match self.transact(&[write]).await? {
                Written::All => Ok(Some(row)),
                Written::Refused(_) => Ok(None),
            }
        };
        self.despite_contention(attempt).await
    }

    /// A write that stores `row` under a new version, if the stored one is still `version`.
    fn replace_version<R: Single>(&self, row: &R, version: Option<Uuid>) -> Write {
        let mut attributes = self.attributes(row);
        insert_text(&mut attributes, "rowVersion", Uuid::new_v4().to_string());
        let write = Write::put(R::single_key(), attributes);
        match version {
            Some(version) => write
                .when("rowVersion = :version")
                .with(":version", version),
            None => write.when("attribute_not_exists(rowVersion)"),
        }
    }
}
