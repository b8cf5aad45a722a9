//! The rows that say which data sets have ended, and which sets have deals that must be marked when
//! they do.
//!
//! A set can have more deals than a transaction has room for. So one [`EndedSet`] row records the
//! end, and every reader and writer of deals honours it at once.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};
use slotkeeper_domain::{
    checks::deal::EndedSet, failure::Failure, ids::DataSetId, natural_key::Scope, time::Timestamp,
};

use crate::table::{Key, Page, Row, Select, Table, Write, ordered};

const ENDED_SETS: &str = "retired";
const SETS_WITH_DEALS: &str = "sets-with-deals";

/// A set whose Deal rows will need marking when it ends. The row goes once they are all marked.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetWithDeals {
    /// The set that holds the deals' pieces.
    pub data_set_id: DataSetId,
    /// Its provider.
    pub sp_address: Address,
}

fn ended_set_key(set: DataSetId) -> Key {
    Key::new(ENDED_SETS, ordered(set.0))
}

pub(super) fn set_with_deals_key(set: DataSetId) -> Key {
    Key::new(SETS_WITH_DEALS, ordered(set.0))
}

impl Row for EndedSet {
    fn key(&self, _: Scope) -> Key {
        ended_set_key(self.data_set_id)
    }
}

impl Row for SetWithDeals {
    fn key(&self, _: Scope) -> Key {
        set_with_deals_key(self.data_set_id)
    }
}

impl Table {
    /// The sets that are recorded as ended, in id order.
    pub async fn ended_sets(
        &self,
        limit: usize,
        after: Option<String>,
    ) -> Result<Page<EndedSet>, Failure> {
        let select = Select::partition(ENDED_SETS).resume(after).limit(limit);
        self.page(select).await
    }

    /// The sets that have Deal rows, and whose end is not yet wholly recorded.
    pub async fn sets_with_deals(&self) -> Result<Vec<SetWithDeals>, Failure> {
        self.rows(Select::partition(SETS_WITH_DEALS)).await
    }

    /// The writes that go with a live deal. They refuse the transaction if `set` has ended, and
    /// otherwise note that it has deals.
    pub(super) fn unless_ended(&self, set: DataSetId, provider: Address) -> [Write; 2] {
        let has_not_ended = Write::check(ended_set_key(set)).when_absent();
        let has_deals = SetWithDeals {
            data_set_id: set,
            sp_address: provider,
        };
        [has_not_ended, self.put(&has_deals)]
    }

    /// When the end of `set` was recorded, or now if it was not.
    pub(super) async fn ended_at(&self, set: DataSetId) -> Result<Timestamp, Failure> {
        match self.get::<EndedSet>(&ended_set_key(set)).await? {
            Some(ended) => Ok(ended.retired_at),
            None => Ok(self.clock.now()),
        }
    }

    /// When the end was recorded, for those of `sets` that have ended.
    pub(super) async fn end_times(
        &self,
        sets: BTreeSet<DataSetId>,
    ) -> Result<BTreeMap<DataSetId, Timestamp>, Failure> {
        let keys: Vec<_> = sets.into_iter().map(ended_set_key).collect();
        let mut times = BTreeMap::new();
        for ended in self.get_many::<EndedSet>(&keys).await? {
            times.insert(ended.data_set_id, ended.retired_at);
        }
        Ok(times)
    }
}
