//! Events of the payer's sets, and their natural keys.

use std::collections::{BTreeMap, HashMap};

use alloy_primitives::{Address, B256, Bytes, TxHash};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Block, Correction};
use crate::{
    ids::{DataSetId, Epoch, PieceId, ProviderId},
    natural_key::Scope,
    slots::data_set::Metadata,
};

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
        /// Who did.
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
        /// How many.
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

/// A fact as the node reports it, of any payer's set.
#[derive(Clone, Debug)]
pub struct LoggedFact {
    /// The block.
    pub block: Block,
    /// The transaction.
    pub tx_hash: TxHash,
    /// The contract.
    pub emitter: Address,
    /// The set, unless the log is too misshapen to name one or to show whose it is.
    pub set: Option<DataSetId>,
    /// What it says.
    pub fact: Fact,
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

/// One of the payer's sets. Most logs do not name the payer, so this row is what tells them from other payers'.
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
        if let Self::PossessionProven { challenges } = *self {
            challenges
        } else {
            0
        }
    }

    /// The periods that it says were faulted.
    pub(super) fn faulted_periods(&self) -> u64 {
        if let Self::ProvingFault { periods, .. } = *self {
            periods
        } else {
            0
        }
    }

    /// Whether a contract can state it twice in one transaction. It allows each of the others only once.
    fn can_repeat(&self) -> bool {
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
            order: u32::MAX as usize,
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
            .filter(|event| matches!(event.fact, Fact::Undecodable { .. }))
            .count() as u64
    }
}

impl FollowedSet {
    /// The id of the row for `set`.
    pub fn id(scope: Scope, set: DataSetId) -> Uuid {
        scope.key("followed-set").part(set).uuid()
    }
}

/// The payer's events among one block's `sightings`, in order. The sets that they create join `followed`.
///
/// The key is the kind, the set, the transaction, the piece, and how many such facts the contract had already stated
/// in that transaction. So a fact that repeats gets two rows, and a piece that both contracts announce gets one.
/// A fact that no contract can state twice is taken once, however often and at whichever index the node lists it.
pub fn attribute(
    scope: Scope,
    logged_facts: &[LoggedFact],
    followed: &mut BTreeMap<DataSetId, FollowedSet>,
) -> Vec<Event> {
    let mut events = Vec::<Event>::new();
    let mut stated = HashMap::<_, Vec<&Fact>>::new();
    let mut places = HashMap::new();
    for &LoggedFact {
        block,
        tx_hash,
        emitter,
        set,
        ref fact,
    } in logged_facts
    {
        let sp_address = match (fact, set.map(|set| followed.get(&set))) {
            (
                &Fact::DataSetCreated {
                    payer,
                    service_provider,
                    ..
                },
                _,
            ) if payer == scope.payer => Some(service_provider),
            (Fact::DataSetCreated { .. }, _) | (_, Some(None)) => continue,
            (_, known) => known.flatten().map(|set| set.sp_address),
        };
        let key = scope
            .key("event")
            .part(fact)
            .optional(set)
            .part(tx_hash)
            .optional(fact.piece());
        let key = if matches!(fact, Fact::Undecodable { .. }) {
            key.address(emitter)
        } else {
            key
        };
        let earlier = stated.entry((emitter, key.uuid())).or_default();
        if !fact.can_repeat() && earlier.contains(&fact) {
            continue;
        }
        let id = key.part(earlier.len()).uuid();
        earlier.push(fact);
        let order = *places.entry(id).or_insert(events.len());
        let event = Event {
            id,
            fact: fact.clone(),
            data_set_id: set,
            sp_address,
            block: block.number,
            order,
            tx_hash,
        };
        followed.extend(event.created_set().map(|set| (set.data_set_id, set)));
        match events.get_mut(order) {
            None => events.push(event),
            // Only FWSS gives a piece's metadata.
            Some(first) if matches!(fact, Fact::PieceAdded { metadata, .. } if !metadata.is_empty()) => {
                *first = event
            }
            Some(_) => {}
        }
    }
    events
}
