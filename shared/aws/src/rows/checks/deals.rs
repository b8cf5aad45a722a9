//! Deal rows: one for each piece that a check has stored with a provider.
//!
//! A deal counts as cleaned up from the moment that its set is recorded as ended, even before its
//! own row is marked. Listings here show it so, and no write here can leave a live deal in an ended
//! set. Each write also keeps the deal's
//! [`StoredPiece`](slotkeeper_domain::checks::deal::StoredPiece) row in step.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::Address;
use slotkeeper_domain::{
    checks::deal::Deal,
    failure::Failure,
    ids::{DataSetId, DealId},
    natural_key::Scope,
    time::Timestamp,
};

use super::stored_pieces::stored_piece_key;
use crate::table::{Key, ListPosition, MAX_WRITES, Page, Row, Select, Table, Write, Written};

const DEALS: &str = "deals";
/// Each deal takes two writes, and two more make sure that their set has not ended.
const DEALS_PER_TRANSACTION: usize = (MAX_WRITES - 2) / 2;

/// A set's deals share a partition, so that a consistent read finds them all. So do the deals that
/// have no set.
pub(super) fn deals_of(set: Option<DataSetId>) -> String {
    match set {
        Some(set) => format!("{DEALS}#{set}"),
        None => DEALS.to_owned(),
    }
}

fn deal_key(set: DataSetId, deal: DealId) -> Key {
    Key::new(deals_of(Some(set)), deal)
}

impl Row for Deal {
    fn key(&self, _: Scope) -> Key {
        Key::new(deals_of(self.data_set_id), self.id)
    }

    fn list_position(&self) -> Option<ListPosition> {
        Some(ListPosition {
            name: DEALS,
            provider: Some(self.sp_address),
            at: self.created_at,
        })
    }
}

impl Table {
    /// Stores deals with different ids. Saving one again updates it, and never takes back
    /// `cleanedUp`.
    pub async fn save_deals(&self, deals: &[Deal]) -> Result<(), Failure> {
        let mut by_set = BTreeMap::<_, Vec<_>>::new();
        for deal in deals {
            by_set.entry(deal.data_set_id).or_default().push(deal);
        }
        for (set, deals) in by_set {
            for deals in deals.chunks(DEALS_PER_TRANSACTION) {
                self.save_deals_of(set, deals).await?;
            }
        }
        Ok(())
    }

    async fn save_deals_of(&self, set: Option<DataSetId>, deals: &[&Deal]) -> Result<(), Failure> {
        let mut writes: Vec<_> = deals.iter().map(|deal| self.upsert_deal(deal)).collect();
        let Some(set) = set else {
            return self.write_each(writes).await;
        };
        for deal in deals {
            if deal.piece_id.is_some() {
                writes.push(self.update_stored_piece(deal));
            }
        }
        writes.extend(self.unless_ended(set, deals[0].sp_address));
        if self.transact(&writes).await? == Written::All {
            return Ok(());
        }

        // The set has ended, so its deals are stored as cleaned up.
        let ended_at = self.ended_at(set).await?;
        let mut writes = Vec::new();
        for &deal in deals {
            writes.push(self.upsert_deal(&deal.clone().cleaned_up(ended_at)));
        }
        self.write_each(writes).await
    }

    /// A write that keeps the stored mark of a clean-up, and its first time.
    fn upsert_deal(&self, deal: &Deal) -> Write {
        let kept = if deal.cleaned_up {
            "cleanedUpAt"
        } else {
            "cleanedUp"
        };
        self.merge(deal, &[kept])
    }

    /// One deal as it is stored, which may be before the end of its set has marked it.
    pub async fn deal(&self, set: DataSetId, id: DealId) -> Result<Option<Deal>, Failure> {
        self.get(&deal_key(set, id)).await
    }

    /// The writes that replace a deal's row, which was stored under the set `before`, for the
    /// holder of its lease.
    ///
    /// They are refused if its set has ended and it is not cleaned up.
    pub fn replace_deal(&self, deal: &Deal, before: Option<DataSetId>) -> Vec<Write> {
        let mut writes = vec![self.put(deal), self.update_stored_piece(deal)];
        if let Some(old_set) = before
            && before != deal.data_set_id
        {
            writes.push(Write::delete(deal_key(old_set, deal.id)));
        }
        if let Some(set) = deal.data_set_id
            && !deal.cleaned_up
        {
            writes.extend(self.unless_ended(set, deal.sp_address));
        }
        writes
    }

    /// The writes that mark a deal as cleaned up. They belong in one transaction.
    pub fn mark_cleaned_up(
        &self,
        provider: Address,
        set: DataSetId,
        deal: DealId,
        at: Timestamp,
    ) -> [Write; 2] {
        let update = "SET cleanedUp = :yes, cleanedUpAt = if_not_exists(cleanedUpAt, :at)";
        let mark = Write::update(deal_key(set, deal), update)
            .when("attribute_exists(pk)")
            .with(":yes", true)
            .with(":at", at);
        [mark, Write::delete(stored_piece_key(provider, deal))]
    }

    /// The write that gives `deal` a row for its piece exactly while the provider holds one.
    fn update_stored_piece(&self, deal: &Deal) -> Write {
        match deal.stored_piece() {
            Some(piece) => self.put(&piece),
            None => Write::delete(stored_piece_key(deal.sp_address, deal.id)),
        }
    }

    /// Deals, newest first: all of them, one provider's, or one set's in no particular order.
    pub async fn deals(
        &self,
        provider: Option<Address>,
        set: Option<DataSetId>,
        limit: usize,
        after: Option<String>,
    ) -> Result<Page<Deal>, Failure> {
        let select = match set {
            Some(_) => Select::partition(deals_of(set)),
            None => Select::list(DEALS, provider),
        };
        let select = select.backwards().resume(after).limit(limit);
        let mut page = self.page(select).await?;
        page.rows = self.with_ends_applied(page.rows).await?;
        Ok(page)
    }

    /// `deals`, with those of ended sets shown as cleaned up whether or not their rows are marked
    /// yet.
    async fn with_ends_applied(&self, deals: Vec<Deal>) -> Result<Vec<Deal>, Failure> {
        let live = deals.iter().filter(|deal| !deal.cleaned_up);
        let sets: BTreeSet<_> = live.filter_map(|deal| deal.data_set_id).collect();
        let end_times = self.end_times(sets).await?;

        let mut applied = Vec::new();
        for deal in deals {
            match deal.data_set_id.and_then(|set| end_times.get(&set)) {
                Some(&ended_at) => applied.push(deal.cleaned_up(ended_at)),
                None => applied.push(deal),
            }
        }
        Ok(applied)
    }
}
