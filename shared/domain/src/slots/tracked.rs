//! The sets that a provider's runs follow, and the evidence against them.

use serde::{Deserialize, Serialize};

use super::data_set::WalletSet;
use crate::time::Timestamp;

/// A set that fills or filled a slot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TrackedSet {
    /// The set.
    pub set: WalletSet,
    /// The provider's word that it is dead. Nothing else makes slotkeeper end a slot's set.
    pub evidence: Option<Remark>,
    /// Whether it has ended and its Deal rows are marked.
    pub marked: bool,
    /// Whether that word has spared the provider a failed deal.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_excused_a_deal: bool,
    /// Until when it is probed instead of listed, since its listing was too long or too slow.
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

/// Something that was noticed, and when it was first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    /// What.
    pub text: String,
    /// Since when.
    pub since: Timestamp,
}
