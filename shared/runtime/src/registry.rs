//! Copying the on-chain provider registry into the table, with a schedule for each provider.
//!
//! The `Fleet` row is written last, so a refresh that is cut off is simply done again. A read that
//! fails or lists nobody changes nothing: the last good list stays.

use slotkeeper_domain::{
    failure::{Failure, Reason},
    fleet::{
        Fleet,
        controls::{Controls, Hold, Target},
        provider,
    },
    slots::surplus,
    time::Timestamp,
};
use slotkeeper_filecoin::chain::Chain;
use tracing::{info, warn};

use crate::{
    app::App,
    inventory::{self, Mode},
    schedules,
};

/// Refreshes the providers if that is due. Settings that have changed take effect at once.
pub async fn refresh_if_due(
    app: &App,
    fleet: Option<Fleet>,
    deadline: Timestamp,
) -> Result<(), Failure> {
    let Some(mut fleet) = fleet.filter(|fleet| fleet.serves(&app.settings)) else {
        return refresh(app, deadline).await;
    };
    let digest = schedules::settings_digest(&app.settings);
    if fleet.settings_digest != digest {
        let providers = app.table.providers().await?;
        schedules::reconcile(app, &providers).await?;
        fleet.settings_digest = digest;
        app.table.write_each(vec![app.table.put(&fleet)]).await?;
    }
    if app.now() >= fleet.refreshed_at + app.settings.providers_refresh_interval {
        refresh(app, deadline).await?;
    }
    Ok(())
}

/// Reads the registry now.
pub async fn refresh(app: &App, deadline: Timestamp) -> Result<(), Failure> {
    let finished = app.until(deadline, read_and_store(app, deadline)).await;
    finished.unwrap_or_else(|| {
        let message = "the registry and the wallet are not yet read to the end";
        Err(Failure::new(Reason::NodeTimedOut, message))
    })
}

async fn read_and_store(app: &App, deadline: Timestamp) -> Result<(), Failure> {
    let table = &app.table;
    let chain = app.discover(deadline).await?;
    let registered = provider::one_per_address(chain.registrations().await?);
    if !registered.values().any(|provider| provider.active) {
        let message = "the registry lists no active provider";
        return Err(Failure::new(Reason::NodeBadAnswer, message));
    }
    let earlier = table.single::<Fleet>().await?;
    let had_first_look = earlier.is_some_and(|fleet| fleet.had_first_look);
    if !had_first_look {
        first_look(app, &chain).await?;
    }

    let mut providers = table.providers().await?;
    let mut writes = Vec::new();
    for provider in registered.into_values() {
        if providers.get(&provider.address) != Some(&provider) {
            writes.push(table.put(&provider));
            providers.insert(provider.address, provider);
        }
    }
    table.write_each(writes).await?;
    schedules::reconcile(app, &providers).await?;

    info!(
        event = "providers_refreshed",
        providers = providers.len(),
        "Read the provider registry"
    );
    let fleet = Fleet {
        contracts: chain.contracts(),
        refreshed_at: app.now(),
        settings_digest: schedules::settings_digest(&app.settings),
        // With no slots, the look had no version to judge.
        had_first_look: had_first_look || app.settings.slot_count > 0,
    };
    table.write_each(vec![table.put(&fleet)]).await
}

/// Reads the whole wallet once, before any run can. Pauses the stack if its sets suggest that the
/// configured version is mistyped, which would buy a second fleet.
async fn first_look(app: &App, chain: &Chain) -> Result<(), Failure> {
    let mut sets = inventory::survey(app, chain, chain.head(), Mode::Store).await?;
    sets.extend(app.table.wallet_sets(None).await?);
    let Some(reason) = surplus::version_mismatch(&sets, app.settings.slots()) else {
        return Ok(());
    };
    warn!(event = "started_paused", "{reason}");
    let hold = Hold {
        target: Target::EVERYTHING,
        reason: Some(format!("{reason}, and then resume")),
        by: Some("slotkeeper".into()),
        at: app.now(),
    };
    let pause = |controls: &mut Controls| controls.set(hold.clone());
    app.table.modify(pause).await?;
    Ok(())
}
