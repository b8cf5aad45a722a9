//! Reading the provider registry, and keeping one schedule for each provider and job type.

use std::collections::BTreeMap;

use alloy_primitives::Address;
use slotkeeper_domain::{
    failure::{Failure, Reason},
    fleet::{
        Fleet,
        controls::{Controls, Hold, Target},
        provider::{self, Provider},
    },
    runs::schedule::Schedule,
    slots::surplus,
    time::Timestamp,
};
use slotkeeper_filecoin::chain::Chain;
use tracing::{info, warn};
use uuid::Uuid;

use crate::{
    App,
    inventory::{self, Mode},
};

/// Refreshes the providers if that is due, and otherwise brings the schedules in line with settings that have changed.
pub async fn refresh_if_due(
    app: &App,
    fleet: Option<Fleet>,
    deadline: Timestamp,
) -> Result<(), Failure> {
    let Some(fleet) = fleet.filter(|fleet| fleet.serves(&app.settings)) else {
        return refresh(app, deadline).await;
    };
    if fleet.settings_digest != settings_digest(app) {
        reconcile_schedules(app, &app.table.providers().await?).await?;
        app.table
            .write_each(vec![app.table.put(&Fleet {
                settings_digest: settings_digest(app),
                ..fleet
            })])
            .await?;
    }
    let due = app.now() >= fleet.refreshed_at + app.settings.providers_refresh_interval;
    if due {
        refresh(app, deadline).await
    } else {
        Ok(())
    }
}

/// Reads the registry. If that fails or lists nobody, the last good list stays.
pub async fn refresh(app: &App, deadline: Timestamp) -> Result<(), Failure> {
    let unfinished = || {
        Failure::new(
            Reason::NodeTimedOut,
            "the registry and the wallet are not yet read to the end",
        )
    };
    app.until(deadline, read_and_store(app, deadline))
        .await
        .unwrap_or_else(|| Err(unfinished()))
}

async fn read_and_store(app: &App, deadline: Timestamp) -> Result<(), Failure> {
    let chain = app.discover(deadline).await?;
    let registered = provider::one_per_address(chain.registrations().await?);
    if !registered.values().any(|provider| provider.active) {
        return Err(Failure::new(
            Reason::NodeBadAnswer,
            "the registry lists no active provider",
        ));
    }
    let looked_before = app
        .table
        .single::<Fleet>()
        .await?
        .is_some_and(|fleet| fleet.had_first_look);
    if !looked_before {
        first_look(app, &chain).await?;
    }

    let mut providers = app.table.providers().await?;
    let changed: Vec<_> = registered
        .into_values()
        .filter(|it| providers.get(&it.address) != Some(it))
        .collect();
    app.table
        .write_each(
            changed
                .iter()
                .map(|provider| app.table.put(provider))
                .collect(),
        )
        .await?;
    providers.extend(
        changed
            .into_iter()
            .map(|provider| (provider.address, provider)),
    );
    reconcile_schedules(app, &providers).await?;

    info!(
        event = "providers_refreshed",
        providers = providers.len(),
        "Read the provider registry"
    );
    let fleet = Fleet {
        contracts: chain.contracts(),
        refreshed_at: app.now(),
        settings_digest: settings_digest(app),
        had_first_look: looked_before || app.settings.slot_count > 0,
    };
    app.table.write_each(vec![app.table.put(&fleet)]).await
}

/// Reads the whole wallet once, before any run can, and pauses if the configured version looks mistyped.
async fn first_look(app: &App, chain: &Chain) -> Result<(), Failure> {
    let mut sets = inventory::survey(app, chain, chain.head(), Mode::Store).await?;
    sets.extend(app.table.wallet_sets(None).await?);
    if let Some(reason) = surplus::version_mismatch(&sets, app.settings.slots()) {
        warn!(event = "started_paused", "{reason}");
        let hold = Hold {
            target: Target::EVERYTHING,
            reason: Some(format!("{reason}, and then resume")),
            by: Some("slotkeeper".into()),
            at: app.now(),
        };
        app.table
            .modify(|controls: &mut Controls| controls.set(hold.clone()))
            .await?;
    }
    Ok(())
}

async fn reconcile_schedules(
    app: &App,
    providers: &BTreeMap<Address, Provider>,
) -> Result<(), Failure> {
    let (settings, table, now) = (&app.settings, &app.table, app.now());
    let stored = table
        .schedules()
        .await?
        .into_iter()
        .filter(|schedule| schedule.job.interval().is_some());
    let mut stored: BTreeMap<_, _> = stored
        .map(|it| ((it.job.sp_address, it.job.job_type), it))
        .collect();

    let mut writes = Vec::new();
    for provider in providers
        .values()
        .filter(|provider| provider.exclusion(settings).is_none())
    {
        for &job_type in &settings.enabled_jobs {
            let interval = settings.timing(job_type).interval;
            let due_at = |due| {
                table.put(&Schedule::repeating(
                    job_type,
                    provider.address,
                    interval,
                    due,
                ))
            };
            match stored.remove(&(provider.address, job_type)) {
                None => writes.push(due_at(now + settings.schedule_phase).when_absent()),
                Some(old) if old.job.interval() != Some(interval) => {
                    writes.push(due_at(old.due.min(now + interval)))
                }
                Some(_) => {}
            }
        }
    }
    writes.extend(stored.values().map(|unwanted| table.unschedule(unwanted)));
    table.write_each(writes).await
}

/// Changes whenever a setting does that decides which schedules there are.
fn settings_digest(app: &App) -> Uuid {
    let settings = &app.settings;
    let jobs: Vec<_> = settings
        .enabled_jobs
        .iter()
        .map(|&job| (job, settings.timing(job).interval))
        .collect();
    let inputs = (
        jobs,
        settings.only_approved,
        &settings.blocked_ids,
        &settings.blocked_addresses,
    );
    settings
        .scope()
        .key("settings")
        .part(format_args!("{inputs:?}"))
        .uuid()
}
