//! `status`: each slot as its last run left it.
//!
//! Unless it is asked to refresh, it reads only the table. So it works while the node is down, and
//! its cost depends only on the number of providers and slots.

use std::{collections::BTreeMap, time::Duration};

use alloy_primitives::Address;
use clap::Args;
use serde::{Deserialize, Serialize};
use slotkeeper_aws::table::{Range, Single};
use slotkeeper_domain::{
    checks::approval::{self, Proving, Scores},
    failure::Failure,
    fleet::{
        controls::Controls,
        provider::{Exclusion, Provider},
    },
    ids::SlotIndex,
    index::Cursor,
    job::JobType,
    runs::{health::Health, state::ProviderState},
    settings::Settings,
    slots::{data_set::WalletSet, record::SlotState, surplus},
};
use slotkeeper_reports::{
    Answer, page,
    paging::Pager,
    status::{Funds, ProviderStatus, SetAside, SlotStatus, Status, SurplusSet},
};
use slotkeeper_runtime::App;
use slotkeeper_scheduler::upkeep::upkeep;

use crate::request::Request;

/// With the longest remarks, a page of this many slots stays within the 6 MB that Lambda returns.
const SLOTS_PER_PAGE: usize = 5_000;
const MAX_PROVIDERS_PER_PAGE: usize = 500;
const MAX_SURPLUS_PER_PAGE: usize = 1_000;
/// A status is wanted most when the node is down, so a refresh does not wait long for it.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(15);

const NO_PROVIDERS: &str = "the providers have yet to be read; doctor shows whether they can be";
const NO_PRICES: &str =
    "the funds and prices have yet to be read, so no cost is shown; --refresh reads them";

/// How to show the status.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
pub struct StatusArgs {
    /// Read the funds and the wallet's sets now. A deployed stack otherwise reads them every
    /// 15 minutes
    #[arg(long)]
    pub refresh: bool,
    /// Give a web page
    #[arg(long)]
    pub html: bool,
    /// Give the content of a CloudWatch custom widget.
    #[arg(skip)]
    pub widget: bool,
    /// The `next` of the page before.
    #[arg(skip)]
    pub after: Option<Address>,
}

/// What the table holds about one page of providers.
struct Stored {
    providers: BTreeMap<Address, Provider>,
    next: Option<Address>,
    states: BTreeMap<Address, ProviderState>,
    proving: BTreeMap<Address, Proving>,
    sets: Vec<WalletSet>,
    cursor: Cursor,
    controls: Controls,
    health: Health,
}

/// One page of the status, or HTML made from every page.
pub(super) async fn status(request: &Request<'_>, args: StatusArgs) -> Result<Answer, Failure> {
    let read_page = |after| status_page(request, args.refresh, after);
    if !args.widget && !args.html {
        return Ok(read_page(args.after).await?.into());
    }
    let status = Pager::new(args.after, read_page).join().await?;
    let html = if args.widget {
        page::widget(&status)
    } else {
        page::document(&status)
    };
    Ok(html.into())
}

async fn status_page(
    request: &Request<'_>,
    refresh: bool,
    after: Option<Address>,
) -> Result<Status, Failure> {
    let is_first_page = after.is_none();
    let mut problems = Vec::new();
    if refresh && is_first_page {
        match request.refresh_providers().await {
            Ok(()) => refresh_wallet(request).await?,
            Err(failure) => problems.push(failure.message),
        }
    }

    let stored = read_stored(request.app, after).await?;
    problems.extend(stored.health.problem.clone());
    // A failure explains why something is missing, so that is only mentioned where there is none.
    if problems.is_empty() {
        if is_first_page && stored.providers.is_empty() {
            problems.push(NO_PROVIDERS.to_owned());
        } else if stored.health.account.is_none() && !stored.sets.is_empty() {
            problems.push(NO_PRICES.to_owned());
        }
    }
    Ok(build_status(request.app, stored, problems))
}

/// Reads the funds and the payer's sets from the chain into the table.
async fn refresh_wallet(request: &Request<'_>) -> Result<(), Failure> {
    let app = request.app;
    let deadline = request.deadline.min(app.now() + REFRESH_TIMEOUT);
    let health = app.table.single().await?;
    upkeep(app, health, deadline).await?;
    Ok(())
}

