//! The payer's data sets, as the table stores them, and which of several fills a slot.
//!
//! The table keeps a copy of the wallet's unended sets, called the *inventory*, so that a run need
//! not read them all from the chain. A set that this stack signs for is recorded before it exists,
//! as an [`OrderedSet`].

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};

use crate::{
    ids::{ClientDataSetId, DataSetId, Epoch, ProviderId},
    time::Timestamp,
};

/// A data set's keys and values.
pub type Metadata = Vec<(String, String)>;

/// A data set that has been seen in the payer's wallet. Only `leaves` can change, short of a reorg.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WalletSet {
    /// Its id on chain.
    pub id: DataSetId,
    /// The payer's number for it, which stays the same when a reorg gives it another id.
    pub client_id: ClientDataSetId,
    /// Its provider's id when it was created.
    pub provider_id: ProviderId,
    /// Its provider's address.
    pub provider: Address,
    /// Its metadata.
    pub metadata: Metadata,
    /// Its size in leaves of 32 bytes when last read. 0 means that it holds no piece.
    pub leaves: u64,
    /// An epoch at which it existed.
    pub seen: Epoch,
}

/// A set that this stack has signed for, until the inventory has it.
///
/// Its number tells which id it got, so no run has to read from the chain what it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OrderedSet {
    /// The payer's number for it.
    pub client_id: ClientDataSetId,
    /// Its provider's id.
    pub provider_id: ProviderId,
    /// Its provider's address.
    pub provider: Address,
    /// Its metadata.
    pub metadata: Metadata,
    /// When it is no longer looked for. Should it land later, it is read like any other writer's
    /// set.
    pub watched_until: Timestamp,
}

impl OrderedSet {
    /// The set, once it is known to exist as `id` at `seen`.
    pub fn landed(&self, id: DataSetId, leaves: u64, seen: Epoch) -> WalletSet {
        WalletSet {
            id,
            client_id: self.client_id,
            provider_id: self.provider_id,
            provider: self.provider,
            metadata: self.metadata.clone(),
            leaves,
            seen,
        }
    }
}

/// Chooses among a slot's unended sets as dealbot does: the oldest that holds a piece, or else the
/// oldest.
pub fn occupant<'a>(sets: impl IntoIterator<Item = &'a WalletSet>) -> Option<&'a WalletSet> {
    sets.into_iter().min_by_key(|set| (set.leaves == 0, set.id))
}

#[cfg(test)]
impl WalletSet {
    /// A set with a piece and the metadata of `slot`, at the example provider with id 1.
    pub(crate) fn example(id: u64, slot: u32) -> Self {
        let mut metadata = vec![
            ("source".into(), "dealbot".into()),
            ("withIPFSIndexing".into(), String::new()),
        ];
        if slot > 0 {
            metadata.push(("dealbotDS".into(), slot.to_string()));
        }
        Self {
            id: DataSetId(id),
            client_id: ClientDataSetId(alloy_primitives::U256::from(id)),
            provider_id: ProviderId(1),
            provider: Address::repeat_byte(0xcd),
            metadata,
            leaves: 1,
            seen: Epoch(0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_set_with_a_piece_fills_a_slot_or_else_the_oldest() {
        let set = |id, leaves| WalletSet {
            leaves,
            ..WalletSet::example(id, 0)
        };
        assert_eq!(
            occupant(&[set(3, 9), set(1, 0), set(2, 1)]),
            Some(&set(2, 1))
        );
        assert_eq!(occupant(&[set(3, 0), set(1, 0)]), Some(&set(1, 0)));
    }
}
