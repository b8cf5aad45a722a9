//! Who may act for a payer, and the limits on what they sign.

use alloy::{
    primitives::{Address, B256, Bytes, Signature, U256, b256},
    sol_types::SolStruct,
};
use slotkeeper_domain::ids::DataSetId;
use slotkeeper_filecoin::{
    contracts::Errors,
    signing::{self, MetadataEntry},
};

use super::{
    CHAIN_ID, MetadataKeyAndValueLengthMismatch, Outcome, State, Vm, addresses, require, word,
};

const MAX_KEY_BYTES: usize = 32;
const MAX_VALUE_BYTES: usize = 96;

/// What a session key can be allowed to sign.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Permission {
    /// `CreateDataSet`.
    Create,
    /// `AddPieces`.
    Add,
    /// `SchedulePieceRemovals`.
    Remove,
    /// `TerminateService`.
    Terminate,
}

impl Permission {
    /// All four.
    pub const ALL: [Self; 4] = [Self::Create, Self::Add, Self::Remove, Self::Terminate];

    /// The EIP-712 type hash, under which the registry keeps it.
    pub fn type_hash(self) -> B256 {
        match self {
            Self::Create => {
                b256!("0x25ebf20299107c91b4624d5bac3a16d32cabf0db23b450ee09ab7732983b1dc9")
            }
            Self::Add => {
                b256!("0x954bdc254591a7eab1b73f03842464d9283a08352772737094d710a4428fd183")
            }
            Self::Remove => {
                b256!("0x5415701e313bb627e755b16924727217bb356574fe20e7061442c200b0822b22")
            }
            Self::Terminate => {
                b256!("0x522bd88a11de1cdc6574394dde7a21ae488ff13e16e7408d0ea721dd8479dffc")
            }
        }
    }
}

/// The payer's agreement to an operation.
#[derive(Clone)]
pub enum Consent {
    Signature(Bytes),
    /// For the sets that the sandbox plants, where signing thousands would slow its start.
    Assumed,
}

impl State {
    pub fn expiry(&self, payer: Address, signer: Address, permission: B256) -> U256 {
        self.session_keys
            .get(&(payer, signer, permission))
            .copied()
            .unwrap_or_default()
    }

    pub fn authorize(
        &mut self,
        payer: Address,
        signer: Address,
        permissions: &[B256],
        expiry: U256,
    ) {
        self.session_keys.extend(
            permissions
                .iter()
                .map(|&permission| ((payer, signer, permission), expiry)),
        );
    }
}

impl Vm {
    /// Returns the signer, who is the payer or a session key that holds `permission` at this block.
    pub(super) fn verify(
        &self,
        payer: Address,
        consent: &Consent,
        permission: Permission,
        message: &impl SolStruct,
    ) -> Outcome<Address> {
        let Consent::Signature(signature) = consent else {
            return Ok(payer);
        };
        let signer = recover(
            message.eip712_signing_hash(&signing::domain(CHAIN_ID, addresses::FWSS)),
            signature,
        )?;
        let allowed = signer == payer
            || self.state.expiry(payer, signer, permission.type_hash()) >= word(self.timestamp);
        require(
            allowed,
            Errors::InvalidSignature {
                expected: payer,
                actual: signer,
            },
        )?;
        Ok(signer)
    }

    /// Creations and additions draw on the same numbers, and none is ever freed.
    pub(super) fn burn_nonce(&mut self, payer: Address, nonce: U256, record: U256) -> Outcome {
        let was_free = self
            .state
            .client_nonces
            .insert((payer, nonce), record)
            .is_none();
        require(
            was_free,
            Errors::ClientDataSetAlreadyRegistered {
                clientDataSetId: nonce,
            },
        )
    }
}

/// Like `ecrecover`, it gives the zero address for a signature that no key made.
fn recover(hash: B256, signature: &[u8]) -> Outcome<Address> {
    let actual_length = U256::from(signature.len());
    require(
        signature.len() == 65,
        Errors::InvalidSignatureLength {
            expectedLength: word(65),
            actualLength: actual_length,
        },
    )?;
    let v = signature[64];
    require(
        matches!(v, 0 | 1 | 27 | 28),
        Errors::UnsupportedSignatureV { v },
    )?;
    Ok(Signature::from_raw(signature)
        .and_then(|parsed| parsed.recover_address_from_prehash(&hash))
        .unwrap_or_default())
}

pub(super) fn check_extra_data(extra_data: &[u8], max_bytes: usize) -> Outcome {
    require(!extra_data.is_empty(), Errors::ExtraDataRequired {})?;
    require(
        extra_data.len() <= max_bytes,
        Errors::ExtraDataTooLarge {
            actualSize: U256::from(extra_data.len()),
            maxAllowedSize: U256::from(max_bytes),
        },
    )
}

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

    pub fn get(&self, key: &str) -> Option<&str> {
        self.keys
            .iter()
            .rposition(|candidate| candidate == key)
            .map(|index| self.values[index].as_str())
    }

    pub(super) fn entries(&self) -> Vec<MetadataEntry> {
        self.pairs()
            .map(|(key, value)| MetadataEntry { key, value })
            .collect()
    }

    pub(super) fn check(&self, set: DataSetId, max_keys: usize) -> Outcome {
        let size = U256::from::<usize>;
        let (keys, values) = (size(self.keys.len()), size(self.values.len()));
        require(
            keys == values,
            MetadataKeyAndValueLengthMismatch {
                keysLength: keys,
                valuesLength: values,
            },
        )?;
        require(
            keys <= size(max_keys),
            Errors::TooManyMetadataKeys {
                maxAllowed: size(max_keys),
                keysLength: keys,
            },
        )?;
        for (position, (key, value)) in self.pairs().enumerate() {
            // The contract tells a key from an absent one by its value, so an empty value may be repeated.
            let repeated = (0..position)
                .any(|earlier| self.keys[earlier] == key && !self.values[earlier].is_empty());
            let (index, key_bytes, value_bytes) =
                (size(position), size(key.len()), size(value.len()));
            require(
                !repeated,
                Errors::DuplicateMetadataKey {
                    dataSetId: word(set.0),
                    key,
                },
            )?;
            require(
                key_bytes <= size(MAX_KEY_BYTES),
                Errors::MetadataKeyExceedsMaxLength {
                    index,
                    maxAllowed: size(MAX_KEY_BYTES),
                    length: key_bytes,
                },
            )?;
            require(
                value_bytes <= size(MAX_VALUE_BYTES),
                Errors::MetadataValueExceedsMaxLength {
                    index,
                    maxAllowed: size(MAX_VALUE_BYTES),
                    length: value_bytes,
                },
            )?;
        }
        Ok(())
    }
}
