//! `status`: each slot as its last run left it. It is read from the table, so its cost follows the fleet's size alone.

use std::{collections::BTreeMap, time::Duration};

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};
use slotkeeper_aws::table::{Range, Single};
use slotkeeper_domain::{
    checks::approval::{self, Proving, Scores},
    fleet::{
        controls::{Controls, Hold},
        provider::{Exclusion, Provider},
    },
    ids::{DataSetId, ProviderId, SlotIndex},
    index::Position,
    job::JobType,
    money::{
        Usdfc,
        account::{self, Account},
    },
    runs::{health::Health, record::RunRecord, state::ProviderState},
    settings::Settings,
    slots::{
        data_set::WalletSet,
        record::SlotState,
        surplus::{self, SurplusReason},
        tracked::Remark,
    },
    time::Timestamp,
};
use slotkeeper_scheduler::upkeep::upkeep;
use url::Url;

use crate::{CommandError, Request, command::StatusArgs};

/// With the longest remarks, a page of this many slots stays within the 6 MB that Lambda returns.
const SLOTS_PER_PAGE: usize = 5_000;
const MAX_PROVIDERS_PER_PAGE: usize = 500;
const MAX_SURPLUS_PER_PAGE: usize = 1_000;
/// A status is wanted most when the node is down, so it does not wait long for one.
const REFRESH_PATIENCE: Duration = Duration::from_secs(15);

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
    /// What else there is to know.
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

/// Every page, as one.
pub(super) async fn whole(request: &Request<'_>, args: StatusArgs) -> Result<Status, CommandError> {
    let mut all = status(request, args).await?;
    while let after @ Some(_) = all.next {
        all.append(
            status(
                request,
                StatusArgs {
                    after,
                    ..StatusArgs::default()
                },
            )
            .await?,
        );
    }
    Ok(all)
}

pub(super) async fn status(
    request: &Request<'_>,
    args: StatusArgs,
) -> Result<Status, CommandError> {
    let (app, table, settings) = (request.app, &request.app.table, &request.app.settings);
    let mut problems = Vec::new();
    if args.refresh && args.after.is_none() {
        match request.refresh_providers().await {
            Ok(()) => {
                let deadline = request.deadline.min(app.now() + REFRESH_PATIENCE);
                upkeep(app, table.single().await?, deadline).await?;
            }
            Err(failure) => problems.push(failure.message),
        }
    }

    let per_page =
        (SLOTS_PER_PAGE / (settings.slot_count as usize).max(1)).min(MAX_PROVIDERS_PER_PAGE);
    let page = table.page_of_providers(per_page, args.after).await?;
    let next = page.next.and(page.rows.last()).map(|last| last.address);
    // States and sets are keyed by their provider's address too, and `~` sorts after anything that follows one.
    let past = |address: Option<Address>, otherwise: &str| {
        address.map_or(otherwise.to_owned(), |it| format!("{it:#x}~"))
    };
    let range = Range::Between(past(args.after, "0"), past(next, "~"));
    let singles = [Controls::place(), Health::place()];
    let (mut states, sets, (cursor, ledgers), mut singles) = tokio::try_join!(
        table.states(range.clone()),
        table.wallet_sets_within(range.clone()),
        table.current_ledgers(range),
        table.fetch(&singles),
    )?;
    let mut proving = ledgers.proving(cursor.rules, cursor.overdue_as_of(), settings.network.epoch);
    let (controls, health) = (
        singles.single()?.unwrap_or_default(),
        singles.single::<Health>()?.unwrap_or_default(),
    );
    problems.extend(health.problem);
    if page.rows.is_empty() && args.after.is_none() && problems.is_empty() {
        problems
            .push("the providers have yet to be read; doctor shows whether they can be".to_owned());
    }

    if health.account.is_none() && problems.is_empty() && !sets.is_empty() {
        problems.push(
            "the funds and prices have yet to be read, so no cost is shown; --refresh reads them"
                .to_owned(),
        );
    }

    let providers: BTreeMap<_, _> = page
        .rows
        .into_iter()
        .map(|provider| (provider.address, provider))
        .collect();
    let surplus = surplus::surplus(&sets, &providers, settings, &controls);
    let surplus: Vec<_> = surplus
        .iter()
        .map(|found| SurplusSet::new(found, health.account.as_ref()))
        .collect();
    let mut status = Status {
        network: settings.network.name.to_string(),
        payer: settings.payer,
        generated_at: app.now(),
        slot_count: settings.slot_count,
        providers: Vec::new(),
        set_aside: Vec::new(),
        surplus_count: surplus.len(),
        surplus_monthly_cost: surplus.iter().map(|set| set.monthly_cost).sum(),
        surplus: surplus.into_iter().take(MAX_SURPLUS_PER_PAGE).collect(),
        funds: health.account.map(|account| Funds::of(&account, settings)),
        indexer: cursor.position(app.now()),
        holds: controls.holds.clone(),
        problems,
        next,
    };
    for provider in providers.into_values() {
        match provider.exclusion(settings) {
            None => {
                let state = states.remove(&provider.address).unwrap_or_default();
                let proving = proving.remove(&provider.address).unwrap_or_default();
                status.providers.push(ProviderStatus::new(
                    provider, state, proving, settings, &controls,
                ));
            }
            Some(Exclusion::Inactive) => {}
            Some(why) => status.set_aside.push(SetAside {
                id: provider.id,
                name: provider.name,
                reason: why.to_string(),
            }),
        }
    }
    status.sort();
    Ok(status)
}

