//! Which of the chain's sets a provider has recorded.

use alloy::primitives::{Address, U256};

use super::{Curio, Daemon};
use crate::contracts::DataSet;

/// A set's payer and client id. Unlike its id, they survive a reorg.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SetKey(pub Address, pub U256);

impl From<&DataSet> for SetKey {
    fn from(set: &DataSet) -> Self {
        Self(set.payer, set.client_id)
    }
}

impl Curio {
    /// The height from which it has a record of the set.
    pub fn learns_at(&self, set: &DataSet) -> u64 {
        let lateness = self
            .lateness
            .get(&set.into())
            .unwrap_or(&self.behaviour.learns_late);
        set.created.saturating_add(*lateness)
    }

    /// Whether the set is its own to look after, even if it has yet to learn so.
    pub fn keeps(&self, set: &DataSet) -> bool {
        set.provider == self.id && !set.deleted && !self.forgotten.contains(&set.into())
    }

    pub fn knows(&self, set: &DataSet, height: u64) -> bool {
        self.keeps(set) && self.learns_at(set) <= height
    }

    /// Has it know of a set from the block that creates it.
    pub fn expect(&mut self, set: SetKey) {
        self.lateness.insert(set, 0);
    }
}

impl Daemon<'_> {
    /// Keeps the sets that it has learned of so far, however late it learns of others.
    pub fn settle_sets(&mut self) {
        for set in self.chain.state().sets_at(self.curio.id) {
            let learned = self.curio.learns_at(set);
            if learned <= self.chain.head() {
                self.curio
                    .lateness
                    .insert(set.into(), learned - set.created);
            }
        }
    }
}
