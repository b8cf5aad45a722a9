//! The metadata that marks a data set as belonging to a slot.
//!
//! A slot's *label* is its position and the configured version. The metadata for a label is exactly
//! dealbot's, so either program adopts the other's sets. A set with one key more or less belongs to
//! no slot.

use serde::{Deserialize, Serialize};

use super::data_set::{Metadata, WalletSet};
use crate::{
    ids::{ProviderId, SlotIndex},
    settings::Settings,
};

/// The key that holds the version. It is absent when none is configured.
const VERSION_KEY: &str = "dealbotDataSetVersion";
/// The key that holds the position. dealbot leaves it off slot 0.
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
        let mut metadata = Metadata::new();
        if let Some(version) = &self.version {
            metadata.push((VERSION_KEY.into(), version.clone()));
        }
        if self.index.0 > 0 {
            metadata.push((INDEX_KEY.into(), self.index.to_string()));
        }
        metadata.push(("source".into(), "dealbot".into()));
        metadata.push(("withIPFSIndexing".into(), String::new()));
        metadata
    }

    /// The slot that has exactly this metadata, in any order. One key more or less makes it no
    /// slot's.
    pub fn of(metadata: &Metadata) -> Option<Self> {
        let index = match value_of(metadata, INDEX_KEY) {
            Some(text) => text.parse().ok()?,
            None => 0,
        };
        let label = Self {
            version: value_of(metadata, VERSION_KEY).cloned(),
            index: SlotIndex(index),
        };
        let expected = label.metadata();
        let has_every_entry = expected.iter().all(|entry| metadata.contains(entry));
        let is_exact = has_every_entry && metadata.len() == expected.len();
        is_exact.then_some(label)
    }
}

fn value_of<'a>(metadata: &'a Metadata, wanted: &str) -> Option<&'a String> {
    let (_, value) = metadata.iter().find(|(key, _)| key == wanted)?;
    Some(value)
}

/// The slots that every provider should have.
#[derive(Clone, Copy, Debug)]
pub struct Slots<'a> {
    /// `DEALBOT_DATASET_VERSION`.
    pub version: Option<&'a str>,
    /// `MIN_NUM_DATASETS_FOR_CHECKS`.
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

#[cfg(test)]
mod tests {
    use proptest::{option, prelude::*};

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn the_metadata_is_dealbots_in_the_order_that_it_signs() {
        let slots = Slots {
            version: Some("v2"),
            count: 9,
        };
        let expected = [
            ("dealbotDataSetVersion", "v2"),
            ("dealbotDS", "3"),
            ("source", "dealbot"),
            ("withIPFSIndexing", ""),
        ];
        assert_eq!(
            slots.label(SlotIndex(3)).metadata(),
            expected.map(|(key, value)| (key.into(), value.into()))
        );
    }

    #[test]
    fn a_position_that_dealbot_would_spell_otherwise_is_no_slot() {
        for spelling in ["0", "01", "+1", ""] {
            let mut metadata = WalletSet::example(1, 0).metadata;
            metadata.push(("dealbotDS".into(), spelling.into()));
            assert_eq!(SlotLabel::of(&metadata), None, "{spelling}");
        }
    }

    #[test]
    fn a_set_has_a_place_only_at_its_provider_under_its_version_and_within_the_count() {
        let set = WalletSet::example(1, 2);
        let place = |version, count, provider| {
            Slots { version, count }.place_of(ProviderId(provider), &set)
        };
        assert_eq!(place(None, 3, 1), Some(SlotIndex(2)));
        assert_eq!(place(None, 3, 2), None);
        assert_eq!(place(Some("v2"), 3, 1), None);
        assert_eq!(place(None, 2, 1), None);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_label_is_read_back_in_any_order_but_not_with_one_more_key(
            version in option::of(".{0,9}"),
            index in 0..12_u32,
            turns in 0..4_usize,
        ) {
            let label = SlotLabel { version, index: SlotIndex(index) };
            let mut metadata = label.metadata();
            let turns = turns % metadata.len();
            metadata.rotate_left(turns);
            prop_assert_eq!(SlotLabel::of(&metadata), Some(label));
            metadata.push(("withCDN".into(), String::new()));
            prop_assert_eq!(SlotLabel::of(&metadata), None);
        }
    }
}
