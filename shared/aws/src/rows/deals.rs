//! Deal rows, and the retirement of the sets that hold them.
//!
//! A set can have more deals than a transaction has room for. So one row retires the set, and every reader and writer
//! here honours it at once. The deals' own marks follow in pages.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};
use slotkeeper_domain::{
    checks::deal::{Deal, EndedSet},
    failure::Failure,
    ids::{DataSetId, DealId},
    natural_key::Scope,
    time::Timestamp,
};

use super::{stored_pieces::stored_piece_key, wallet::set_key};
use crate::table::{
    Key, ListPosition, MAX_WRITES, Page, Row, Select, Table, Write, Written, ordered,
};

const DEALS: &str = "deals";
const RETIRED: &str = "retired";
const WITH_DEALS: &str = "sets-with-deals";

/// A set whose Deal rows will need marking when it ends. The row goes once they are all marked.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetWithDeals {
    /// The set.
    pub data_set_id: DataSetId,
    /// Its provider.
    pub sp_address: Address,
}

/// A set's deals share a partition, so that a consistent read finds them all.
fn deals_of(set: Option<DataSetId>) -> String {
    set.map_or_else(|| DEALS.to_owned(), |set| format!("{DEALS}#{set}"))
}

fn deal_key(set: DataSetId, deal: DealId) -> Key {
    Key::new(deals_of(Some(set)), deal)
}

fn ended_set_key(set: DataSetId) -> Key {
    Key::new(RETIRED, ordered(set.0))
}

impl Row for Deal {
    fn key(&self, _: Scope) -> Key {
        Key::new(deals_of(self.data_set_id), self.id)
    }

    fn listing(&self) -> Option<ListPosition> {
        Some(ListPosition {
            name: DEALS,
            provider: Some(self.sp_address),
            at: self.created_at,
        })
    }
}

impl Row for EndedSet {
    fn key(&self, _: Scope) -> Key {
        ended_set_key(self.data_set_id)
    }
}

impl Row for SetWithDeals {
    fn key(&self, _: Scope) -> Key {
        Key::new(WITH_DEALS, ordered(self.data_set_id.0))
    }
}

impl Table {
    /// Stores deals with different ids. Saving one again updates it, and never takes back `cleanedUp`.
    pub async fn save_deals(&self, deals: &[Deal]) -> Result<(), Failure> {
        let mut by_set = BTreeMap::<_, Vec<_>>::new();
        deals
            .iter()
            .for_each(|deal| by_set.entry(deal.data_set_id).or_default().push(deal));
        for (set, deals) in by_set {
            for deals in deals.chunks((MAX_WRITES - 2) / 2) {
                self.save_deals_of(set, deals).await?;
            }
        }
        Ok(())
    }

    async fn save_deals_of(&self, set: Option<DataSetId>, deals: &[&Deal]) -> Result<(), Failure> {
        let upsert = |deal: &Deal| match deal.cleaned_up {
            true => self.merge(deal, &["cleanedUpAt"]),
            false => self.merge(deal, &["cleanedUp"]),
        };
        let mut writes: Vec<_> = deals.iter().map(|deal| upsert(deal)).collect();
        let Some(set) = set else {
            return self.write_each(writes).await;
        };
        writes.extend(
            deals
                .iter()
                .filter(|deal| deal.piece_id.is_some())
                .map(|deal| self.hold(deal)),
        );
        writes.extend(self.unless_retired(set, deals[0].sp_address));
        if self.transact(&writes).await? == Written::All {
            return Ok(());
        }
        let retired_at = self.retired_at(set).await?;
        self.write_each(
            deals
                .iter()
                .map(|&deal| upsert(&deal.clone().cleaned_up(retired_at)))
                .collect(),
        )
        .await
    }

    /// One deal as it is stored, which may be before its set's retirement has marked it.
    pub async fn deal(&self, set: DataSetId, id: DealId) -> Result<Option<Deal>, Failure> {
        self.get(&deal_key(set, id)).await
    }

    /// The writes that replace a deal's row, which was stored under the set `before`, for the holder of its lease.
    ///
    /// They are refused if its set is retired and it is not cleaned up.
    pub fn replace_deal(&self, deal: &Deal, before: Option<DataSetId>) -> Vec<Write> {
        let mut writes = vec![self.put(deal), self.hold(deal)];
        let moved_from = before.filter(|_| before != deal.data_set_id);
        writes.extend(moved_from.map(|set| Write::delete(deal_key(set, deal.id))));
        let open_set = deal.data_set_id.filter(|_| !deal.cleaned_up);
        writes.extend(
            open_set
                .into_iter()
                .flat_map(|set| self.unless_retired(set, deal.sp_address)),
        );
        writes
    }

