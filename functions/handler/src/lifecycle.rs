//! What every run goes through, whatever its job: the lease, the guards, the deadline and the record.

use std::time::Duration;

use slotkeeper_aws::{
    rows::{Acquired, Lease, LeaseOwner, provider_key, run_key},
    table::Single,
};
use slotkeeper_domain::{
    failure::{Failure, Reason},
    fleet::{Fleet, controls::Controls, provider::Provider},
    ids::{ProviderId, RunId},
    job::{Job, JobType},
    runs::{
        record::{Outcome, Progress, Report, RunRecord},
        schedule::Schedule,
        state::ProviderState,
    },
    time::{self, HOUR, MINUTE, Timestamp},
};
use slotkeeper_filecoin::{curio::THROTTLE_BLOCK, deadline::Stopwatch};
use slotkeeper_runtime::{App, registry};
use tracing::{error, info, instrument, warn};

use crate::{
    register::definition,
    run::{Flow, Run, skip},
};

/// A lease outlasts its run's deadline by this much, which is the time to record the run.
const LEASE_MARGIN: Duration = Duration::from_secs(30);
/// How long a run waits for another to finish before it is put off. Only a run from outside the queue makes it wait.
const LEASE_PATIENCE: Duration = Duration::from_secs(20);

/// One arrival of a job.
pub struct Delivery {
    pub id: RunId,
    pub job: Job,
    /// When it was queued, if it was.
    pub sent_at: Option<Timestamp>,
    /// When the invocation must stop working.
    pub limit: Timestamp,
}

/// A run that holds the lease.
struct LeasedRun<'a> {
    app: &'a App,
    delivery: &'a Delivery,
    owner: LeaseOwner,
    lease: Lease,
    state: ProviderState,
    progress: Progress,
}

/// What the guards decide by.
struct Circumstances {
    fleet: Result<Fleet, Failure>,
    controls: Controls,
    provider: Option<Provider>,
    earlier: Option<RunRecord>,
}

/// Runs a job and returns its record. An error means that nothing was recorded, so the job must be delivered again.
#[instrument(name = "run", skip_all, fields(
    runId = %delivery.id,
    jobType = %delivery.job.job_type,
    providerAddress = %format_args!("{:#x}", delivery.job.sp_address),
))]
pub async fn execute(app: &App, delivery: &Delivery) -> Result<RunRecord, Failure> {
    let patience = app.now() + LEASE_PATIENCE;
    loop {
        let since = app.now();
        let deadline = delivery
            .limit
            .min(since + app.settings.timing(delivery.job.job_type).timeout);
        let owner = LeaseOwner {
            run: delivery.id,
            job_type: delivery.job.job_type,
            since,
            until: deadline + LEASE_MARGIN,
        };
        match app.table.acquire(delivery.job.sp_address, owner).await? {
            Acquired::Taken {
                lease,
                state,
                abandoned_by,
            } => {
                // Dated from here, one provider's runs do not overlap in the history either.
                let owner = LeaseOwner {
                    since: app.now(),
                    ..owner
                };
                if let Some(dead) = abandoned_by {
                    record_interruption(app, &delivery.job, dead).await?;
                }
                return LeasedRun {
                    app,
                    delivery,
                    owner,
                    lease,
                    state: *state,
                    progress: Progress::default(),
                }
                .run()
                .await;
            }
            Acquired::Busy(_) if since < patience => {
                app.clock.sleep(Duration::from_millis(500)).await
            }
            Acquired::Busy(other) => return put_off(app, delivery, other).await,
        }
    }
}

