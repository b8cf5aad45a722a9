//! The payer's data sets, as they are stored.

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
    /// When it is no longer looked for. Should it land later, it is read like any other writer's set.
    pub watched_until: Timestamp,
}

impl OrderedSet {
    /// The set, once it is known to exist as `id` at `seen`.
    pub fn landed(&self, id: DataSetId, leaves: u64, seen: Epoch) -> WalletSet {
        let Self {
            client_id,
            provider_id,
            provider,
            ..
        } = *self;
        WalletSet {
            id,
            client_id,
            provider_id,
            provider,
            metadata: self.metadata.clone(),
            leaves,
            seen,
        }
    }
}

/// Chooses among a slot's unended sets as dealbot does: the oldest that holds a piece, or else the oldest.
pub fn occupant<'a>(sets: impl IntoIterator<Item = &'a WalletSet>) -> Option<&'a WalletSet> {
    sets.into_iter().min_by_key(|set| (set.leaves == 0, set.id))
}
