//! The data sets that the indexer knows to be the payer's.
//!
//! Most logs name a set but not its payer, so these rows decide whose events are stored.

use std::collections::BTreeMap;

use slotkeeper_domain::{failure::Failure, ids::DataSetId, index::FollowedSet, natural_key::Scope};

use crate::table::{Key, Row, Table};

const FOLLOWED_SETS: &str = "followed-sets";

pub(super) fn followed_set_key(scope: Scope, set: DataSetId) -> Key {
    Key::new(FOLLOWED_SETS, FollowedSet::id(scope, set))
}

impl Row for FollowedSet {
    fn key(&self, scope: Scope) -> Key {
        followed_set_key(scope, self.data_set_id)
    }
}

impl Table {
    /// Those of `sets` that are the payer's.
    pub async fn followed_sets(
        &self,
        sets: &[DataSetId],
    ) -> Result<BTreeMap<DataSetId, FollowedSet>, Failure> {
        let key_of = |&set| followed_set_key(self.scope, set);
        let keys: Vec<_> = sets.iter().map(key_of).collect();
        let rows: Vec<FollowedSet> = self.get_many(&keys).await?;
        Ok(rows.into_iter().map(|set| (set.data_set_id, set)).collect())
    }
}