    /// The writes that mark a deal as cleaned up. They belong in one transaction.
    pub fn clean_up(
        &self,
        provider: Address,
        set: DataSetId,
        deal: DealId,
        at: Timestamp,
    ) -> [Write; 2] {
        let update = "SET cleanedUp = :yes, cleanedUpAt = if_not_exists(cleanedUpAt, :at)";
        let mark = Write::update(deal_key(set, deal), update).when("attribute_exists(pk)");
        [
            mark.with(":yes", true).with(":at", at),
            Write::delete(stored_piece_key(provider, deal)),
        ]
    }

    fn hold(&self, deal: &Deal) -> Write {
        deal.stored_piece().map_or_else(
            || Write::delete(stored_piece_key(deal.sp_address, deal.id)),
            |it| self.put(&it),
        )
    }

    fn unless_retired(&self, set: DataSetId, sp_address: Address) -> [Write; 2] {
        [
            Write::check(ended_set_key(set)).when_absent(),
            self.put(&SetWithDeals {
                data_set_id: set,
                sp_address,
            }),
        ]
    }

    /// Deals, newest first: all of them, one provider's, or one set's in no particular order.
    pub async fn deals(
        &self,
        provider: Option<Address>,
        set: Option<DataSetId>,
        limit: usize,
        after: Option<String>,
    ) -> Result<Page<Deal>, Failure> {
        let select = set.map_or_else(
            || Select::list(DEALS, provider),
            |_| Select::partition(deals_of(set)),
        );
        let mut page: Page<Deal> = self
            .page(select.backwards().resume(after).limit(limit))
            .await?;
        let sets: BTreeSet<_> = page
            .rows
            .iter()
            .filter(|it| !it.cleaned_up)
            .filter_map(|it| it.data_set_id)
            .collect();
        let mut retired = BTreeMap::new();
        for sets in Vec::from_iter(sets).chunks(MAX_WRITES) {
            let mut fetched = self
                .fetch(&sets.iter().copied().map(ended_set_key).collect::<Vec<_>>())
                .await?;
            for &set in sets {
                retired.extend(
                    fetched
                        .take::<EndedSet>(&ended_set_key(set))?
                        .map(|it| (set, it.retired_at)),
                );
            }
        }
        let honour = |deal: Deal| match deal.data_set_id.and_then(|set| retired.get(&set)) {
            Some(&retired_at) => deal.cleaned_up(retired_at),
            None => deal,
        };
        page.rows = page.rows.into_iter().map(honour).collect();
        Ok(page)
    }

    /// Retires a set that has ended, marks its deals, and returns how many this call marked.
    ///
    /// The set leaves the inventory last, so whoever looks next finds the work of a call that was cut short.
    pub async fn record_end(&self, ended: &EndedSet) -> Result<usize, Failure> {
        let &EndedSet {
            data_set_id: set,
            sp_address,
            ..
        } = ended;
        let retired_at = match self.transact(&[self.put(ended).when_absent()]).await? {
            Written::All => ended.retired_at,
            Written::Refused(_) => self.retired_at(set).await?,
        };
        let (mut marked, mut after) = (0, None);
        loop {
            let page: Page<Deal> = self
                .page(
                    Select::partition(deals_of(Some(set)))
                        .resume(after)
                        .limit(1_000),
                )
                .await?;
            let unmarked: Vec<_> = page.rows.iter().filter(|deal| !deal.cleaned_up).collect();
            marked += unmarked.len();
            let writes = unmarked
                .iter()
                .flat_map(|it| self.clean_up(it.sp_address, set, it.id, retired_at))
                .collect();
            self.write_each(writes).await?;
            after = page.next;
            if after.is_none() {
                break;
            }
        }
        let owed = SetWithDeals {
            data_set_id: set,
            sp_address,
        }
        .key(self.scope);
        self.write_each(vec![
            Write::delete(owed),
            Write::delete(set_key(sp_address, set)),
        ])
        .await?;
        Ok(marked)
    }

    /// The retired sets, in id order.
    pub async fn ended_sets(
        &self,
        limit: usize,
        after: Option<String>,
    ) -> Result<Page<EndedSet>, Failure> {
        self.page(Select::partition(RETIRED).resume(after).limit(limit))
            .await
    }

    /// The sets that have Deal rows and are not yet wholly retired.
    pub async fn sets_with_deals(&self) -> Result<Vec<SetWithDeals>, Failure> {
        self.rows(Select::partition(WITH_DEALS)).await
    }

    async fn retired_at(&self, set: DataSetId) -> Result<Timestamp, Failure> {
        let ended: Option<EndedSet> = self.get(&ended_set_key(set)).await?;
        Ok(ended.map_or_else(|| self.clock.now(), |ended| ended.retired_at))
    }
}
