//! Upkeep: the periodic reading of the whole wallet and all providers' slots.
//!
//! It brings the inventory (the table's copy of the payer's data sets) up to date, reads the
//! payer's funds and session key, and counts what needs an operator's attention. The result is the
//! one [`Health`] row, which the metrics and `status` report. If the node fails, the row says so
//! and the counts are still taken from the table.

use std::{collections::BTreeMap, time::Duration};

use alloy_primitives::Address;
use slotkeeper_aws::table::Range;
use slotkeeper_domain::{
    failure::Failure,
    fleet::controls::Controls,
    job::JobType,
    runs::{gauges::Gauges, health::Health, state::ProviderState},
    slots::surplus,
    time::{MINUTE, Timestamp},
};
use slotkeeper_filecoin::chain::At;
use slotkeeper_runtime::{
    App, audit,
    inventory::{self, Mode},
};
use tracing::error;

/// How long a result is used before the wallet is read again.
const INTERVAL: Duration = MINUTE.saturating_mul(15);

type ProviderStates = BTreeMap<Address, ProviderState>;

/// The health as last checked, or checked now if that was long ago.
pub(crate) async fn upkeep_if_due(
    app: &App,
    last: Option<Health>,
    deadline: Timestamp,
) -> Result<Health, Failure> {
    match last {
        Some(health) if app.now() < health.checked_at + INTERVAL => Ok(health),
        last => upkeep(app, last, deadline).await,
    }
}

/// Brings the inventory up to date and takes the gauges. Those are taken even when the node is
/// down.
pub async fn upkeep(
    app: &App,
    last: Option<Health>,
    deadline: Timestamp,
) -> Result<Health, Failure> {
    let table = &app.table;
    let mut health = last.unwrap_or_default();
    let states = table.states(Range::All).await?;

    let reading = read_wallet(app, &states, &mut health, deadline);
    health.problem = match app.until(deadline, reading).await {
        Some(Ok(())) => None,
        Some(Err(failure)) => Some(failure.message),
        None => Some("the wallet is not yet read to the end".to_owned()),
    };
    if let Some(problem) = &health.problem {
        error!(event = "wallet_upkeep_failed", "{problem}");
    }

    health.gauges = take_gauges(app, &states).await?;
    health.checked_at = app.now();
    table.write_each(vec![table.put(&health)]).await?;
    Ok(health)
}

/// Counts the surplus sets, and the troubles of the providers whose slots are being kept.
async fn take_gauges(app: &App, states: &ProviderStates) -> Result<Gauges, Failure> {
    let table = &app.table;
    let (providers, sets, controls) =
        tokio::try_join!(table.providers(), table.wallet_sets(None), table.single())?;
    let controls: Controls = controls.unwrap_or_default();

    let mut kept = Vec::new();
    for provider in providers.values() {
        let hold = controls.hold_on(JobType::DataSetCreation, provider.address);
        if provider.gets_jobs(&app.settings, &controls) && hold.is_none() {
            kept.extend(states.get(&provider.address));
        }
    }
    let mut gauges = Gauges::of(kept.into_iter(), &app.settings, app.now());
    gauges.surplus_sets = surplus::surplus(&sets, &providers, &app.settings, &controls).len();
    Ok(gauges)
}

/// Updates `health` as it goes, so what was read before a failure or the deadline is kept.
async fn read_wallet(
    app: &App,
    states: &ProviderStates,
    health: &mut Health,
    deadline: Timestamp,
) -> Result<(), Failure> {
    let chain = app.discover(deadline).await?;
    let signer = latest_signer(states);
    // A failure to read the account must not keep the inventory from being updated.
    let query = chain.account().and(chain.session(signer)).fallible();
    let (head, payer) = chain.read(At::Head, query).await?;
    if let Ok((account, session)) = &payer {
        health.account = Some(account.clone());
        health.session.clone_from(session);
    }
    inventory::survey(app, &chain, head, Mode::Store).await?;
    health.audited_through = audit::audit(app, &chain, health.audited_through).await?;
    payer.map(drop)
}

/// The session key that the handler used last. The scheduler holds no key of its own.
fn latest_signer(states: &ProviderStates) -> Option<Address> {
    let observed_at = |state: &&ProviderState| state.runs.head.map(|seen| seen.at);
    let latest = states.values().max_by_key(observed_at)?;
    let session = latest.runs.session.as_ref()?;
    Some(session.signer)
}