async fn read_stored(app: &App, after: Option<Address>) -> Result<Stored, Failure> {
    let table = &app.table;
    let slot_count = (app.settings.slot_count as usize).max(1);
    let limit = (SLOTS_PER_PAGE / slot_count).min(MAX_PROVIDERS_PER_PAGE);
    let page = table.page_of_providers(limit, after).await?;
    let last = page.rows.last().map(|provider| provider.address);
    let next = page.next.and(last);

    let range = Range::of_providers(after, next);
    let single_keys = [Controls::single_key(), Health::single_key()];
    let (states, sets, (cursor, ledgers), mut singles) = tokio::try_join!(
        table.states(range.clone()),
        table.wallet_sets_within(range.clone()),
        table.current_ledgers(range),
        table.fetch(&single_keys),
    )?;
    let epoch = app.settings.network.epoch;
    Ok(Stored {
        providers: page.rows.into_iter().map(|it| (it.address, it)).collect(),
        next,
        states,
        proving: ledgers.proving(cursor.rules, cursor.overdue_as_of(), epoch),
        sets,
        cursor,
        controls: singles.single()?.unwrap_or_default(),
        health: singles.single()?.unwrap_or_default(),
    })
}

fn build_status(app: &App, mut stored: Stored, problems: Vec<String>) -> Status {
    let settings = &app.settings;
    let surplus = surplus_sets(&stored, settings);

    let mut providers = Vec::new();
    let mut set_aside = Vec::new();
    for (address, provider) in stored.providers {
        match provider.exclusion(settings) {
            None => {
                let state = stored.states.remove(&address).unwrap_or_default();
                let proving = stored.proving.remove(&address).unwrap_or_default();
                let controls = &stored.controls;
                providers.push(provider_status(
                    provider, state, proving, settings, controls,
                ));
            }
            Some(Exclusion::Inactive) => {}
            Some(exclusion) => set_aside.push(SetAside {
                id: provider.id,
                name: provider.name,
                reason: exclusion.to_string(),
            }),
        }
    }

    let mut status = Status {
        network: settings.network.name.to_string(),
        payer: settings.payer,
        generated_at: app.now(),
        slot_count: settings.slot_count,
        providers,
        set_aside,
        surplus_count: surplus.len(),
        surplus_monthly_cost: surplus.iter().map(|set| set.monthly_cost).sum(),
        surplus: surplus.into_iter().take(MAX_SURPLUS_PER_PAGE).collect(),
        funds: stored.health.account.map(|it| Funds::of(&it, settings)),
        indexer: stored.cursor.position(app.now()),
        holds: stored.controls.holds,
        problems,
        next: stored.next,
    };
    status.sort();
    status
}

fn surplus_sets(stored: &Stored, settings: &Settings) -> Vec<SurplusSet> {
    let account = stored.health.account.as_ref();
    let found = surplus::surplus(&stored.sets, &stored.providers, settings, &stored.controls);
    found
        .iter()
        .map(|(set, reason)| SurplusSet::new(set, reason, account))
        .collect()
}

fn provider_status(
    provider: Provider,
    mut state: ProviderState,
    proving: Proving,
    settings: &Settings,
    controls: &Controls,
) -> ProviderStatus {
    let mut slots = Vec::new();
    for index in settings.slots().indexes() {
        slots.push(slot_status(&mut state, index));
    }
    let hold = controls.hold_on(JobType::DataSetCreation, provider.address);
    ProviderStatus {
        id: provider.id,
        address: provider.address,
        name: provider.name,
        service_url: provider.service_url,
        held: hold.map(|hold| hold.target.kind.to_string()),
        slots,
        last_run: state.runs.last.remove(&JobType::DataSetCreation),
        proving,
        approval: Scores {
            storage: state.checks.storage.score(),
            retrieval: state.checks.retrieval.score(),
            proving: approval::PROVING.score(proving.challenges, proving.faults),
        },
    }
}

fn slot_status(state: &mut ProviderState, index: SlotIndex) -> SlotStatus {
    let record = state.slots.record_mut(index).clone();
    let since = match record.intent {
        Some(intent) if record.state == SlotState::Pending => Some(intent.since),
        _ => record.since,
    };
    SlotStatus {
        index,
        state: record.state,
        data_set_id: record.data_set_id,
        since,
        remark: record.remark,
    }
}