impl LeasedRun<'_> {
    async fn run(mut self) -> Result<RunRecord, Failure> {
        let (app, job) = (self.app, &self.delivery.job);
        let circumstances = self.circumstances().await?;
        if let Some(earlier) = circumstances
            .earlier
            .clone()
            .filter(|it| it.report.outcome != Outcome::Interrupted)
        {
            app.table
                .release(&self.lease, &self.state, Vec::new())
                .await?;
            return Ok(earlier);
        }

        let provider_id = circumstances.provider.as_ref().map(|provider| provider.id);
        let result = match self.guard(circumstances) {
            Ok((fleet, provider)) => self.work(&fleet, provider).await,
            Err(report) => Err(report),
        };
        let mut report = result.unwrap_or_else(|report| {
            defer_if_passing(report, self.state.last_runs.get(&job.job_type), app.now())
        });
        self.progress.step = report
            .failure
            .take()
            .and_then(|failure| failure.step)
            .unwrap_or(self.progress.step);
        let record = record_of(
            self.owner,
            job,
            provider_id,
            app.now(),
            report,
            self.progress,
        );
        // A run that a throttle put off has tried, so slots that stay unchecked become overdue.
        if record.report.reason.is_some()
            || !matches!(record.report.outcome, Outcome::Skipped | Outcome::Deferred)
        {
            self.state.last_runs.insert(job.job_type, record.clone());
        }
        let wake_up = record
            .report
            .retry_at
            .map(|due| app.table.put(&Schedule::wake_up(job, due)));
        let writes = wake_up
            .into_iter()
            .chain([app.table.put(&record)])
            .collect();
        app.table.release(&self.lease, &self.state, writes).await?;
        announce(app, &record);
        Ok(record)
    }

    /// One request, unless the scheduler has yet to read the providers.
    async fn circumstances(&self) -> Result<Circumstances, Failure> {
        let (provider, earlier) = (
            provider_key(self.delivery.job.sp_address),
            run_key(self.delivery.id),
        );
        let read = async || -> Result<_, Failure> {
            let keys = [
                Fleet::place(),
                Controls::place(),
                provider.clone(),
                earlier.clone(),
            ];
            let mut rows = self.app.table.fetch(&keys).await?;
            Ok(Circumstances {
                fleet: (rows
                    .single::<Fleet>()?
                    .filter(|fleet| fleet.serves(&self.app.settings)))
                .ok_or_else(|| Failure::new(Reason::Internal, "the providers have yet to be read")),
                controls: rows.single()?.unwrap_or_default(),
                provider: rows.take(&provider)?,
                earlier: rows.take(&earlier)?,
            })
        };
        let circumstances = read().await?;
        if circumstances.fleet.is_ok() {
            return Ok(circumstances);
        }
        match registry::refresh(self.app, self.deadline()).await {
            Ok(()) => read().await,
            Err(failure) => Ok(Circumstances {
                fleet: Err(failure),
                ..circumstances
            }),
        }
    }

    fn guard(
        &self,
        Circumstances {
            fleet,
            controls,
            provider,
            ..
        }: Circumstances,
    ) -> Flow<(Fleet, Provider)> {
        let (settings, job, now) = (&self.app.settings, &self.delivery.job, self.owner.since);
        if let Some(hold) = controls.hold_on(job.job_type, job.sp_address) {
            return Err(skip(job, hold));
        }
        let fleet = fleet?;
        let provider =
            provider.ok_or_else(|| skip(job, "no provider in the registry has this address"))?;
        // Retiring is for sets that are no longer wanted, so it is done for any provider.
        if job.job_type != JobType::Retire {
            if let Some(exclusion) = provider.exclusion(settings) {
                return Err(skip(
                    job,
                    format_args!("the provider gets no jobs: {exclusion}"),
                ));
            }
            if !settings.enabled_jobs.contains(&job.job_type) {
                return Err(skip(
                    job,
                    "ENABLED_JOBS, or a slot count of 0, turns this job off",
                ));
            }
        }
        if self.is_superseded() {
            return Err(Outcome::Skipped
                .because("it waited past its interval, and another run has stood in for it"));
        }
        if let Some(end) = settings
            .maintenance
            .blocks_until(now, time::between(now, self.deadline()))
        {
            info!(event = "maintenance_window_active", resumeAt = %end, "Deferred to the end of the window");
            let detail = format!("a maintenance window lasts until {}", time::in_words(end));
            return Err(Outcome::Deferred.because(detail).retry_at(end));
        }
        Ok((fleet, provider))
    }

    /// Makes a backlog of scheduled runs count as one.
    fn is_superseded(&self) -> bool {
        let Delivery { job, sent_at, .. } = self.delivery;
        let (Some(sent_at), Some(interval)) = (*sent_at, job.interval()) else {
            return false;
        };
        let last = self.state.last_runs.get(&job.job_type);
        time::between(sent_at, self.owner.since) > interval
            && last.is_some_and(|last| last.started_at > sent_at)
    }

    async fn work(&mut self, fleet: &Fleet, provider: Provider) -> Flow<Report> {
        let (app, job, deadline) = (self.app, &self.delivery.job, self.deadline());
        app.metrics.emit(
            app.now(),
            &[("job_type", &job.job_type)],
            &[("jobs_started_total", 1.0)],
        );
        let chain = app.chain(fleet.contracts, deadline).await?;
        // The mark lapses, so that one absurd answer cannot make every later head look stale.
        if let Some(seen) = self
            .state
            .observed
            .filter(|seen| app.now() < seen.at + HOUR)
        {
            chain.refuse_heads_below(seen.epoch, seen.mined);
        }
        let mut run = Run {
            app,
            id: self.delivery.id,
            job,
            started_at: self.owner.since,
            deadline,
            provider_time: Stopwatch::new(app.clock.clone()),
            chain,
            http: app.http(deadline)?,
            session_unread: None,
            keys: app.keys().await,
            provider,
            lease: &self.lease,
            state: &mut self.state,
            progress: &mut self.progress,
        };
        let work = definition(job.job_type);
        let result = run
            .within(deadline, async |run: &mut Run<'_>| work(run).await)
            .await;
        run.note_head();
        result.map_err(|report| match report.failure.clone() {
            Some(failure) => run.unless_delayed(*failure).into(),
            None => report,
        })
    }

    fn deadline(&self) -> Timestamp {
        self.owner.until - LEASE_MARGIN
    }
}

