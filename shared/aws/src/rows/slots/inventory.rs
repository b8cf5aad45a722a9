//! The inventory: the table's copy of the payer's unended data sets, and how far it is complete.
//!
//! Set ids only rise, so one id says which sets have been read from the chain. It moves only after
//! their rows are stored. A set that has been signed for but is not yet in the inventory has a row
//! of its own, as an *ordered* set.

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};
use slotkeeper_domain::{
    failure::Failure,
    ids::DataSetId,
    natural_key::Scope,
    slots::data_set::{OrderedSet, WalletSet},
    time::Timestamp,
};

use crate::table::{Key, Range, Row, Select, Single, Table, Write, ordered};

const SETS: &str = "sets";
const ORDERED_SETS: &str = "ordered-sets";

/// Every set up to this id that was unended when it was surveyed has a row.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Surveyed {
    through_id: u64,
}

impl Single for Surveyed {
    const NAME: &str = "surveyed";
}

/// Where a set's row is. The provider comes first, so that its sets can be read together.
pub fn set_key(provider: Address, id: DataSetId) -> Key {
    Key::new(SETS, format_args!("{provider:#x}#{}", ordered(id.0)))
}

impl Row for WalletSet {
    fn key(&self, _: Scope) -> Key {
        set_key(self.provider, self.id)
    }
}

impl Row for OrderedSet {
    fn key(&self, _: Scope) -> Key {
        Key::new(ORDERED_SETS, self.client_id)
    }

    fn expires(&self) -> Option<Timestamp> {
        Some(self.watched_until)
    }
}

impl Table {
    /// The sets that have been signed for and are not yet in the inventory.
    pub async fn ordered_sets(&self) -> Result<Vec<OrderedSet>, Failure> {
        let mut sets: Vec<OrderedSet> = self.rows(Select::partition(ORDERED_SETS)).await?;
        // DynamoDB takes days to delete what has expired.
        sets.retain(|set| self.clock.now() < set.watched_until);
        Ok(sets)
    }

    /// The id up to which the inventory is complete. Read it before the sets, which may by then
    /// reach further.
    pub async fn surveyed_through(&self) -> Result<DataSetId, Failure> {
        let surveyed = self.single::<Surveyed>().await?;
        Ok(DataSetId(surveyed.map_or(0, |row| row.through_id)))
    }

    /// The inventory, or one provider's part of it. A set that has ended stays until its end is
    /// recorded.
    pub async fn wallet_sets(&self, provider: Option<Address>) -> Result<Vec<WalletSet>, Failure> {
        let range = match provider {
            Some(provider) => Range::Prefix(format!("{provider:#x}")),
            None => Range::All,
        };
        self.wallet_sets_within(range).await
    }

    /// The inventory at the providers whose addresses are in `range`.
    pub async fn wallet_sets_within(&self, range: Range) -> Result<Vec<WalletSet>, Failure> {
        self.rows(Select::partition(SETS).within(range)).await
    }

    /// Stores `sets`, and only then says that the inventory is complete up to `through`.
    ///
    /// The rows of `landed`, which are among them, go last.
    pub async fn extend_inventory(
        &self,
        sets: &[WalletSet],
        through: DataSetId,
        landed: &[&OrderedSet],
    ) -> Result<(), Failure> {
        let mut writes: Vec<_> = sets.iter().map(|set| self.put(set)).collect();
        let surveyed = Surveyed {
            through_id: through.0,
        };
        let advance = self
            .put(&surveyed)
            .when("attribute_not_exists(pk) OR throughId < :through")
            .with(":through", through.0);
        writes.push(advance);
        for set in landed {
            writes.push(Write::delete(set.key(self.scope)));
        }
        self.write_each(writes).await
    }

    /// A write that removes a set whose creation a reorg has undone.
    pub fn delete_set(&self, set: &WalletSet) -> Write {
        Write::delete(set.key(self.scope))
    }

    /// A write that records a set's new size, unless its end has been recorded meanwhile.
    pub fn update_set_size(&self, set: &WalletSet, leaves: u64) -> Write {
        let write = Write::update(set.key(self.scope), "SET leaves = :leaves");
        write.when("attribute_exists(pk)").with(":leaves", leaves)
    }
}
