//! The record of one data set, as FWSS, PDPVerifier and Filecoin Pay know it together.
//!
//! This is data only. The modules that create, change and end a set keep its parts consistent.

use std::sync::Arc;

use alloy::primitives::{Address, U256};
use imbl::{OrdMap, OrdSet};
use slotkeeper_domain::ids::{DataSetId, PieceId, ProviderId};
use slotkeeper_filecoin::piece::PieceCid;

use super::metadata::Metadata;

/// A data set. Its rail has the same id, since the sandbox has no other rails.
#[derive(Clone)]
pub struct DataSet {
    pub id: DataSetId,
    pub payer: Address,
    pub payee: Address,
    pub provider: ProviderId,
    pub service_provider: Address,
    /// The nonce that the payer signed to create it.
    pub client_id: U256,
    pub metadata: Arc<Metadata>,
    pub created: u64,
    pub pieces: OrdMap<PieceId, Arc<Piece>>,
    pub next_piece: u64,
    /// The size of its live pieces, in leaves of 32 bytes.
    pub leaves: u64,
    /// The pieces that are to be removed when the next proving period opens.
    pub removals: Vec<PieceId>,
    pub rail: Rail,
    /// Fees that the next change of rate will take from the reserve.
    pub pending_fees: U256,
    pub proving: Proving,
    pub ended_by: Option<Ender>,
    pub deleted: bool,
}

pub struct Piece {
    pub cid: PieceCid,
    pub added: u64,
}

/// Who terminated a data set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Ender {
    /// The payer, with a transaction of its own.
    Payer,
    /// The provider, relaying a signature of the payer or its session key.
    Relay,
    /// The provider, unasked.
    Provider,
}

/// The stream of payments for one data set.
#[derive(Clone, Copy, Default)]
pub struct Rail {
    pub rate: U256,
    /// For how many epochs ahead the rate is locked.
    pub period: U256,
    /// The fixed lockup, which is FWSS's lifecycle reserve.
    pub reserve: U256,
    pub end_epoch: Option<u64>,
    /// What earlier rates locked, up to `rate_since`.
    pub(super) streamed: U256,
    pub(super) rate_since: u64,
}

/// Where a set is in its schedule of proofs.
#[derive(Clone, Default)]
pub struct Proving {
    pub activation: Option<u64>,
    /// The last epoch of the open period.
    pub deadline: Option<u64>,
    pub proven_this_period: bool,
    pub proven_periods: OrdSet<u64>,
    /// The epoch of the last proof, or of the creation.
    pub last_proven: u64,
}