impl Status {
    /// Adds the page that follows.
    pub fn append(&mut self, page: Self) {
        self.providers.extend(page.providers);
        self.set_aside.extend(page.set_aside);
        self.surplus.extend(page.surplus);
        self.surplus_count += page.surplus_count;
        self.surplus_monthly_cost = self.surplus_monthly_cost + page.surplus_monthly_cost;
        self.next = page.next;
        self.sort();
    }

    /// How many slots are in `state`.
    pub fn count(&self, state: SlotState) -> usize {
        self.providers
            .iter()
            .flat_map(|provider| &provider.slots)
            .filter(|slot| slot.state == state)
            .count()
    }

    fn sort(&mut self) {
        self.providers.sort_by_key(|provider| provider.id);
        self.set_aside.sort_by_key(|provider| provider.id);
    }
}

impl ProviderStatus {
    fn new(
        provider: Provider,
        mut state: ProviderState,
        proving: Proving,
        settings: &Settings,
        controls: &Controls,
    ) -> Self {
        let slot = |index| {
            let record = state.slots.record_mut(index).clone();
            let sent = record
                .intent
                .filter(|_| record.state == SlotState::Pending)
                .map(|intent| intent.since);
            let (state, data_set_id, remark) = (record.state, record.data_set_id, record.remark);
            SlotStatus {
                index,
                state,
                data_set_id,
                since: sent.or(record.since),
                remark,
            }
        };
        Self {
            slots: settings.slots().indexes().map(slot).collect(),
            held: controls
                .hold_on(JobType::DataSetCreation, provider.address)
                .map(|it| it.target.kind.to_string()),
            last_run: state.runs.last.remove(&JobType::DataSetCreation),
            proving,
            approval: Scores {
                storage: state.checks.storage.score(),
                retrieval: state.checks.retrieval.score(),
                proving: approval::PROVING.score(proving.challenges, proving.faults),
            },
            id: provider.id,
            address: provider.address,
            name: provider.name,
            service_url: provider.service_url,
        }
    }
}

impl SurplusSet {
    pub(super) fn new(
        (set, reason): &(&WalletSet, SurplusReason),
        account: Option<&Account>,
    ) -> Self {
        let monthly_cost = account
            .map(|account| account.prices.monthly(set.leaves))
            .unwrap_or_default();
        Self {
            data_set_id: set.id,
            provider_id: set.provider_id,
            reason: reason.to_string(),
            monthly_cost,
        }
    }
}

impl Funds {
    pub(super) fn of(account: &Account, settings: &Settings) -> Self {
        Self {
            available: account.available,
            monthly_cost: account::per_month(account.rate),
            runway_days: account.runway_days(settings.network.epoch),
        }
    }
}
