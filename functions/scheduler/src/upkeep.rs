//! The periodic look at the whole wallet and all slots, which feeds the alarms.

use std::{collections::BTreeMap, time::Duration};

use alloy_primitives::Address;
use slotkeeper_aws::table::Range;
use slotkeeper_domain::{
    failure::{Failure, Reason},
    fleet::controls::Controls,
    index::{Cursor, Position},
    job::JobType,
    runs::{gauges::Gauges, health::Health, state::ProviderState},
    slots::surplus,
    time::{self, DAY, MINUTE, Timestamp},
};
use slotkeeper_filecoin::chain::At;
use slotkeeper_runtime::{
    App, audit,
    inventory::{self, Mode},
};
use tracing::error;

const INTERVAL: Duration = MINUTE.saturating_mul(15);
/// A session key's remaining days are a metric only below this, since each metric is billed while it has data.
const KEY_WATCH_DAYS: f64 = 30.0;

/// The health as last checked, or checked now if that was long ago.
pub async fn upkeep_if_due(
    app: &App,
    last: Option<Health>,
    deadline: Timestamp,
) -> Result<Health, Failure> {
    match last {
        Some(health) if app.now() < health.checked_at + INTERVAL => Ok(health),
        last => upkeep(app, last, deadline).await,
    }
}

/// Brings the inventory up to date and takes the gauges. Those are taken even when the node is down.
pub async fn upkeep(
    app: &App,
    last: Option<Health>,
    deadline: Timestamp,
) -> Result<Health, Failure> {
    let (table, mut health) = (&app.table, last.unwrap_or_default());
    let states = table.states(Range::All).await?;
    let read = app
        .until(deadline, read_wallet(app, &states, &mut health, deadline))
        .await;
    let read = read.unwrap_or_else(|| {
        Err(Failure::new(
            Reason::NodeTimedOut,
            "the wallet is not yet read to the end",
        ))
    });
    health.problem = read.err().map(|failure| failure.message);
    if let Some(problem) = &health.problem {
        error!(event = "wallet_upkeep_failed", "{problem}");
    }

    let (providers, sets, controls) =
        tokio::try_join!(table.providers(), table.wallet_sets(None), table.single())?;
    let controls: Controls = controls.unwrap_or_default();
    let wanted = providers.values().filter(|provider| {
        let is_paused = controls
            .hold_on(JobType::DataSetCreation, provider.address)
            .is_some();
        provider.gets_jobs(&app.settings, &controls) && !is_paused
    });
    health.checked_at = app.now();
    health.gauges = Gauges {
        surplus_sets: surplus::surplus(&sets, &providers, &app.settings, &controls).len(),
        ..Gauges::of(
            wanted.filter_map(|provider| states.get(&provider.address)),
            &app.settings,
            app.now(),
        )
    };
    table.write_each(vec![table.put(&health)]).await?;
    Ok(health)
}

async fn read_wallet(
    app: &App,
    states: &BTreeMap<Address, ProviderState>,
    health: &mut Health,
    deadline: Timestamp,
) -> Result<(), Failure> {
    let chain = app.discover(deadline).await?;
    // This function has no key, so it follows the one that signed last.
    let latest = states
        .values()
        .max_by_key(|state| state.runs.head.map(|seen| seen.at));
    let signer = latest.and_then(|state| Some(state.runs.session.as_ref()?.signer));
    let payer = chain.account().and(chain.session(signer)).fallible();
    let (head, payer) = chain.read(At::Head, payer).await?;
    if let Ok((account, session)) = &payer {
        health.account = Some(account.clone());
        health.session.clone_from(session);
    }
    inventory::survey(app, &chain, head, Mode::Store).await?;
    health.audited_through = audit::audit(app, &chain, health.audited_through).await?;
    payer.map(drop)
}

/// Emits the gauges. `slots_overdue` goes out on every tick, so its absence is what the silence alarm watches.
pub fn emit_gauges(
    app: &App,
    Health {
        account,
        session,
        gauges,
        ..
    }: &Health,
) {
    let now = app.now();
    let runway = account
        .as_ref()
        .and_then(|account| account.runway_days(app.settings.network.epoch));
    let key_expiry = session
        .as_ref()
        .map(|session| session.lapses(&app.settings.permissions()));
    let key_days = key_expiry.map(|expiry| time::between(now, expiry).div_duration_f64(DAY));
    let if_any = |count: usize| (count > 0).then_some(count as f64);
    let values = [
        ("slots_overdue", Some(gauges.overdue_slots as f64)),
        ("runway_days", runway),
        (
            "session_key_days",
            key_days.filter(|&days| days < KEY_WATCH_DAYS),
        ),
        ("surplus_sets", if_any(gauges.surplus_sets)),
        ("providers_capped", if_any(gauges.capped_providers)),
        ("providers_losing_sets", if_any(gauges.losing_providers)),
    ];
    let values: Vec<_> = values
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
        .collect();
    app.metrics.emit(now, &[], &values);
}

/// Emits the index's lag. The scheduler does it, so the alarm also notices an indexer that does not run.
pub fn emit_lag(app: &App, cursor: &Cursor) {
    let lag = cursor.position(app.now()).lag_seconds;
    if let Some(lag) = lag.filter(|&lag| lag > Position::TOLERATED_LAG_SECONDS) {
        app.metrics
            .emit(app.now(), &[], &[("index_lag_seconds", lag as f64)]);
    }
}
