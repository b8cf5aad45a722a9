//! The metadata of a data set or a piece, and the limits that FWSS puts on it.

use alloy::primitives::U256;
use slotkeeper_domain::ids::DataSetId;
use slotkeeper_filecoin::{contracts::Errors, signing::MetadataEntry};

use super::{
    failure::{MetadataKeyAndValueLengthMismatch, Outcome, require},
    solidity::word,
};

const MAX_KEY_BYTES: usize = 32;
const MAX_VALUE_BYTES: usize = 96;

/// Keys and values in two columns, as `extraData` carries them.
#[derive(Clone, Default)]
pub struct Metadata {
    pub keys: Vec<String>,
    pub values: Vec<String>,
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Metadata {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let (keys, values) = pairs
            .into_iter()
            .map(|(key, value)| (key.into(), value.into()))
            .unzip();
        Self { keys, values }
    }
}

impl Metadata {
    pub fn pairs(&self) -> impl Iterator<Item = (String, String)> {
        self.keys.iter().cloned().zip(self.values.iter().cloned())
    }

    /// The value of `key`. Of repeated keys, the last counts.
    pub fn get(&self, key: &str) -> Option<&str> {
        let index = self.keys.iter().rposition(|candidate| candidate == key)?;
        Some(&self.values[index])
    }

    pub(super) fn entries(&self) -> Vec<MetadataEntry> {
        self.pairs()
            .map(|(key, value)| MetadataEntry { key, value })
            .collect()
    }

    pub(super) fn check(&self, set: DataSetId, max_keys: usize) -> Outcome {
        let mismatch = MetadataKeyAndValueLengthMismatch {
            keysLength: U256::from(self.keys.len()),
            valuesLength: U256::from(self.values.len()),
        };
        require(self.keys.len() == self.values.len(), mismatch)?;
        let too_many = Errors::TooManyMetadataKeys {
            maxAllowed: U256::from(max_keys),
            keysLength: U256::from(self.keys.len()),
        };
        require(self.keys.len() <= max_keys, too_many)?;
        for index in 0..self.keys.len() {
            self.check_entry(set, index)?;
        }
        Ok(())
    }

    fn check_entry(&self, set: DataSetId, index: usize) -> Outcome {
        let key = &self.keys[index];
        let value = &self.values[index];
        // The contract tells a key from an absent one by its value, so a key with an empty value
        // may be repeated.
        let repeated = (0..index)
            .any(|earlier| self.keys[earlier] == *key && !self.values[earlier].is_empty());
        let duplicate = Errors::DuplicateMetadataKey {
            dataSetId: word(set.0),
            key: key.clone(),
        };
        require(!repeated, duplicate)?;
        let long_key = Errors::MetadataKeyExceedsMaxLength {
            index: U256::from(index),
            maxAllowed: U256::from(MAX_KEY_BYTES),
            length: U256::from(key.len()),
        };
        require(key.len() <= MAX_KEY_BYTES, long_key)?;
        let long_value = Errors::MetadataValueExceedsMaxLength {
            index: U256::from(index),
            maxAllowed: U256::from(MAX_VALUE_BYTES),
            length: U256::from(value.len()),
        };
        require(value.len() <= MAX_VALUE_BYTES, long_value)
    }
}
