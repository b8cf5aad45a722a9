//! Recording that a data set has ended, and marking all its deals as cleaned up.
//!
//! This takes many transactions, and may be cut short after any of them:
//!
//! 1. The end is recorded. Every write of a live deal is conditional on there being no such record,
//!    so none can join the set from here on.
//! 2. The set's deals are marked, and their pieces leave the list that retrievals pick from.
//! 3. The set leaves the two lists that are compared with the chain: the sets that have deals, and
//!    the payer's unended sets. Until then, each comparison finds its end and calls this again.

use slotkeeper_domain::{
    checks::deal::{Deal, EndedSet},
    failure::Failure,
    ids::DataSetId,
    time::Timestamp,
};

use super::{deals::deals_of, ended_sets::set_with_deals_key};
use crate::{
    rows::slots::set_key,
    table::{Page, Select, Table, Write, Written},
};

/// How many deals are in memory at once.
const DEALS_PER_PAGE: usize = 1_000;

impl Table {
    /// Records that a set has ended, marks its deals, and returns how many this call marked.
    pub async fn record_end(&self, ended: &EndedSet) -> Result<usize, Failure> {
        let set = ended.data_set_id;
        let record = self.put(ended).when_absent();
        let ended_at = match self.transact(&[record]).await? {
            Written::All => ended.retired_at,
            // An earlier call has recorded it, and its time stands.
            Written::Refused(_) => self.ended_at(set).await?,
        };
        let marked = self.clean_up_deals_of(set, ended_at).await?;
        let deletions = vec![
            Write::delete(set_with_deals_key(set)),
            Write::delete(set_key(ended.sp_address, set)),
        ];
        self.write_each(deletions).await?;
        Ok(marked)
    }

    /// Marks each page before it reads the next, so a call that is cut short has still made
    /// progress.
    async fn clean_up_deals_of(&self, set: DataSetId, at: Timestamp) -> Result<usize, Failure> {
        let deals = Select::partition(deals_of(Some(set))).limit(DEALS_PER_PAGE);
        let mut marked = 0;
        let mut after = None;
        loop {
            let page: Page<Deal> = self.page(deals.clone().resume(after)).await?;
            let mut writes = Vec::new();
            for deal in page.rows.iter().filter(|deal| !deal.cleaned_up) {
                writes.extend(self.mark_cleaned_up(deal.sp_address, set, deal.id, at));
                marked += 1;
            }
            self.write_each(writes).await?;
            if page.next.is_none() {
                return Ok(marked);
            }
            after = page.next;
        }
    }
}
