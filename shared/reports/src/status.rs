//! The answer to `status`: every provider's slots, the surplus sets and the payer's funds.
//!
//! A surplus set is one that the payer is billed for although it fills no slot.

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};
use slotkeeper_domain::{
    checks::approval::{Proving, Scores},
    fleet::controls::Hold,
    ids::{DataSetId, ProviderId, SlotIndex},
    index::Position,
    money::{
        Usdfc,
        account::{self, Account},
    },
    runs::record::RunRecord,
    settings::Settings,
    slots::{data_set::WalletSet, record::SlotState, surplus::SurplusReason, tracked::Remark},
    time::Timestamp,
};
use url::Url;

use crate::paging::Paged;

/// The state of a stack, or one page of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The network's name.
    pub network: String,
    /// The payer.
    pub payer: Address,
    /// When this was put together.
    pub generated_at: Timestamp,
    /// How many slots each provider should have.
    pub slot_count: u32,
    /// The providers that get jobs, or would but for a pause or block, by id.
    pub providers: Vec<ProviderStatus>,
    /// The active providers that get none.
    pub set_aside: Vec<SetAside>,
    /// Sets that are billed and fill no slot: the first thousand of each page.
    pub surplus: Vec<SurplusSet>,
    /// How many there are.
    pub surplus_count: usize,
    /// What they all cost each month.
    pub surplus_monthly_cost: Usdfc,
    /// The payer's deposit.
    pub funds: Option<Funds>,
    /// Which blocks the proving samples cover.
    pub indexer: Position,
    /// Every pause and block.
    pub holds: Vec<Hold>,
    /// What could not be read.
    pub problems: Vec<String>,
    /// The `after` of the next page, if there may be one.
    pub next: Option<Address>,
}

/// One provider and its slots.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProviderStatus {
    /// Its id.
    pub id: ProviderId,
    /// Its address.
    pub address: Address,
    /// What it calls itself.
    pub name: String,
    /// Its server.
    pub service_url: Option<Url>,
    /// Why its slots are not being looked after, if they are not.
    pub held: Option<String>,
    /// Its slots, by index.
    pub slots: Vec<SlotStatus>,
    /// Its last `data_set_creation` run.
    pub last_run: Option<RunRecord>,
    /// Its proofs of this payer's sets.
    pub proving: Proving,
    /// How it stands against the criteria for approval.
    pub approval: Scores,
}

/// One slot.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SlotStatus {
    /// Its position.
    pub index: SlotIndex,
    /// Its state.
    pub state: SlotState,
    /// Its set.
    pub data_set_id: Option<DataSetId>,
    /// Since when it has been live, pending, or else not live.
    pub since: Option<Timestamp>,
    /// A note for the operator, such as why the slot is not live.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remark: Option<Remark>,
}

/// A provider that gets no jobs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetAside {
    /// Its id.
    pub id: ProviderId,
    /// What it calls itself.
    pub name: String,
    /// Why.
    pub reason: String,
}

/// A set that is billed and fills no slot.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SurplusSet {
    /// The set.
    pub data_set_id: DataSetId,
    /// Its provider.
    pub provider_id: ProviderId,
    /// Why it is surplus.
    pub reason: String,
    /// What it costs each month.
    pub monthly_cost: Usdfc,
}

/// The payer's deposit.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Funds {
    /// What is not locked.
    pub available: Usdfc,
    /// What all the payer's sets cost each month, without fees.
    pub monthly_cost: Usdfc,
    /// For how many days the deposit pays that, unless nothing is being paid.
    pub runway_days: Option<f64>,
}

/// Neighbouring slots of one provider that have the same remark, so that it is shown once.
#[derive(Debug)]
pub struct SharedRemark<'a> {
    /// The first of the slots.
    pub first: SlotIndex,
    /// The last of them, which may also be the first.
    pub last: SlotIndex,
    /// The first slot's remark.
    pub remark: &'a Remark,
}

impl Status {
    /// How many slots are in `state`.
    pub fn count(&self, state: SlotState) -> usize {
        self.slots().filter(|slot| slot.state == state).count()
    }

    /// The slots of all providers.
    pub fn slots(&self) -> impl Iterator<Item = &SlotStatus> {
        self.providers.iter().flat_map(|provider| &provider.slots)
    }

    /// Puts the providers in order of id. They are stored, and so paged, in order of address.
    pub fn sort(&mut self) {
        self.providers.sort_by_key(|provider| provider.id);
        self.set_aside.sort_by_key(|provider| provider.id);
    }
}

impl Paged for Status {
    type After = Address;

    fn next(&self) -> Option<Address> {
        self.next
    }

    fn append(&mut self, page: Self) {
        self.providers.extend(page.providers);
        self.set_aside.extend(page.set_aside);
        self.surplus.extend(page.surplus);
        self.surplus_count += page.surplus_count;
        self.surplus_monthly_cost = self.surplus_monthly_cost + page.surplus_monthly_cost;
        for problem in page.problems {
            if !self.problems.contains(&problem) {
                self.problems.push(problem);
            }
        }
        self.next = page.next;
        self.sort();
    }
}

impl ProviderStatus {
    /// The remarks on its slots, in order of slot.
    pub fn remarks(&self) -> Vec<SharedRemark<'_>> {
        shared_remarks(&self.slots)
    }
}

fn shared_remarks(slots: &[SlotStatus]) -> Vec<SharedRemark<'_>> {
    let mut remarks = Vec::new();
    for group in slots.chunk_by(|one, next| one.remark_text() == next.remark_text()) {
        let first = &group[0];
        let last = &group[group.len() - 1];
        if let Some(remark) = &first.remark {
            remarks.push(SharedRemark {
                first: first.index,
                last: last.index,
                remark,
            });
        }
    }
    remarks
}

impl SlotStatus {
    fn remark_text(&self) -> Option<&str> {
        self.remark.as_ref().map(|remark| remark.text.as_str())
    }
}

impl SurplusSet {
    /// Its cost is given as zero if the account, which has the prices, has yet to be read.
    pub fn new(set: &WalletSet, reason: &SurplusReason, account: Option<&Account>) -> Self {
        let monthly_cost = account.map(|account| account.prices.monthly(set.leaves));
        Self {
            data_set_id: set.id,
            provider_id: set.provider_id,
            reason: reason.to_string(),
            monthly_cost: monthly_cost.unwrap_or_default(),
        }
    }
}

impl Funds {
    /// The figures of the payer's account.
    pub fn of(account: &Account, settings: &Settings) -> Self {
        Self {
            available: account.available,
            monthly_cost: account::per_month(account.rate),
            runway_days: account.runway_days(settings.network.epoch),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn slot(index: u32, remark: Option<&str>) -> SlotStatus {
        SlotStatus {
            index: SlotIndex(index),
            state: SlotState::Live,
            data_set_id: None,
            since: None,
            remark: remark.map(|text| Remark {
                text: text.to_owned(),
                since: Timestamp::UNIX_EPOCH,
            }),
        }
    }

    #[test]
    fn only_neighbours_with_the_same_text_share_a_remark() {
        let slots = [
            slot(0, Some("late")),
            slot(1, Some("late")),
            slot(2, None),
            slot(3, Some("late")),
            slot(4, Some("dead")),
        ];
        let found: Vec<_> = shared_remarks(&slots)
            .iter()
            .map(|shared| (shared.first.0, shared.last.0, shared.remark.text.as_str()))
            .collect();
        assert_eq!(found, [(0, 1, "late"), (3, 3, "late"), (4, 4, "dead")]);
    }
}
