//! `retire`: queues a job to end each of the named surplus sets, or only shows what would end.
//!
//! If one of the sets is not surplus, nothing is queued. Each job checks its set again before it
//! signs, since a set may come to fill a slot in between.

use std::collections::BTreeSet;

use clap::Args;
use serde::{Deserialize, Serialize};
use slotkeeper_domain::{
    failure::{Failure, Reason},
    fleet::controls::Controls,
    ids::DataSetId,
    job::{Job, JobType},
    runs::health::Health,
    slots::{data_set::WalletSet, surplus},
};
use slotkeeper_reports::{runs::Retiring, status::SurplusSet};
use slotkeeper_scheduler::upkeep::upkeep;

use crate::{enqueue::enqueue, error::CommandError, request::Request};

const MAX_SETS: usize = 1_000;

/// Which sets to retire.
#[derive(Clone, Debug, Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RetireArgs {
    /// The sets, as `status` lists them under surplus
    #[arg(required = true, value_name = "ID", value_delimiter = ',')]
    pub data_set_ids: Vec<DataSetId>,
    /// End them, which cannot be undone
    #[arg(long, alias = "yes")]
    #[serde(default)]
    pub confirm: bool,
}

pub(super) async fn retire(
    request: &Request<'_>,
    args: RetireArgs,
) -> Result<Retiring, CommandError> {
    let named = BTreeSet::from_iter(args.data_set_ids);
    if !(1..=MAX_SETS).contains(&named.len()) {
        let why = format!("name from 1 to {MAX_SETS} sets");
        return Err(CommandError::bad_request(why));
    }
    let health = refresh_from_chain(request).await?;

    let app = request.app;
    let (wallet_sets, providers, controls) = tokio::try_join!(
        app.table.wallet_sets(None),
        app.table.providers(),
        request.controls()
    )?;
    let mut sets = Vec::new();
    let mut jobs = Vec::new();
    for (set, reason) in surplus::surplus(&wallet_sets, &providers, &app.settings, &controls) {
        if named.contains(&set.id) {
            sets.push(SurplusSet::new(set, &reason, health.account.as_ref()));
            jobs.push(retire_job(set));
        }
    }
    check_all_surplus(&named, &sets, &wallet_sets)?;

    if !args.confirm {
        return Ok(Retiring {
            sets,
            queued: Vec::new(),
        });
    }
    check_not_held(&jobs, &controls)?;
    let queued = enqueue(request, jobs).await?;
    Ok(Retiring { sets, queued })
}

/// Brings the stored providers and sets up to date, since ending a set cannot be undone.
async fn refresh_from_chain(request: &Request<'_>) -> Result<Health, Failure> {
    request.refresh_providers().await?;
    let stored = request.app.table.single().await?;
    let health = upkeep(request.app, stored, request.deadline).await?;
    match health.problem {
        Some(problem) => Err(Failure::new(Reason::NodeUnavailable, problem)),
        None => Ok(health),
    }
}

fn retire_job(set: &WalletSet) -> Job {
    Job {
        data_set_id: Some(set.id),
        ..Job::once(JobType::Retire, set.provider)
    }
}

fn check_all_surplus(
    named: &BTreeSet<DataSetId>,
    surplus: &[SurplusSet],
    wallet_sets: &[WalletSet],
) -> Result<(), CommandError> {
    for &id in named {
        if surplus.iter().any(|set| set.data_set_id == id) {
            continue;
        }
        let standing = if wallet_sets.iter().any(|set| set.id == id) {
            "fills a slot"
        } else {
            "is not among the payer's unended, confirmed sets"
        };
        let why = format!("set {id} {standing}, so nothing was retired; status lists the surplus");
        return Err(CommandError::bad_request(why));
    }
    Ok(())
}

/// A job that is held would be skipped, and its set would go on being billed unnoticed.
fn check_not_held(jobs: &[Job], controls: &Controls) -> Result<(), CommandError> {
    for job in jobs {
        if let Some(hold) = controls.hold_on(job.job_type, job.sp_address) {
            let why = format!("nothing was retired, since {hold}. Resume first");
            return Err(CommandError::bad_request(why));
        }
    }
    Ok(())
}
