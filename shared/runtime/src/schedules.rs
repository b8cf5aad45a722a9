//! Keeping one repeating schedule for each enabled job at each provider that gets jobs.
//!
//! A schedule that exists keeps its due time, so a redeploy starts no burst of runs. One-off
//! wake-ups are left alone.

use std::collections::BTreeMap;

use alloy_primitives::Address;
use slotkeeper_domain::{
    failure::Failure, fleet::provider::Provider, runs::schedule::Schedule, settings::Settings,
};
use uuid::Uuid;

use crate::app::App;

/// Adds the schedules that are missing, changes those whose interval has, and removes the others.
pub async fn reconcile(app: &App, providers: &BTreeMap<Address, Provider>) -> Result<(), Failure> {
    let settings = &app.settings;
    let table = &app.table;
    let now = app.now();
    let mut stored = BTreeMap::new();
    for schedule in table.schedules().await? {
        if schedule.job.interval().is_some() {
            stored.insert((schedule.job.sp_address, schedule.job.job_type), schedule);
        }
    }

    let mut writes = Vec::new();
    for provider in providers.values() {
        if provider.exclusion(settings).is_some() {
            continue;
        }
        for &job_type in &settings.enabled_jobs {
            let interval = settings.timing(job_type).interval;
            let due_at = |due| Schedule::repeating(job_type, provider.address, interval, due);
            match stored.remove(&(provider.address, job_type)) {
                None => {
                    let schedule = due_at(now + settings.schedule_phase);
                    writes.push(table.put(&schedule).when_absent());
                }
                Some(old) if old.job.interval() != Some(interval) => {
                    let schedule = due_at(old.due.min(now + interval));
                    writes.push(table.put(&schedule));
                }
                Some(_) => {}
            }
        }
    }
    for unwanted in stored.values() {
        writes.push(table.unschedule(unwanted));
    }
    table.write_each(writes).await
}

/// Changes whenever a setting does that decides which schedules there are.
pub fn settings_digest(settings: &Settings) -> Uuid {
    let with_interval = |&job| (job, settings.timing(job).interval);
    let jobs: Vec<_> = settings.enabled_jobs.iter().map(with_interval).collect();
    let inputs = (
        jobs,
        settings.only_approved,
        &settings.blocked_ids,
        &settings.blocked_addresses,
    );
    let key = settings.scope().key("settings");
    key.part(format_args!("{inputs:?}")).uuid()
}