/// Puts a run off that has stopped for something which waiting cures, and asks for the job again after that.
///
/// The wait doubles, up to an hour, for as long as the job's `last` run was put off too.
fn defer_if_passing(report: Report, last: Option<&RunRecord>, now: Timestamp) -> Report {
    let report = report.deferred_if_passing();
    if report.outcome != Outcome::Deferred || report.retry_at.is_some() {
        return report;
    }
    let shortest = if report.reason == Some(Reason::ThrottleTripped) {
        THROTTLE_BLOCK
    } else {
        MINUTE
    };
    let last = last.filter(|last| last.report.outcome == Outcome::Deferred);
    let last_wait =
        last.and_then(|last| Some(time::between(last.finished_at, last.report.retry_at?)));
    report.retry_at(now + (last_wait.unwrap_or_default() * 2).clamp(shortest, HOUR))
}

/// Asks for the job again when the other run's lease ends, without using up the message's retries.
async fn put_off(
    app: &App,
    Delivery { id, job, .. }: &Delivery,
    other: LeaseOwner,
) -> Result<RunRecord, Failure> {
    if other.run == *id {
        return Err(Failure::new(
            Reason::Interrupted,
            "an earlier delivery of this run still holds the lease",
        ));
    }
    let detail = format!(
        "a {} run holds the provider until {}",
        other.job_type,
        time::in_words(other.until)
    );
    let report = Outcome::Deferred.because(detail).retry_at(other.until);
    let owner = LeaseOwner {
        run: *id,
        job_type: job.job_type,
        since: app.now(),
        until: app.now(),
    };
    let record = record_of(owner, job, None, app.now(), report, Progress::default());
    let wake_up = app.table.put(&Schedule::wake_up(job, other.until));
    app.table
        .write_each(vec![wake_up, app.table.put(&record).when_absent()])
        .await?;
    Ok(record)
}

async fn record_interruption(app: &App, job: &Job, dead: LeaseOwner) -> Result<(), Failure> {
    let report = Report {
        outcome: Outcome::Interrupted,
        ..Failure::new(Reason::Interrupted, "its lease lapsed").into()
    };
    let record = record_of(
        dead,
        job,
        None,
        dead.until.min(app.now()),
        report,
        Progress::default(),
    );
    app.table
        .write_each(vec![app.table.put(&record).when_absent()])
        .await
}

fn record_of(
    LeaseOwner {
        run: id,
        job_type,
        since: started_at,
        ..
    }: LeaseOwner,
    job: &Job,
    provider_id: Option<ProviderId>,
    finished_at: Timestamp,
    report: Report,
    progress: Progress,
) -> RunRecord {
    RunRecord {
        id,
        job_type,
        sp_address: job.sp_address,
        provider_id,
        started_at,
        finished_at,
        report,
        progress,
    }
}

/// Logs and counts a run that has been recorded, as dealbot does: a deferral is not counted, and a skip succeeds.
fn announce(
    app: &App,
    record @ RunRecord {
        job_type,
        report,
        progress,
        ..
    }: &RunRecord,
) {
    let (result, event) = match report.outcome {
        Outcome::Deferred => {
            if let Some(reason) = report.reason {
                warn!(event = format!("{job_type}_job_deferred"), %reason, "{}", report.detail);
            }
            return;
        }
        Outcome::TimedOut => ("aborted", "aborted"),
        Outcome::Failed => ("error", "failed"),
        _ => ("success", "completed"),
    };
    let (event, at) = (format!("{job_type}_job_{event}"), record.finished_at);
    let job_type: (_, &dyn ToString) = ("job_type", job_type);
    match report.fault.zip(report.reason) {
        Some((fault, reason)) => {
            error!(event, %fault, %reason, step = %progress.step, "{}", report.detail);
            app.metrics
                .emit(at, &[("fault", &fault)], &[("jobs_failed_total", 1.0)]);
        }
        None => info!(event, outcome = %report.outcome, "{}", report.detail),
    }
    app.metrics.emit(
        at,
        &[job_type, ("handler_result", &result)],
        &[("jobs_completed_total", 1.0)],
    );
    app.metrics.emit(
        at,
        &[job_type],
        &[("job_duration_seconds", record.duration().as_secs_f64())],
    );
}
