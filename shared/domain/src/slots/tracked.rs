//! The sets that a provider's runs remember, with what the provider has said against them.
//!
//! A provider can give a set up while the chain still calls it live. Its answer to that effect is
//! stored as *evidence*, and without evidence no slot's set is ended. A set stays tracked after its
//! end until its Deal rows are marked as cleaned up, so that duty outlives a crash.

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
    /// Whether the evidence has spared the provider a failed deal, which counts after all if the
    /// provider takes it back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_excused_a_deal: bool,
    /// Until when the provider is not asked to list its pieces, because that was too long or too
    /// slow. It is probed with an empty addition instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unlisted_until: Option<Timestamp>,
}

impl TrackedSet {
    /// How slotkeeper came to end it, if it did.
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
