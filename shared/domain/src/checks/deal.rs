//! The stored record of a *deal*, which is one attempt to store a piece with a provider and check
//! it, and the small rows that lead to that record.
//!
//! A deal's id and its piece's nonce are derived from its run, so a run that is delivered twice
//! adds at most one piece. A deal is *cleaned up* once its piece is removed or its set has ended,
//! and nothing takes that back.

use alloy_primitives::{Address, TxHash};
use serde::{Deserialize, Serialize};

use crate::{
    failure::{Fault, Reason, Step},
    ids::{AddNonce, DataSetId, DealId, PieceId, RunId},
    natural_key::Scope,
    time::Timestamp,
};

/// One piece that was, or was to be, stored with a provider.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Deal {
    /// Derived from its natural key.
    pub id: DealId,
    /// The provider.
    pub sp_address: Address,
    /// The set that it went to, unless it failed before it had one.
    pub data_set_id: Option<DataSetId>,
    /// Its id in that set, once it is on chain.
    pub piece_id: Option<PieceId>,
    /// Its PieceCID.
    pub piece_cid: Option<String>,
    /// The CID of its content, without which it cannot be fetched from `/ipfs`.
    pub root_cid: Option<String>,
    /// The name of its content.
    pub file_name: Option<String>,
    /// The size of its content in bytes.
    pub file_size: Option<u64>,
    /// The transaction that added it.
    pub tx_hash: Option<TxHash>,
    /// How far it came.
    pub status: DealStatus,
    /// Why it failed.
    pub error_message: Option<String>,
    /// Whose doing that was, if anyone's.
    pub fault: Option<Fault>,
    /// The cause. A row that an earlier release wrote has none.
    pub reason: Option<Reason>,
    /// Its steps so far, in order. An imported deal has none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<DealStep>,
    /// When it began.
    pub created_at: Timestamp,
    /// Whether its piece is gone or given up. Once set, nothing clears it.
    #[serde(default)]
    pub cleaned_up: bool,
    /// When that was recorded.
    pub cleaned_up_at: Option<Timestamp>,
}

/// dealbot's stages of a deal.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum DealStatus {
    /// The deal has begun, and the provider does not hold the piece yet.
    #[default]
    Pending,
    /// The provider holds the piece.
    Uploaded,
    /// The provider has sent the transaction.
    PieceAdded,
    /// The piece is on chain.
    PieceConfirmed,
    /// Every check passed.
    DealCreated,
    /// A step failed.
    Failed,
}

impl DealStatus {
    /// Whether the deal has its verdict.
    pub fn is_final(self) -> bool {
        matches!(self, Self::DealCreated | Self::Failed)
    }
}

/// One step of a deal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DealStep {
    /// What the deal was doing.
    pub step: Step,
    /// How it ended.
    pub status: StepStatus,
    /// How long it took.
    pub millis: u64,
}

/// How a step ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    /// It passed.
    Success,
    /// It was left out: the network has no IPNI indexer.
    Skipped,
    /// The IPNI indexer had yet to ingest the advertisement, which counts against nobody.
    Inconclusive,
    /// It failed.
    Failed,
    /// The run's time ran out.
    TimedOut,
}

/// Where a deal was sent. It leads a second delivery to the deal's row, and later runs to a piece
/// that lands late.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    /// The deal.
    pub deal_id: DealId,
    /// Its provider.
    pub sp_address: Address,
    /// The set under which its row is stored.
    pub data_set_id: DataSetId,
    /// The piece that its row names.
    pub piece_id: Option<PieceId>,
    /// Whether its row has a verdict.
    pub finished: bool,
    /// Whether later runs still compare its row with the chain.
    pub watched: bool,
    /// When its row last changed.
    pub since: Timestamp,
}

/// The piece of a deal that is not cleaned up. These are as many as the quota allows, however long
/// the history is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredPiece {
    /// The deal.
    pub deal_id: DealId,
    /// Its provider.
    pub sp_address: Address,
    /// The set.
    pub data_set_id: DataSetId,
    /// The piece.
    pub piece: PieceId,
    /// When the deal began.
    pub created_at: Timestamp,
    /// Whether the deal passed and has a root CID, so that a retrieval may pick it.
    pub retrievable: bool,
}

/// A set that has ended. From the moment that this exists, all of the set's Deal rows count as
/// cleaned up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EndedSet {
    /// The set.
    pub data_set_id: DataSetId,
    /// Its provider.
    pub sp_address: Address,
    /// How it came to end, with the evidence if slotkeeper ended it.
    pub reason: String,
    /// When it was recorded.
    pub retired_at: Timestamp,
}

impl DealId {
    /// The deal that `run` makes with `provider`.
    pub fn of(scope: Scope, provider: Address, run: RunId) -> Self {
        let key = scope.key("scheduled-deal").address(provider).part(run);
        Self(key.uuid())
    }

    /// The nonce of its piece. No set has a part in it, so the chain can tell where the piece went
    /// from the id alone.
    pub fn nonce(self, scope: Scope) -> AddNonce {
        AddNonce(scope.key("deal-nonce").part(self).number())
    }
}

impl Deal {
    /// Its piece, unless it has none or is cleaned up.
    pub fn stored_piece(&self) -> Option<StoredPiece> {
        if self.cleaned_up {
            return None;
        }
        Some(StoredPiece {
            deal_id: self.id,
            sp_address: self.sp_address,
            data_set_id: self.data_set_id?,
            piece: self.piece_id?,
            created_at: self.created_at,
            retrievable: self.status == DealStatus::DealCreated && self.root_cid.is_some(),
        })
    }

    /// Whether the IPNI indexer has listed it. dealbot passes no deal that it has not, and notes no
    /// steps.
    pub fn was_discovered(&self) -> bool {
        let passed =
            |check: &DealStep| check.step == Step::Discover && check.status == StepStatus::Success;
        self.checks.is_empty() || self.checks.iter().any(passed)
    }

    /// The same deal, cleaned up at `time` unless it was before.
    pub fn cleaned_up(self, time: Timestamp) -> Self {
        Self {
            cleaned_up: true,
            cleaned_up_at: self.cleaned_up_at.or(Some(time)),
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    fn passed() -> Deal {
        Deal {
            data_set_id: Some(DataSetId(1)),
            piece_id: Some(PieceId(2)),
            root_cid: Some("bafy".into()),
            status: DealStatus::DealCreated,
            ..Deal::default()
        }
    }

    #[test]
    fn only_a_deal_that_passed_and_has_a_root_cid_may_be_retrieved() {
        let retrievable = |deal: Deal| deal.stored_piece().unwrap().retrievable;
        assert!(retrievable(passed()));
        assert!(!retrievable(Deal {
            root_cid: None,
            ..passed()
        }));
        assert!(!retrievable(Deal {
            status: DealStatus::Failed,
            ..passed()
        }));
    }

    #[test]
    fn a_cleaned_up_deal_has_no_piece_and_keeps_its_first_date() {
        let deal = passed().cleaned_up(at(1)).cleaned_up(at(2));
        assert_eq!(deal.stored_piece(), None);
        assert_eq!(deal.cleaned_up_at, Some(at(1)));
    }

    #[test]
    fn a_deal_was_discovered_if_that_step_passed_or_it_was_imported() {
        let with = |status| Deal {
            checks: vec![DealStep {
                step: Step::Discover,
                status,
                millis: 0,
            }],
            ..passed()
        };
        assert!(with(StepStatus::Success).was_discovered());
        assert!(!with(StepStatus::Inconclusive).was_discovered());
        assert!(passed().was_discovered());
    }
}
