//! Which of the chain's sets and pieces a provider has in its database.
//!
//! It learns of a new set some blocks after the creation. Until then it answers 404 for the set, as
//! it does for one that it has forgotten.

use slotkeeper_domain::ids::{DataSetId, PieceId};

use super::{daemon::Daemon, records::SetKey, state::Curio};
use crate::{
    contracts::DataSet,
    http::{HttpError, Reply},
};

impl Curio {
    /// The height from which it has a record of the set.
    pub fn learns_at(&self, set: &DataSet) -> u64 {
        let delay = match self.learning_delays.get(&set.into()) {
            Some(&delay) => delay,
            None => self.behaviour.learns_late,
        };
        set.created.saturating_add(delay)
    }

    /// Whether the set is its own to look after, even if it has yet to learn so.
    pub fn is_responsible_for(&self, set: &DataSet) -> bool {
        set.provider == self.id && !set.deleted && !self.forgotten.contains(&set.into())
    }

    pub fn knows(&self, set: &DataSet, height: u64) -> bool {
        self.is_responsible_for(set) && self.learns_at(set) <= height
    }

    /// Makes it know a set from the block that creates it.
    pub fn learn_at_creation(&mut self, set: SetKey) {
        self.learning_delays.insert(set, 0);
    }
}

impl Daemon<'_> {
    /// A set that the provider knows at the head, or the 404 for any other.
    pub(super) fn known_set(&self, id: DataSetId) -> Reply<&DataSet> {
        match self.chain.state().live_set(id) {
            Some(set) if self.curio.knows(set, self.chain.head()) => Ok(set),
            _ => Err(HttpError::not_found("Data set not found")),
        }
    }

    /// Whether the provider's table of a set's pieces has a row for this one.
    pub(super) fn has_row(&self, piece: PieceId) -> bool {
        self.curio.behaviour.refuses_removal_of != Some(piece)
    }

    /// Records the sets that it knows by now, so that a longer delay cannot make it forget them.
    pub fn record_known_sets(&mut self) {
        for set in self.chain.state().sets_at(self.curio.id) {
            let learned = self.curio.learns_at(set);
            if learned <= self.chain.head() {
                self.curio
                    .learning_delays
                    .insert(set.into(), learned - set.created);
            }
        }
    }
}
