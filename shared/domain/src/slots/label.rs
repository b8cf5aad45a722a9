//! Slots, and the metadata that makes a data set the occupant of one.

use serde::{Deserialize, Serialize};

use super::data_set::{Metadata, WalletSet};
use crate::{
    ids::{ProviderId, SlotIndex},
    settings::Settings,
};

const VERSION_KEY: &str = "dealbotDataSetVersion";
const INDEX_KEY: &str = "dealbotDS";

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
            (
                INDEX_KEY,
                (self.index.0 > 0).then(|| self.index.to_string()),
            ),
            ("source", Some("dealbot".to_owned())),
            ("withIPFSIndexing", Some(String::new())),
        ];
        entries
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?)))
            .collect()
    }

    /// The slot that has exactly this metadata, in any order. One key more or less makes it no slot's.
    pub fn of(metadata: &Metadata) -> Option<Self> {
        let value = |wanted| {
            metadata
                .iter()
                .find(|(key, _)| key == wanted)
                .map(|(_, value)| value)
        };
        let index = SlotIndex(value(INDEX_KEY).map_or(Ok(0), |index| index.parse()).ok()?);
        let label = Self {
            version: value(VERSION_KEY).cloned(),
            index,
        };
        let expected = label.metadata();
        (expected.len() == metadata.len() && expected.iter().all(|entry| metadata.contains(entry)))
            .then_some(label)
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
        SlotLabel {
            version: self.version.map(str::to_owned),
            index,
        }
    }

    /// The slot at `provider` that `set` may occupy.
    pub fn place_of(self, provider: ProviderId, set: &WalletSet) -> Option<SlotIndex> {
        let label = SlotLabel::of(&set.metadata)?;
        let fits = set.provider_id == provider
            && label.version.as_deref() == self.version
            && label.index.0 < self.count;
        fits.then_some(label.index)
    }
}

impl Settings {
    /// The slots that every provider should have.
    pub fn slots(&self) -> Slots<'_> {
        Slots {
            version: self.dataset_version.as_deref(),
            count: self.slot_count,
        }
    }
}
