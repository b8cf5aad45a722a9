//! `run` and `retire`, which put work on the providers' queues and so never race it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use slotkeeper_aws::queue::Queue;
use slotkeeper_domain::{
    failure::{Failure, Reason},
    fleet::controls::Controls,
    ids::RunId,
    job::{Job, JobType},
    slots::surplus,
};
use slotkeeper_scheduler::upkeep::upkeep;

use crate::{
    CommandError, Request,
    command::{RetireArgs, RunArgs},
    status::SurplusSet,
};

const MAX_TIMES: usize = 1_000;
/// The most runs that one command queues.
const MAX_RUNS: usize = 30_000;
const MAX_RETIREMENTS: usize = 1_000;

/// Runs that are on the queue. `history` shows how they end.
#[derive(Debug, Serialize, Deserialize)]
pub struct Queued {
    /// In the order in which they were sent.
    pub queued: Vec<QueuedRun>,
}

/// One run on the queue.
#[derive(Debug, Serialize, Deserialize)]
pub struct QueuedRun {
    /// The id of its record.
    pub id: RunId,
    /// Its job.
    #[serde(flatten)]
    pub job: Job,
}

/// The sets that `retire` would end, or has queued for that.
#[derive(Debug, Serialize, Deserialize)]
pub struct Retiring {
    /// The sets.
    pub sets: Vec<SurplusSet>,
    /// Their runs, which are none in a preview.
    pub queued: Vec<QueuedRun>,
}

pub(super) async fn queue(request: &Request<'_>, args: RunArgs) -> Result<Queued, CommandError> {
    let (app, job_type, times) = (
        request.app,
        args.job.unwrap_or(JobType::DataSetCreation),
        args.times.unwrap_or(1),
    );
    if !JobType::SCHEDULED.contains(&job_type) {
        return Err(CommandError::BadRequest(format!(
            "{job_type} has a command of its own"
        )));
    }
    if !(1..=MAX_TIMES).contains(&times) {
        return Err(CommandError::BadRequest(format!(
            "times must be from 1 to {MAX_TIMES}"
        )));
    }
    let refreshed = request.refresh_providers().await;
    let mut providers: Vec<_> = app.table.providers().await?.into_values().collect();
    if providers.is_empty() {
        refreshed?;
    }
    let controls: Controls = app.table.single().await?.unwrap_or_default();
    providers.retain(|provider| provider.gets_jobs(&app.settings, &controls));
    providers.sort_by_key(|provider| provider.id);
    let providers = request
        .resolve(args.provider)
        .await?
        .map_or(providers, |named| vec![named]);
    if providers.len() * times > MAX_RUNS {
        return Err(CommandError::BadRequest(format!(
            "one command can queue {MAX_RUNS} runs; lower times"
        )));
    }
    let jobs = (0..times).flat_map(|_| {
        providers
            .iter()
            .map(|provider| Job::once(job_type, provider.address))
    });
    Ok(Queued {
        queued: send(request, jobs.collect()).await?,
    })
}

pub(super) async fn retire(
    request: &Request<'_>,
    args: RetireArgs,
) -> Result<Retiring, CommandError> {
    let (app, table, named) = (
        request.app,
        &request.app.table,
        BTreeSet::from_iter(args.data_set_ids),
    );
    if !(1..=MAX_RETIREMENTS).contains(&named.len()) {
        return Err(CommandError::BadRequest(format!(
            "name from 1 to {MAX_RETIREMENTS} sets"
        )));
    }
    request.refresh_providers().await?;
    let health = upkeep(app, table.single().await?, request.deadline).await?;
    if let Some(problem) = health.problem {
        return Err(Failure::new(Reason::NodeUnavailable, problem).into());
    }

    let (inventory, providers, controls) =
        tokio::try_join!(table.wallet_sets(None), table.providers(), table.single())?;
    let controls: Controls = controls.unwrap_or_default();
    let mut sets = surplus::surplus(&inventory, &providers, &app.settings, &controls);
    sets.retain(|(set, _)| named.contains(&set.id));
    if let Some(id) = named
        .iter()
        .find(|&&id| sets.iter().all(|(set, _)| set.id != id))
    {
        let why = match inventory.iter().any(|set| set.id == *id) {
            true => "fills a slot",
            false => "is not among the payer's unended, confirmed sets",
        };
        return Err(CommandError::BadRequest(format!(
            "set {id} {why}, so nothing was retired; status lists the surplus"
        )));
    }
    if let Some(hold) = sets
        .iter()
        .find_map(|(set, _)| controls.hold_on(JobType::Retire, set.provider))
        && args.confirm
    {
        return Err(CommandError::BadRequest(format!(
            "nothing was retired, since {hold}. Resume first"
        )));
    }
    let jobs = sets.iter().map(|(set, _)| Job {
        data_set_id: Some(set.id),
        ..Job::once(JobType::Retire, set.provider)
    });
    let queued = if args.confirm {
        send(request, jobs.collect()).await?
    } else {
        Vec::new()
    };
    Ok(Retiring {
        sets: sets
            .iter()
            .map(|found| SurplusSet::new(found, health.account.as_ref()))
            .collect(),
        queued,
    })
}

/// The ids follow from the request's, so Lambda's retry of one invocation queues nothing twice.
async fn send(request: &Request<'_>, jobs: Vec<Job>) -> Result<Vec<QueuedRun>, Failure> {
    let key = request.app.settings.scope().key("request").part(request.id);
    let id = |position: usize| RunId(key.clone().part(position).uuid());
    let runs: Vec<_> = jobs
        .into_iter()
        .enumerate()
        .map(|(position, job)| QueuedRun {
            id: id(position),
            job,
        })
        .collect();
    for (batches_sent, batch) in runs.chunks(Queue::BATCH).enumerate() {
        let accepted = request
            .app
            .queue
            .send(&Vec::from_iter(batch.iter().map(|run| (run.id, &run.job))))
            .await?;
        if accepted.contains(&false) {
            let sent =
                batches_sent * Queue::BATCH + accepted.iter().filter(|&&accepted| accepted).count();
            return Err(Failure::new(
                Reason::Aws,
                format!("the queue took only {sent} of {} runs", runs.len()),
            ));
        }
    }
    Ok(runs)
}
