//! Reads of the payer's data sets.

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
    At, Chain, Query, REQUEST_WEIGHT,
    query::{misshapen, reverted},
    small,
};
use crate::{
    contracts::{PdpVerifier, View},
    revert::RevertKind,
};

/// The storage words behind a set's record, and about as many are behind its metadata.
const SET_WEIGHT: usize = 10;
const IDS_PER_PAGE: u64 = 500;
/// The pages that one request holds. Filecoin nodes are reported to return 4,214 ids at once.
const FIRST_PAGES: u64 = 8;
const PAGE_WEIGHT: usize = (REQUEST_WEIGHT - 1) / FIRST_PAGES as usize;
/// The most sets, ended ones included, that a wallet may list.
const MAX_WALLET_SETS: u64 = 200_000;

/// One of the payer's sets, as FWSS records it.
#[derive(Clone, Copy, Debug)]
pub struct SetInfo {
    /// Its id.
    pub id: DataSetId,
    /// The payer's number for it.
    pub client_id: ClientDataSetId,
    /// Its provider's id.
    pub provider_id: ProviderId,
    /// Its provider's address.
    pub provider: Address,
    /// Whether `pdpEndEpoch` is set.
    pub ended: bool,
    /// Fees that are charged with its next piece or its end, such as that for its creation while it is empty.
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

/// The first pages of the list of the payer's sets, and how long it is.
pub struct WalletStart {
    length: u64,
    pages: Vec<Vec<U256>>,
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
        let (payer, number) = (self.payer, U256::from(id.0));
        let record = Query::call(
            self.contracts.view,
            &View::getDataSetCall { dataSetId: number },
        );
        record.weighing(SET_WEIGHT).try_map(move |record| {
            if record.dataSetId != number {
                return Err(misshapen("getDataSet"));
            }
            // An unknown or deleted set reads as zeros, which would look unended.
            let exists = !record.pdpRailId.is_zero() && record.payer == payer;
            Ok(exists.then_some(SetInfo {
                id,
                client_id: ClientDataSetId(record.clientDataSetId),
                provider_id: ProviderId(small(record.providerId)?),
                provider: record.serviceProvider,
                ended: !record.pdpEndEpoch.is_zero(),
                fees_owed: Usdfc(record.pendingOneTimePayments.to()),
            }))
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

    /// The standing of the set that `client_id` created as `id`. After a reorg, `id` may be another set's.
    pub fn chain_state(&self, id: DataSetId, client_id: ClientDataSetId) -> Query<ChainState> {
        let reads = self
            .spent(client_id.0)
            .and(self.data_set(id))
            .and(self.leaves(id));
        reads.try_map(move |((spent, info), leaves)| match (info, leaves) {
            _ if spent.is_none_or(|spent| spent.set != id) => Ok(ChainState::Unborn),
            (Some(SetInfo { ended: true, .. }), _) | (None, None) => Ok(ChainState::Over),
            (Some(_), Some(leaves)) => Ok(ChainState::Unended { leaves }),
            _ => Err(Failure::new(
                Reason::NodeBadAnswer,
                format!("FWSS and PDPVerifier disagree on whether set {id} exists"),
            )),
        })
    }

    /// What a `clientDataSetId` or an add nonce was spent on, if it was. The contract never forgets.
    pub fn spent(&self, number: U256) -> Query<Option<UsedNumber>> {
        Query::call(
            self.contracts.view,
            &View::clientNoncesCall {
                payer: self.payer,
                nonce: number,
            },
        )
        .try_map(|word| {
            let (next_piece, set) = (small(word >> 128)?, small(word & U256::from(u128::MAX))?);
            Ok((set != 0).then(|| UsedNumber {
                set: DataSetId(set),
                last_piece: next_piece.checked_sub(1).map(PieceId),
            }))
        })
    }

    /// The start of the list of the payer's sets, which for most wallets is all of it.
    pub fn wallet_start(&self) -> Query<WalletStart> {
        self.first_wallet_pages(1)
    }

    /// The ids of all the payer's sets, in rising order. A deletion reorders the list, so all come from one block.
    pub async fn wallet_ids(&self, at: At) -> Result<(Epoch, Vec<DataSetId>), Failure> {
        let (block, start) = self.read(at, self.first_wallet_pages(FIRST_PAGES)).await?;
        Ok((block, self.rest_of_wallet(block, start).await?))
    }

    /// The ids of all the payer's sets at `block`, where `start` was read, in rising order.
    pub async fn rest_of_wallet(
        &self,
        block: Epoch,
        start: WalletStart,
    ) -> Result<Vec<DataSetId>, Failure> {
        let WalletStart {
            length,
            pages: mut listed,
        } = start;
        if length > MAX_WALLET_SETS {
            let message =
                format!("the wallet lists {length} data sets, and the limit is {MAX_WALLET_SETS}");
            return Err(Failure::new(Reason::WalletTooLarge, message));
        }
        let unread = listed.len() as u64..length.div_ceil(IDS_PER_PAGE);
        listed.extend(
            self.read_each(block, unread.map(|page| self.wallet_page(page)).collect())
                .await?,
        );

        let mut ids = listed
            .into_iter()
            .flatten()
            .map(|id| small(id).map(DataSetId))
            .collect::<Result<Vec<_>, _>>()?;
        ids.sort_unstable();
        ids.dedup();
        if ids.len() as u64 != length {
            return Err(Failure::new(
                Reason::NodeBadAnswer,
                format!(
                    "the node listed {} of the wallet's {length} sets",
                    ids.len()
                ),
            ));
        }
        Ok(ids)
    }

    fn first_wallet_pages(&self, count: u64) -> Query<WalletStart> {
        let length = Query::call(
            self.contracts.view,
            &View::getClientDataSetsLengthCall { payer: self.payer },
        );
        let pages = Query::all((0..count).map(|page| self.wallet_page(page)));
        length
            .try_map(small)
            .and(pages)
            .map(|(length, pages)| WalletStart { length, pages })
    }

    fn wallet_page(&self, page: u64) -> Query<Vec<U256>> {
        let offset = U256::from(page * IDS_PER_PAGE);
        let call = View::clientDataSetsCall {
            payer: self.payer,
            offset,
            limit: U256::from(IDS_PER_PAGE),
        };
        Query::call(self.contracts.view, &call).weighing(PAGE_WEIGHT)
    }

    fn metadata(&self, id: DataSetId) -> Query<Metadata> {
        let call = View::getAllDataSetMetadataCall {
            dataSetId: U256::from(id.0),
        };
        Query::call(self.contracts.view, &call)
            .weighing(SET_WEIGHT)
            .try_map(|entries| {
                let paired = entries.keys.len() == entries.values.len();
                paired
                    .then(|| entries.keys.into_iter().zip(entries.values).collect())
                    .ok_or(misshapen("the metadata read"))
            })
    }

    /// `None` once the set is deleted. Unlike a count of its pieces, this costs the same for any set.
    fn leaves(&self, id: DataSetId) -> Query<Option<u64>> {
        type Call = PdpVerifier::getDataSetLeafCountCall;
        Query::attempt(
            self.contracts.verifier,
            &Call {
                setId: U256::from(id.0),
            },
        )
        .try_map(|answer| match answer {
            Ok(leaves) => small(leaves).map(Some),
            Err(revert) if revert.kind() == RevertKind::NotLive => Ok(None),
            Err(revert) => Err(reverted::<Call>(&revert)),
        })
    }
}
