//! The events of the payer's sets, as they are stored.
//!
//! A [`Fact`] is what a log says. An [`Event`] is a fact about one of the payer's sets, with its
//! place on the chain and an id that stays the same however often the log is read.

use alloy_primitives::{Address, B256, Bytes, TxHash};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::correction::Correction;
use crate::{
    ids::{DataSetId, Epoch, PieceId, ProviderId},
    natural_key::Scope,
    slots::data_set::Metadata,
};

/// Sorts a correction after every log of its block.
const CORRECTION_ORDER: usize = u32::MAX as usize;

/// What a log says of a set. A log about several pieces says one of these for each.
#[derive(Clone, Debug, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
#[serde(
    tag = "kind",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
#[strum(serialize_all = "snake_case")]
pub enum Fact {
    /// The set was created.
    DataSetCreated {
        /// Who pays for it.
        payer: Address,
        /// Its provider's id.
        provider_id: ProviderId,
        /// Its provider's address.
        service_provider: Address,
        /// Its keys and values.
        metadata: Metadata,
    },
    /// Its payment was given an end, by whatever route.
    PaymentTerminated {
        /// The last epoch that is paid for.
        end_epoch: Epoch,
    },
    /// The payer or the provider asked for that.
    ServiceTerminated {
        /// The account that asked.
        approver: Address,
    },
    /// Its provider gave it up without a termination.
    DataSetAbandoned,
    /// It no longer exists.
    DataSetDeleted,
    /// Its last piece went, so it is no longer proved.
    DataSetEmptied,
    /// It gained a piece.
    PieceAdded {
        /// The piece.
        piece_id: PieceId,
        /// Its CID.
        piece_cid: String,
        /// Its keys and values.
        metadata: Metadata,
    },
    /// A piece is to go. PDPVerifier says so from version 3.5.0 on.
    PieceRemovalScheduled {
        /// The piece.
        piece_id: PieceId,
    },
    /// A piece went.
    PieceRemoved {
        /// The piece.
        piece_id: PieceId,
    },
    /// A proving period began.
    ProvingPeriodOpened {
        /// When its proof falls due, unless the set is empty.
        challenge_epoch: Option<Epoch>,
    },
    /// Its provider proved that it holds the data.
    PossessionProven {
        /// How many challenges it answered.
        challenges: u64,
    },
    /// Periods passed without a proof.
    ProvingFault {
        /// How many periods in a row.
        periods: u64,
        /// The deadline of the first.
        deadline: Epoch,
    },
    /// The log has the signature of a known event and not its shape.
    Undecodable {
        /// The contract.
        emitter: Address,
        /// Its topics.
        topics: Vec<B256>,
        /// The start of its data.
        data: Bytes,
    },
    /// The contracts' state shows what no log does. This comes from no transaction.
    Correction(Correction),
}

/// A fact of one of the payer's sets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    /// Derived from its natural key, so a replay or a move to another block leaves it the same.
    pub id: Uuid,
    /// What happened.
    #[serde(flatten)]
    pub fact: Fact,
    /// The set. Only an undecodable log can lack one.
    pub data_set_id: Option<DataSetId>,
    /// The set's provider.
    pub sp_address: Option<Address>,
    /// The block.
    pub block: Epoch,
    /// Its place among the payer's events of that block.
    pub order: usize,
    /// The transaction.
    pub tx_hash: TxHash,
}

/// One of the payer's sets. Most logs do not name the payer, so this row is what tells them from
/// other payers'.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FollowedSet {
    /// The set.
    pub data_set_id: DataSetId,
    /// Its provider.
    pub sp_address: Address,
    /// Its keys and values, which are not read for a set that had ended before it was found.
    pub metadata: Metadata,
}

impl Fact {
    /// Whether the set is over.
    pub fn ends_the_set(&self) -> bool {
        matches!(
            self,
            Self::PaymentTerminated { .. } | Self::DataSetAbandoned | Self::DataSetDeleted
        )
    }

    /// The challenges that it says were answered.
    pub(super) fn answered_challenges(&self) -> u64 {
        match *self {
            Self::PossessionProven { challenges } => challenges,
            _ => 0,
        }
    }

    /// The periods that it says were faulted.
    pub(super) fn faulted_periods(&self) -> u64 {
        match *self {
            Self::ProvingFault { periods, .. } => periods,
            _ => 0,
        }
    }

    /// Whether it adds a piece and gives its metadata. Both contracts announce a piece, and only
    /// FWSS does that.
    pub(super) fn has_piece_metadata(&self) -> bool {
        matches!(self, Self::PieceAdded { metadata, .. } if !metadata.is_empty())
    }

    pub(super) fn is_undecodable(&self) -> bool {
        matches!(self, Self::Undecodable { .. })
    }

    /// Whether a contract can state it twice in one transaction. It allows each of the others only
    /// once.
    pub(super) fn can_repeat(&self) -> bool {
        matches!(self, Self::DataSetEmptied | Self::Undecodable { .. })
    }

    /// The piece that it is about.
    pub fn piece(&self) -> Option<PieceId> {
        match *self {
            Self::PieceAdded { piece_id, .. }
            | Self::PieceRemovalScheduled { piece_id }
            | Self::PieceRemoved { piece_id } => Some(piece_id),
            _ => None,
        }
    }
}

impl Event {
    /// The row for `correction`, which comes after every other event of `block`.
    pub fn correcting(
        scope: Scope,
        set: DataSetId,
        provider: Address,
        block: Epoch,
        correction: Correction,
    ) -> Self {
        Self {
            id: scope.key("correction").part(set).part(block).uuid(),
            fact: Fact::Correction(correction),
            data_set_id: Some(set),
            sp_address: Some(provider),
            block,
            order: CORRECTION_ORDER,
            tx_hash: TxHash::ZERO,
        }
    }

    /// The correction that it is.
    pub fn correction(&self) -> Option<&Correction> {
        if let Fact::Correction(correction) = &self.fact {
            Some(correction)
        } else {
            None
        }
    }

    /// The set that is followed because of this event.
    pub fn created_set(&self) -> Option<FollowedSet> {
        let metadata = match &self.fact {
            Fact::DataSetCreated { metadata, .. } => metadata,
            Fact::Correction(correction) => correction.metadata.as_ref()?,
            _ => return None,
        };
        Some(FollowedSet {
            data_set_id: self.data_set_id?,
            sp_address: self.sp_address?,
            metadata: metadata.clone(),
        })
    }

    /// How many of `events` are undecodable logs.
    pub fn count_undecodable(events: &[Self]) -> u64 {
        events
            .iter()
            .filter(|event| event.fact.is_undecodable())
            .count() as u64
    }
}

impl FollowedSet {
    /// The id of the row for `set`.
    pub fn id(scope: Scope, set: DataSetId) -> Uuid {
        scope.key("followed-set").part(set).uuid()
    }
}
