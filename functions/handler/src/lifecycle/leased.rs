//! A run from the moment that it holds the provider's lease until it gives the lease back.
//!
//! However the job ends, the run is recorded and the provider's state is saved, in one write with
//! the release.

use slotkeeper_aws::{
    rows::{Lease, provider_key, run_key},
    table::Single,
};
use slotkeeper_domain::{
    failure::{Failure, Reason},
    fleet::{Fleet, controls::Controls, provider::Provider},
    ids::ProviderId,
    runs::{
        record::{Outcome, Progress, Report, RunRecord},
        schedule::Schedule,
        state::ProviderState,
    },
    time::{HOUR, Timestamp},
};
use slotkeeper_filecoin::deadline::Stopwatch;
use slotkeeper_runtime::{App, registry};

use super::{announce, deferral, delivery::Delivery, guards::Guards};
use crate::{
    jobs,
    run::{self, Run},
};

/// A run that holds the lease.
pub struct LeasedRun<'a> {
    pub app: &'a App,
    pub delivery: &'a Delivery,
    pub started_at: Timestamp,
    /// When the job's time ends.
    pub deadline: Timestamp,
    pub lease: Lease,
    pub state: ProviderState,
    pub progress: Progress,
}

/// The rows that decide whether the job runs.
struct StartingRows {
    fleet: Result<Fleet, Failure>,
    controls: Controls,
    provider: Option<Provider>,
    /// The record that an earlier delivery of this run has left.
    earlier: Option<RunRecord>,
}

impl LeasedRun<'_> {
    /// Does the job unless a guard stops it, records the run, and releases the lease.
    pub async fn run(mut self) -> Result<RunRecord, Failure> {
        let mut rows = self.starting_rows().await?;
        if let Some(earlier) = rows.earlier.take()
            && earlier.report.outcome != Outcome::Interrupted
        {
            let table = &self.app.table;
            table.release(&self.lease, &self.state, Vec::new()).await?;
            return Ok(earlier);
        }

        let provider_id = rows.provider.as_ref().map(|provider| provider.id);
        let report = match self.guard_and_work(rows).await {
            Ok(report) => report,
            Err(failure) => {
                let report = self.progress.fail(failure);
                let last = self.state.runs.last.get(&self.delivery.job.job_type);
                deferral::defer_if_passing(report, last, self.app.now())
            }
        };
        self.record_and_release(provider_id, report).await
    }

    /// Takes one request, unless the scheduler has yet to read the providers.
    async fn starting_rows(&self) -> Result<StartingRows, Failure> {
        let mut rows = self.read_starting_rows().await?;
        if rows.fleet.is_ok() {
            return Ok(rows);
        }
        if let Err(failure) = registry::refresh(self.app, self.deadline).await {
            rows.fleet = Err(failure);
            return Ok(rows);
        }
        self.read_starting_rows().await
    }

    async fn read_starting_rows(&self) -> Result<StartingRows, Failure> {
        let provider = provider_key(self.delivery.job.sp_address);
        let earlier = run_key(self.delivery.id);
        let keys = [
            Fleet::single_key(),
            Controls::single_key(),
            provider.clone(),
            earlier.clone(),
        ];
        let mut rows = self.app.table.fetch(&keys).await?;
        let fleet = match rows.single::<Fleet>()? {
            Some(fleet) if fleet.serves(&self.app.settings) => Ok(fleet),
            _ => {
                let message = "the providers have yet to be read";
                Err(Failure::new(Reason::Internal, message))
            }
        };
        Ok(StartingRows {
            fleet,
            controls: rows.single()?.unwrap_or_default(),
            provider: rows.take(&provider)?,
            earlier: rows.take(&earlier)?,
        })
    }

    async fn guard_and_work(&mut self, rows: StartingRows) -> Result<Report, Failure> {
        let job = &self.delivery.job;
        // An operator's pause comes first, so that it is what a run reports while the node is down.
        if let Some(hold) = rows.controls.hold_on(job.job_type, job.sp_address) {
            return Ok(run::skipped_by_guard(job, hold));
        }
        let fleet = rows.fleet?;
        let Some(provider) = rows.provider else {
            let why = "no provider in the registry has this address";
            return Ok(run::skipped_by_guard(job, why));
        };
        let guards = Guards {
            settings: &self.app.settings,
            delivery: self.delivery,
            provider: &provider,
            last_run: self.state.runs.last.get(&job.job_type),
            now: self.started_at,
            deadline: self.deadline,
        };
        match guards.stop() {
            Some(report) => Ok(report),
            None => self.work(&fleet, provider).await,
        }
    }

    async fn work(&mut self, fleet: &Fleet, provider: Provider) -> Result<Report, Failure> {
        let app = self.app;
        let job = &self.delivery.job;
        announce::started(app, job.job_type);

        let chain = app.chain(fleet.contracts, self.deadline).await?;
        // This lapses, so that one absurd answer cannot make every later head look stale.
        if let Some(seen) = self.state.runs.head
            && app.now() < seen.at + HOUR
        {
            chain.refuse_heads_below(seen.epoch, seen.mined);
        }
        let mut run = Run {
            app,
            id: self.delivery.id,
            job,
            started_at: self.started_at,
            deadline: self.deadline,
            provider_time: Stopwatch::new(app.clock.clone()),
            chain,
            http: app.http(self.deadline)?,
            session_unread: None,
            keys: app.keys().await,
            provider,
            lease: &self.lease,
            state: &mut self.state,
            progress: &mut self.progress,
        };
        let work = async |run: &mut Run<'_>| jobs::start(run).await;
        let result = run.within(self.deadline, work).await;
        run.note_head();
        result.map_err(|failure| run.unless_delayed(failure))
    }

    async fn record_and_release(
        mut self,
        provider_id: Option<ProviderId>,
        report: Report,
    ) -> Result<RunRecord, Failure> {
        let table = &self.app.table;
        let job = &self.delivery.job;
        let record = RunRecord {
            id: self.delivery.id,
            job_type: job.job_type,
            sp_address: job.sp_address,
            provider_id,
            started_at: self.started_at,
            finished_at: self.app.now(),
            report,
            progress: self.progress,
        };
        if has_tried(&record.report) {
            self.state.runs.last.insert(job.job_type, record.clone());
        }
        let mut writes = Vec::new();
        if let Some(due) = record.report.retry_at {
            writes.push(table.put(&Schedule::wake_up(job, due)));
        }
        writes.push(table.put(&record));
        table.release(&self.lease, &self.state, writes).await?;
        announce::finished(self.app, &record);
        Ok(record)
    }
}

/// Whether the run counts as the job's last. One that a throttle put off does, so that slots which
/// stay unchecked become overdue.
fn has_tried(report: &Report) -> bool {
    match report.outcome {
        Outcome::Skipped | Outcome::Deferred => report.reason.is_some(),
        _ => true,
    }
}
