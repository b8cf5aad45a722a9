//! `run`: queues runs now, outside any schedule.

use alloy_primitives::Address;
use clap::Args;
use serde::{Deserialize, Serialize};
use slotkeeper_domain::{
    failure::Failure,
    fleet::provider::ProviderRef,
    job::{Job, JobType},
};
use slotkeeper_reports::runs::Queued;

use crate::{arguments, enqueue::enqueue, error::CommandError, request::Request};

const MAX_TIMES: usize = 1_000;
/// The most runs that one command queues.
const MAX_RUNS: usize = 30_000;

/// Which runs to queue.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
pub struct RunArgs {
    /// Only this provider [default: every provider that gets jobs]
    #[arg(long, value_name = "ID|ADDRESS")]
    pub provider: Option<ProviderRef>,
    /// The job type [default: data_set_creation]
    #[arg(long, value_name = "TYPE", value_parser = arguments::job_type(), ignore_case = true)]
    pub job: Option<JobType>,
    /// How many runs for each provider [default: 1]
    #[arg(long, value_name = "N")]
    pub times: Option<usize>,
}

pub(super) async fn run(request: &Request<'_>, args: RunArgs) -> Result<Queued, CommandError> {
    let job_type = args.job.unwrap_or(JobType::DataSetCreation);
    if !JobType::SCHEDULED.contains(&job_type) {
        let why = format!("{job_type} has a command of its own");
        return Err(CommandError::bad_request(why));
    }
    let times = args.times.unwrap_or(1);
    if !(1..=MAX_TIMES).contains(&times) {
        let why = format!("times must be from 1 to {MAX_TIMES}");
        return Err(CommandError::bad_request(why));
    }

    let mut providers = providers_with_jobs(request).await?;
    if let Some(named) = request.provider_address(args.provider).await? {
        providers = vec![named];
    }
    if providers.len() * times > MAX_RUNS {
        let why = format!("one command can queue {MAX_RUNS} runs; lower times");
        return Err(CommandError::bad_request(why));
    }

    let mut jobs = Vec::new();
    for _ in 0..times {
        for &provider in &providers {
            jobs.push(Job::once(job_type, provider));
        }
    }
    let queued = enqueue(request, jobs).await?;
    Ok(Queued { queued })
}

/// The providers that get jobs, in order of id.
async fn providers_with_jobs(request: &Request<'_>) -> Result<Vec<Address>, Failure> {
    let app = request.app;
    let refreshed = request.refresh_providers().await;
    let stored = app.table.providers().await?;
    // An old list of providers will do, so a failed refresh matters only if there is none.
    if stored.is_empty() {
        refreshed?;
    }
    let controls = request.controls().await?;
    let mut providers: Vec<_> = stored.into_values().collect();
    providers.retain(|provider| provider.gets_jobs(&app.settings, &controls));
    providers.sort_by_key(|provider| provider.id);
    Ok(providers.iter().map(|provider| provider.address).collect())
}
