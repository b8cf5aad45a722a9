//! Reading the ids of all the payer's data sets.
//!
//! FWSS gives the list in pages, and a deletion reorders it. So all pages are read at one block,
//! and the result is refused unless it has exactly as many ids as the contract counts.

use alloy::primitives::U256;
use slotkeeper_domain::{
    failure::{Failure, Reason},
    ids::{DataSetId, Epoch},
};

use super::{
    Chain,
    batches::REQUEST_WEIGHT,
    blocks::At,
    query::{Query, to_u64},
};
use crate::contracts::View;

/// The ids that one call asks for.
const IDS_PER_PAGE: u64 = 500;
/// The pages that one request holds. Filecoin nodes are reported to return 4,214 ids at once.
const FIRST_PAGES: u64 = 8;
/// Lets those pages fill a request, beside the call for the length.
const PAGE_WEIGHT: usize = (REQUEST_WEIGHT - 1) / FIRST_PAGES as usize;
/// The most sets, ended ones included, that a wallet may list.
const MAX_WALLET_SETS: u64 = 200_000;

/// The first pages of the list of the payer's sets, and how long it is.
pub struct WalletStart {
    length: u64,
    pages: Vec<Vec<U256>>,
}

impl Chain {
    /// The start of the list of the payer's sets, which for most wallets is all of it.
    pub fn wallet_start(&self) -> Query<WalletStart> {
        self.first_wallet_pages(1)
    }

    /// The ids of all the payer's sets, in rising order. A deletion reorders the list, so all come
    /// from one block.
    pub async fn wallet_ids(&self, at: At) -> Result<(Epoch, Vec<DataSetId>), Failure> {
        let (block, start) = self.read(at, self.first_wallet_pages(FIRST_PAGES)).await?;
        let ids = self.rest_of_wallet(block, start).await?;
        Ok((block, ids))
    }

    /// The ids of all the payer's sets at `block`, where `start` was read, in rising order.
    pub async fn rest_of_wallet(
        &self,
        block: Epoch,
        start: WalletStart,
    ) -> Result<Vec<DataSetId>, Failure> {
        let WalletStart { length, mut pages } = start;
        if length > MAX_WALLET_SETS {
            let message =
                format!("the wallet lists {length} data sets, and the limit is {MAX_WALLET_SETS}");
            return Err(Failure::new(Reason::WalletTooLarge, message));
        }
        let unread = pages.len() as u64..length.div_ceil(IDS_PER_PAGE);
        let queries = unread.map(|page| self.wallet_page(page)).collect();
        pages.extend(self.read_each(block, queries).await?);

        let mut ids = Vec::new();
        for id in pages.into_iter().flatten() {
            ids.push(DataSetId(to_u64(id)?));
        }
        ids.sort_unstable();
        ids.dedup();
        let listed = ids.len() as u64;
        if listed != length {
            let message = format!("the node listed {listed} of the wallet's {length} sets");
            return Err(Failure::new(Reason::NodeBadAnswer, message));
        }
        Ok(ids)
    }

    fn first_wallet_pages(&self, count: u64) -> Query<WalletStart> {
        let call = View::getClientDataSetsLengthCall { payer: self.payer };
        let length = Query::call(self.contracts.view, &call).try_map(to_u64);
        let pages = Query::all((0..count).map(|page| self.wallet_page(page)));
        length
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
}
