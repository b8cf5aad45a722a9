//! Slots, and the metadata that makes a data set the occupant of one.

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};

use crate::{
    ids::{ClientDataSetId, DataSetId, Epoch, ProviderId, SlotIndex},
    time::Timestamp,
};

const VERSION_KEY: &str = "dealbotDataSetVersion";
const INDEX_KEY: &str = "dealbotDS";

/// A data set's keys and values.
pub type Metadata = Vec<(String, String)>;

/// Names a slot at any provider.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SlotLabel {
    /// `DEALBOT_DATASET_VERSION`.
    pub version: Option<String>,
    /// The slot's position.
    pub index: SlotIndex,
}

impl SlotLabel {
    /// Exactly what dealbot puts on this slot's data set, in the order in which it signs it.
    pub fn metadata(&self) -> Metadata {
        let entries = [
            (VERSION_KEY, self.version.clone()),
            (INDEX_KEY, (self.index.0 > 0).then(|| self.index.to_string())),
            ("source", Some("dealbot".to_owned())),
            ("withIPFSIndexing", Some(String::new())),
        ];
        entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }

    /// The slot that has exactly this metadata, in any order. One key more or less makes it no slot's.
    pub fn of(metadata: &Metadata) -> Option<Self> {
        let value = |wanted| metadata.iter().find(|(key, _)| key == wanted).map(|(_, value)| value);
        let index = SlotIndex(value(INDEX_KEY).map_or(Ok(0), |index| index.parse()).ok()?);
        let label = Self { version: value(VERSION_KEY).cloned(), index };
        let expected = label.metadata();
        (expected.len() == metadata.len() && expected.iter().all(|entry| metadata.contains(entry))).then_some(label)
    }
}

/// The slots that every provider should have.
#[derive(Clone, Copy, Debug)]
pub struct Slots<'a> {
    /// `DEALBOT_DATASET_VERSION`.
    pub version: Option<&'a str>,
    /// How many.
    pub count: u32,
}

impl Slots<'_> {
    /// Their positions, lowest first.
    pub fn indexes(self) -> impl Iterator<Item = SlotIndex> {
        (0..self.count).map(SlotIndex)
    }

    /// The label of the one at `index`.
    pub fn label(self, index: SlotIndex) -> SlotLabel {
        SlotLabel { version: self.version.map(str::to_owned), index }
    }

    /// The slot at `provider` that `set` may occupy.
    pub fn place_of(self, provider: ProviderId, set: &WalletSet) -> Option<SlotIndex> {
        let label = SlotLabel::of(&set.metadata)?;
        let fits =
            set.provider_id == provider && label.version.as_deref() == self.version && label.index.0 < self.count;
        fits.then_some(label.index)
    }
}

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
        let Self { client_id, provider_id, provider, .. } = *self;
        WalletSet { id, client_id, provider_id, provider, metadata: self.metadata.clone(), leaves, seen }
    }
}

/// Chooses among a slot's unended sets as dealbot does: the oldest that holds a piece, or else the oldest.
pub fn occupant<'a>(sets: impl IntoIterator<Item = &'a WalletSet>) -> Option<&'a WalletSet> {
    sets.into_iter().min_by_key(|set| (set.leaves == 0, set.id))
}

/// What a slot's last run found.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::VariantArray, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SlotState {
    /// On chain, not ended, holding a piece, and not called dead by its provider.
    Live,
    /// An action was sent and the chain has not settled it.
    Pending,
    /// Its set holds no piece, so it is never proved.
    Empty,
    /// A complete, fresh read found no unended set.
    Missing,
    /// The chain or the provider says that its set is dead.
    Terminated,
    /// It has not been read, or the read failed.
    #[default]
    Unknown,
}

impl SlotState {
    /// A sign that tells the states apart without colour.
    pub fn sign(self) -> char {
        match self {
            Self::Live => '✓',
            Self::Pending => '…',
            Self::Empty => '○',
            Self::Missing => '+',
            Self::Terminated => '✗',
            Self::Unknown => '?',
        }
    }
}
