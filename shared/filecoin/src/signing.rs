//! The EIP-712 authorisations that let a provider act for the payer.
//!
//! The provider sends the transaction and pays its gas. The payer only signs a message, which goes
//! to the contract as `extraData`. An authorisation has no deadline and cannot be withdrawn. What
//! makes one safe to repeat is its number, which the contract accepts once.

use std::sync::Arc;

use alloy::{
    primitives::{Address, B256, Bytes, Signature, U256},
    signers::Signer,
    sol_types::{Eip712Domain, SolStruct, SolValue, eip712_domain},
};
use slotkeeper_domain::{
    failure::{Failure, Reason},
    ids::{AddNonce, ClientDataSetId, DataSetId, PieceId},
};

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
        struct AddPieces {
            uint256 clientDataSetId;
            uint256 nonce;
            Cid[] pieceData;
            PieceMetadata[] pieceMetadata;
        }
        struct SchedulePieceRemovals { uint256 clientDataSetId; uint256[] pieceIds; }
        struct TerminateService { uint256 dataSetId; }
    }
}

/// The domain that ties a signature to one contract on one chain.
pub fn domain(chain_id: u64, fwss: Address) -> Eip712Domain {
    eip712_domain! {
        name: "FilecoinWarmStorageService",
        version: "1",
        chain_id: chain_id,
        verifying_contract: fwss,
    }
}

/// A piece to add to a data set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewPiece {
    /// What the provider already holds.
    pub cid: PieceCid,
    /// Keys and values, signed in this order.
    pub metadata: Vec<(String, String)>,
}

/// Anything that signs: a key in memory, or a service that holds one and may be slow or fail.
#[derive(Clone)]
pub struct SigningKey(Arc<dyn Signer + Send + Sync>);

impl SigningKey {
    /// A key that signs with `signer`.
    pub fn new(signer: impl Signer + Send + Sync + 'static) -> Self {
        Self(Arc::new(signer))
    }

    /// The address that its signatures recover to.
    pub fn address(&self) -> Address {
        self.0.address()
    }

    /// Signs `hash`. A failure is the payer's, and never a provider's.
    pub(crate) async fn sign(&self, hash: B256) -> Result<Signature, Failure> {
        self.0.sign_hash(&hash).await.map_err(|error| {
            let message = format!("the key {:#x} did not sign: {error}", self.address());
            Failure::new(Reason::PayerKey, message).with_source(error)
        })
    }
}

/// Signs for one payer, with its own key or a session key.
///
/// Each method returns the `extraData` of a request. Metadata is signed in the order given.
#[derive(Clone)]
pub struct Authorizer {
    key: SigningKey,
    payer: Address,
    domain: Eip712Domain,
}

impl Authorizer {
    /// An authorizer for the FWSS proxy at `fwss`.
    pub fn new(key: SigningKey, payer: Address, chain_id: u64, fwss: Address) -> Self {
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

    /// Authorises an empty data set. `payee` is the one in the registry, which may not be the
    /// provider's own address.
    pub async fn create_data_set(
        &self,
        id: ClientDataSetId,
        payee: Address,
        metadata: &[(String, String)],
    ) -> Result<Bytes, Failure> {
        let message = CreateDataSet {
            clientDataSetId: id.0,
            payee,
            metadata: entries(metadata),
        };
        let signature = self.sign(message).await?;
        let (keys, values) = columns(metadata);
        let extra_data = (self.payer, id.0, keys, values, signature);
        Ok(extra_data.abi_encode_params().into())
    }

    /// Authorises adding `pieces` to the set that was created under `id`.
    pub async fn add_pieces(
        &self,
        id: ClientDataSetId,
        nonce: AddNonce,
        pieces: &[NewPiece],
    ) -> Result<Bytes, Failure> {
        let mut message = AddPieces {
            clientDataSetId: id.0,
            nonce: nonce.0,
            pieceData: Vec::new(),
            pieceMetadata: Vec::new(),
        };
        for (index, piece) in pieces.iter().enumerate() {
            let data = piece.cid.to_bytes().into();
            message.pieceData.push(Cid { data });
            message.pieceMetadata.push(PieceMetadata {
                pieceIndex: U256::from(index),
                metadata: entries(&piece.metadata),
            });
        }
        let signature = self.sign(message).await?;
        let metadata = pieces.iter().map(|piece| columns(&piece.metadata));
        let (keys, values): (Vec<_>, Vec<_>) = metadata.unzip();
        let extra_data = (nonce.0, keys, values, signature);
        Ok(extra_data.abi_encode_params().into())
    }

    /// Authorises a data set with its first pieces. The contract refuses a `nonce` equal to `id`.
    pub async fn create_and_add(
        &self,
        id: ClientDataSetId,
        payee: Address,
        metadata: &[(String, String)],
        nonce: AddNonce,
        pieces: &[NewPiece],
    ) -> Result<Bytes, Failure> {
        let extra_data = tokio::try_join!(
            self.create_data_set(id, payee, metadata),
            self.add_pieces(id, nonce, pieces),
        )?;
        Ok(extra_data.abi_encode_params().into())
    }

    /// Authorises removing `pieces`, which must be sent in this order and without repeats.
    pub async fn schedule_removals(
        &self,
        id: ClientDataSetId,
        pieces: &[PieceId],
    ) -> Result<Bytes, Failure> {
        let message = SchedulePieceRemovals {
            clientDataSetId: id.0,
            pieceIds: pieces.iter().map(|piece| U256::from(piece.0)).collect(),
        };
        let signature = self.sign(message).await?;
        Ok((signature,).abi_encode_params().into())
    }

    /// Authorises the provider to end a data set at once.
    pub async fn terminate(&self, id: DataSetId) -> Result<Bytes, Failure> {
        let message = TerminateService {
            dataSetId: U256::from(id.0),
        };
        let signature = self.sign(message).await?;
        Ok((signature,).abi_encode_params().into())
    }

    async fn sign(&self, message: impl SolStruct) -> Result<Bytes, Failure> {
        let hash = message.eip712_signing_hash(&self.domain);
        let signature = self.key.sign(hash).await?;
        Ok(signature.as_bytes().into())
    }
}

fn entries(metadata: &[(String, String)]) -> Vec<MetadataEntry> {
    metadata
        .iter()
        .cloned()
        .map(|(key, value)| MetadataEntry { key, value })
        .collect()
}

/// The keys and the values apart, as the contract takes them in `extraData`.
fn columns(metadata: &[(String, String)]) -> (Vec<String>, Vec<String>) {
    metadata.iter().cloned().unzip()
}
