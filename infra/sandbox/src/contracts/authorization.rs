//! Who may act for a payer: the payer itself, or a session key that it has given a permission.
//!
//! A provider sends the transaction, and the payer's EIP-712 signature travels in its `extraData`.
//! Signatures are really recovered, and each nonce can be spent only once.

use alloy::{
    primitives::{Address, B256, Bytes, Signature, U256, b256},
    sol_types::{SolStruct, SolValue},
};
use slotkeeper_filecoin::{contracts::Errors, signing};

use super::{
    addresses,
    failure::{Failure, Outcome, require},
    solidity::word,
    state::State,
    version::FwssVersion,
    vm::{CHAIN_ID, Vm},
};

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
    /// The Unix time until which `signer` has `permission` from `payer`, or 0.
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
        for &permission in permissions {
            self.session_keys
                .insert((payer, signer, permission), expiry);
        }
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
        let domain = signing::domain(CHAIN_ID, addresses::FWSS);
        let signer = recover(message.eip712_signing_hash(&domain), signature)?;
        let expiry = self.state.expiry(payer, signer, permission.type_hash());
        let allowed = signer == payer || expiry >= word(self.timestamp);
        let error = Errors::InvalidSignature {
            expected: payer,
            actual: signer,
        };
        require(allowed, error)?;
        Ok(signer)
    }

    /// Creations and additions draw on the same numbers, and none is ever freed.
    pub(super) fn spend_nonce(&mut self, payer: Address, nonce: U256, record: U256) -> Outcome {
        let earlier_use = self.state.client_nonces.insert((payer, nonce), record);
        let error = Errors::ClientDataSetAlreadyRegistered {
            clientDataSetId: nonce,
        };
        require(earlier_use.is_none(), error)
    }
}

/// Like `ecrecover`, it gives the zero address for a signature that no key made.
fn recover(hash: B256, signature: &[u8]) -> Outcome<Address> {
    let actual_length = U256::from(signature.len());
    let error = Errors::InvalidSignatureLength {
        expectedLength: word(65),
        actualLength: actual_length,
    };
    require(signature.len() == 65, error)?;
    let v = signature[64];
    let error = Errors::UnsupportedSignatureV { v };
    require(matches!(v, 0 | 1 | 27 | 28), error)?;
    let Ok(parsed) = Signature::from_raw(signature) else {
        return Ok(Address::ZERO);
    };
    let signer = parsed.recover_address_from_prehash(&hash);
    Ok(signer.unwrap_or_default())
}

pub(super) fn check_extra_data(extra_data: &[u8], max_bytes: usize) -> Outcome {
    require(!extra_data.is_empty(), Errors::ExtraDataRequired {})?;
    let error = Errors::ExtraDataTooLarge {
        actualSize: U256::from(extra_data.len()),
        maxAllowedSize: U256::from(max_bytes),
    };
    require(extra_data.len() <= max_bytes, error)
}

impl Consent {
    /// Reads the `extraData` of a removal or a termination.
    pub fn decode(extra_data: &[u8], fwss: FwssVersion) -> Outcome<Self> {
        check_extra_data(extra_data, fwss.max_consent_bytes())?;
        Bytes::abi_decode(extra_data)
            .map(Self::Signature)
            .map_err(|_| Failure::EMPTY_REVERT)
    }
}
