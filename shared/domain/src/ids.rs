//! The numbers that name things. Each has a type of its own, so that one cannot be passed for
//! another.

use alloy_primitives::U256;
use derive_more::{Display, FromStr};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use uuid::Uuid;

/// A provider's id in the service provider registry.
#[derive(
    Clone,
    Copy,
    Debug,
    Display,
    FromStr,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
)]
pub struct ProviderId(pub u64);

/// A data set's id on chain. It is written as a string, as dealbot writes it.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    Display,
    FromStr,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    SerializeDisplay,
)]
pub struct DataSetId(pub u64);

impl<'de> Deserialize<'de> for DataSetId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text_or_number(deserializer)
    }
}

/// A piece's id within its data set. It is written as a string, as dealbot writes it.
#[derive(
    Clone,
    Copy,
    Debug,
    Display,
    FromStr,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    SerializeDisplay,
    DeserializeFromStr,
)]
pub struct PieceId(pub u64);

/// A Filecoin epoch, which is also the EVM block number.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    Display,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
)]
pub struct Epoch(pub u64);

impl Epoch {
    /// The epoch that lies `epochs` before this one, or genesis.
    pub fn minus(self, epochs: u64) -> Self {
        Self(self.0.saturating_sub(epochs))
    }
}

/// A slot's position at its provider, counted from 0.
#[derive(
    Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct SlotIndex(pub u32);

/// The number that a payer gives to a data set. The contract accepts each number once, for ever.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ClientDataSetId(pub U256);

/// The number that authorises one addition of pieces. It shares one space with [`ClientDataSetId`].
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AddNonce(pub U256);

/// Names one occurrence of a job. Every delivery of its message has the same one.
#[derive(
    Clone,
    Copy,
    Debug,
    Display,
    FromStr,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
)]
pub struct RunId(pub Uuid);

/// Names a Deal row.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    Display,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
)]
pub struct DealId(pub Uuid);

/// Reads an id that people type into events, with quotes or without.
pub(crate) fn from_text_or_number<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: std::str::FromStr<Err: std::fmt::Display>,
{
    #[derive(Deserialize, Display)]
    #[serde(untagged, expecting = "an id must be a whole number or text")]
    enum Typed {
        Number(u64),
        Text(String),
    }
    let text = Typed::deserialize(deserializer)?.to_string();
    text.parse().map_err(de::Error::custom)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_set_id_is_written_as_text_and_read_with_or_without_quotes() {
        assert_eq!(json!(DataSetId(12)), json!("12"));
        for typed in [json!(12), json!("12")] {
            assert_eq!(from_value::<DataSetId>(typed).unwrap(), DataSetId(12));
        }
        for typed in [json!(-1), json!(1.5), json!("twelve")] {
            assert!(from_value::<DataSetId>(typed).is_err());
        }
    }
}
