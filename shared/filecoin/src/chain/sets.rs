//! Reads of one of the payer's data sets: its record in FWSS, its metadata and its size.
//!
//! FWSS answers with zeros for a set that does not exist, and a reorg can give an id to another
//! set. The reads here tell both apart from a set that is the payer's.

use alloy::primitives::{Address, U256};
use slotkeeper_domain::{
    failure::{Failure, Reason},
    ids::{ClientDataSetId, DataSetId, Epoch, PieceId, ProviderId},
    money::Usdfc,
    slots::{
        data_set::{Metadata, WalletSet},
        observation::ChainState,
    },
};

use super::{
    Chain,
    query::{Query, misshapen, to_u64},
};
use crate::contracts::View;

/// The storage words behind a set's record, and about as many are behind its metadata.
const SET_WEIGHT: usize = 10;

/// One of the payer's sets, as FWSS records it.
#[derive(Clone, Copy, Debug)]
pub struct SetInfo {
    /// The id that PDPVerifier gave it.
    pub id: DataSetId,
    /// The payer's number for it.
    pub client_id: ClientDataSetId,
    /// Its provider's id.
    pub provider_id: ProviderId,
    /// Its provider's address.
    pub provider: Address,
    /// Whether `pdpEndEpoch` is set.
    pub ended: bool,
    /// Fees that are charged with its next piece or its end, such as that for its creation while it
    /// is empty.
    pub fees_owed: Usdfc,
}

/// What one of the payer's numbers was spent on.
#[derive(Clone, Copy, Debug)]
pub struct UsedNumber {
    /// The set that it created, or added to.
    pub set: DataSetId,
    /// The last piece that it added, if it was an add nonce.
    pub last_piece: Option<PieceId>,
}

impl SetInfo {
    fn described(self, (metadata, leaves): (Metadata, Option<u64>), seen: Epoch) -> WalletSet {
        let Self {
            id,
            client_id,
            provider_id,
            provider,
            ..
        } = self;
        WalletSet {
            id,
            client_id,
            provider_id,
            provider,
            metadata,
            leaves: leaves.unwrap_or_default(),
            seen,
        }
    }
}

impl Chain {
    /// A set's record, or `None` if there is no such set or it is another payer's.
    pub fn data_set(&self, id: DataSetId) -> Query<Option<SetInfo>> {
        let payer = self.payer;
        let number = U256::from(id.0);
        let call = View::getDataSetCall { dataSetId: number };
        let record = Query::call(self.contracts.view, &call);
        record.weighing(SET_WEIGHT).try_map(move |record| {
            if record.dataSetId != number {
                return Err(misshapen("getDataSet"));
            }
            // An unknown or deleted set reads as zeros, which would look unended.
            let exists = !record.pdpRailId.is_zero() && record.payer == payer;
            let info = SetInfo {
                id,
                client_id: ClientDataSetId(record.clientDataSetId),
                provider_id: ProviderId(to_u64(record.providerId)?),
                provider: record.serviceProvider,
                ended: !record.pdpEndEpoch.is_zero(),
                fees_owed: Usdfc(record.pendingOneTimePayments.to()),
            };
            Ok(exists.then_some(info))
        })
    }

    /// The rest of what there is to know about a set that existed at `seen`.
    pub fn describe(&self, info: SetInfo, seen: Epoch) -> Query<WalletSet> {
        self.metadata(info.id)
            .and(self.leaves(info.id))
            .map(move |details| info.described(details, seen))
    }

    /// A set's record and description together, which saves a request where there are few sets.
    pub fn wallet_set(&self, id: DataSetId, seen: Epoch) -> Query<Option<WalletSet>> {
        let details = self.metadata(id).and(self.leaves(id));
        self.data_set(id)
            .and(details)
            .map(move |(info, details)| Some(info?.described(details, seen)))
    }

    /// The state of the set that `client_id` created as `id`. After a reorg, `id` may be another
    /// set's.
    pub fn chain_state(&self, id: DataSetId, client_id: ClientDataSetId) -> Query<ChainState> {
        let spent = self.used_number(client_id.0);
        let reads = spent.and(self.data_set(id)).and(self.leaves(id));
        reads.try_map(move |((spent, info), leaves)| {
            if spent.is_none_or(|spent| spent.set != id) {
                return Ok(ChainState::Unborn);
            }
            match (info, leaves) {
                (Some(SetInfo { ended: true, .. }), _) | (None, None) => Ok(ChainState::Over),
                (Some(_), Some(leaves)) => Ok(ChainState::Unended { leaves }),
                _ => {
                    let message =
                        format!("FWSS and PDPVerifier disagree on whether set {id} exists");
                    Err(Failure::new(Reason::NodeBadAnswer, message))
                }
            }
        })
    }

    /// What a `clientDataSetId` or an add nonce was spent on, if it was. The contract never
    /// forgets.
    pub fn used_number(&self, number: U256) -> Query<Option<UsedNumber>> {
        let call = View::clientNoncesCall {
            payer: self.payer,
            nonce: number,
        };
        Query::call(self.contracts.view, &call).try_map(read_used_number)
    }

    fn metadata(&self, id: DataSetId) -> Query<Metadata> {
        let call = View::getAllDataSetMetadataCall {
            dataSetId: U256::from(id.0),
        };
        let entries = Query::call(self.contracts.view, &call).weighing(SET_WEIGHT);
        entries.try_map(|entries| {
            if entries.keys.len() != entries.values.len() {
                return Err(misshapen("the metadata read"));
            }
            Ok(entries.keys.into_iter().zip(entries.values).collect())
        })
    }
}

/// The word's low half is the set's id, or 0 for an unspent number. Its high half is the id after
/// the last piece added.
fn read_used_number(word: U256) -> Result<Option<UsedNumber>, Failure> {
    let next_piece = to_u64(word >> u128::BITS)?;
    let set = to_u64(word & U256::from(u128::MAX))?;
    if set == 0 {
        return Ok(None);
    }
    Ok(Some(UsedNumber {
        set: DataSetId(set),
        last_piece: next_piece.checked_sub(1).map(PieceId),
    }))
}
