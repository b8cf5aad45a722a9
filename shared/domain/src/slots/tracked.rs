//! The data sets that are remembered for a provider, with what the provider has said against them.
//!
//! These are the sets that fill, or lately filled, the provider's slots: the N places that should
//! each hold one live set. A provider can give a set up while the chain still calls it live. Its
//! answer to that effect is stored as *evidence*, and the planner ends no set that lacks any.
//!
//! A set that has ended is remembered until the records of the pieces in it, its Deal rows, are
//! marked as cleaned up. So a crash cannot lose that work.

use serde::{Deserialize, Serialize};

use super::data_set::WalletSet;
use crate::time::Timestamp;

/// A set that fills or filled a slot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TrackedSet {
    /// The set as it was last read from the chain.
    pub set: WalletSet,
    /// The provider's word that it is dead. Nothing else makes slotkeeper end a slot's set.
    pub evidence: Option<Remark>,
    /// Whether it has ended and its Deal rows are marked.
    pub marked: bool,
    /// Whether a failed deal was left out of the provider's score because of the evidence. It is
    /// counted if the provider later calls the set alive.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_excused_a_deal: bool,
    /// Until when the provider is not asked to list its pieces, because the list was too large or
    /// too slow. Meanwhile it is asked to add no pieces, which it refuses for a dead set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unlisted_until: Option<Timestamp>,
}

impl TrackedSet {
    /// The words in which the provider has called it dead, if it has.
    pub fn cause(&self) -> Option<&str> {
        self.evidence.as_ref().map(|evidence| &*evidence.text)
    }
}

impl From<WalletSet> for TrackedSet {
    fn from(set: WalletSet) -> Self {
        Self {
            set,
            evidence: None,
            marked: false,
            has_excused_a_deal: false,
            unlisted_until: None,
        }
    }
}

/// A dated note for operators, such as an answer from a provider.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    /// What was noticed.
    pub text: String,
    /// When it was first noticed.
    pub since: Timestamp,
}
