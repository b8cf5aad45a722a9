//! The EIP-712 authorisations that let a provider act for the payer.
//!
//! An authorisation has no deadline and cannot be withdrawn. What makes one safe to repeat is its number, which the
//! contract accepts once.

use alloy::{
    primitives::{Address, Bytes, U256},
    signers::{SignerSync, local::PrivateKeySigner},
    sol_types::{Eip712Domain, SolStruct, SolValue, eip712_domain},
};
use slotkeeper_domain::ids::{AddNonce, ClientDataSetId, DataSetId, PieceId};

use crate::piece::PieceCid;

pub use self::messages::*;

// The names and the order of the fields are hashed, so they are the contract's.
#[allow(missing_docs)]
mod messages {
    alloy::sol! {
        #![sol(extra_derives(Debug, PartialEq, Eq))]

        struct MetadataEntry { string key; string value; }
        struct Cid { bytes data; }
        struct PieceMetadata { uint256 pieceIndex; MetadataEntry[] metadata; }

        struct CreateDataSet { uint256 clientDataSetId; address payee; MetadataEntry[] metadata; }
        struct AddPieces { uint256 clientDataSetId; uint256 nonce; Cid[] pieceData; PieceMetadata[] pieceMetadata; }
        struct SchedulePieceRemovals { uint256 clientDataSetId; uint256[] pieceIds; }
        struct TerminateService { uint256 dataSetId; }
    }
}

/// The domain that ties a signature to one contract on one chain.
pub fn domain(chain_id: u64, fwss: Address) -> Eip712Domain {
    eip712_domain! { name: "FilecoinWarmStorageService", version: "1", chain_id: chain_id, verifying_contract: fwss, }
}

/// A piece to add to a data set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewPiece {
    /// What the provider already holds.
    pub cid: PieceCid,
    /// Keys and values, signed in this order.
    pub metadata: Vec<(String, String)>,
}

/// Signs for one payer, with its own key or a session key. Each method returns the request's `extraData`.
///
/// Signing is deterministic, so a retry sends the same bytes. Metadata is signed in the order given.
#[derive(Clone, Debug)]
pub struct Authorizer {
    key: PrivateKeySigner,
    payer: Address,
    domain: Eip712Domain,
}

impl Authorizer {
    /// An authorizer for the FWSS proxy at `fwss`.
    pub fn new(key: PrivateKeySigner, payer: Address, chain_id: u64, fwss: Address) -> Self {
        Self {
            key,
            payer,
            domain: domain(chain_id, fwss),
        }
    }

    /// The address of the key, which differs from the payer's for a session key.
    pub fn address(&self) -> Address {
        self.key.address()
    }

    /// Authorises an empty data set. `payee` is the one in the registry, which may not be the provider's own address.
    pub fn create_data_set(
        &self,
        id: ClientDataSetId,
        payee: Address,
        metadata: &[(String, String)],
    ) -> Bytes {
        let signature = self.sign(&CreateDataSet {
            clientDataSetId: id.0,
            payee,
            metadata: entries(metadata),
        });
        let (keys, values) = columns(metadata);
        (self.payer, id.0, keys, values, signature)
            .abi_encode_params()
            .into()
    }

    /// Authorises adding `pieces` to the set that was created under `id`.
    pub fn add_pieces(&self, id: ClientDataSetId, nonce: AddNonce, pieces: &[NewPiece]) -> Bytes {
        let signature = self.sign(&AddPieces {
            clientDataSetId: id.0,
            nonce: nonce.0,
            pieceData: pieces
                .iter()
                .map(|piece| Cid {
                    data: piece.cid.to_bytes().into(),
                })
                .collect(),
            pieceMetadata: pieces
                .iter()
                .enumerate()
                .map(|(index, piece)| PieceMetadata {
                    pieceIndex: U256::from(index),
                    metadata: entries(&piece.metadata),
                })
                .collect(),
        });
        let (keys, values): (Vec<_>, Vec<_>) =
            pieces.iter().map(|piece| columns(&piece.metadata)).unzip();
        (nonce.0, keys, values, signature)
            .abi_encode_params()
            .into()
    }

    /// Authorises a data set with its first pieces. The contract refuses a `nonce` that equals `id`.
    pub fn create_and_add(
        &self,
        id: ClientDataSetId,
        payee: Address,
        metadata: &[(String, String)],
        nonce: AddNonce,
        pieces: &[NewPiece],
    ) -> Bytes {
        (
            self.create_data_set(id, payee, metadata),
            self.add_pieces(id, nonce, pieces),
        )
            .abi_encode_params()
            .into()
    }

    /// Authorises removing `pieces`, which must be sent in this order and without repeats.
    pub fn schedule_removals(&self, id: ClientDataSetId, pieces: &[PieceId]) -> Bytes {
        let piece_ids = pieces.iter().map(|piece| U256::from(piece.0)).collect();
        (self.sign(&SchedulePieceRemovals {
            clientDataSetId: id.0,
            pieceIds: piece_ids,
        }),)
            .abi_encode_params()
            .into()
    }

    /// Authorises the provider to end a data set at once.
    pub fn terminate(&self, id: DataSetId) -> Bytes {
        (self.sign(&TerminateService {
            dataSetId: U256::from(id.0),
        }),)
            .abi_encode_params()
            .into()
    }

    fn sign(&self, message: &impl SolStruct) -> Bytes {
        let hash = message.eip712_signing_hash(&self.domain);
        // Only a zero r or s fails, and finding a hash that gives one is as hard as breaking the curve.
        self.key
            .sign_hash_sync(&hash)
            .expect("a local key signs any hash")
            .as_bytes()
            .into()
    }
}

fn entries(metadata: &[(String, String)]) -> Vec<MetadataEntry> {
    metadata
        .iter()
        .cloned()
        .map(|(key, value)| MetadataEntry { key, value })
        .collect()
}

fn columns(metadata: &[(String, String)]) -> (Vec<String>, Vec<String>) {
    metadata.iter().cloned().unzip()
}
