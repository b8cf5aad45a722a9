//! What a job has to work with while it holds a provider's lease.

use std::time::Duration;

use slotkeeper_aws::{rows::Lease, table::Write};
use slotkeeper_domain::{
    failure::{Failure, Fault, Reason, Step},
    fleet::provider::Provider,
    ids::{Epoch, RunId},
    job::Job,
    money::account::{Account, Permission},
    runs::{
        record::{Outcome, Progress, Report},
        state::{ProviderState, SeenHead},
    },
    time::{self, Timestamp},
};
use slotkeeper_filecoin::{
    chain::{At, Chain, Query},
    curio::Curio,
    deadline::Stopwatch,
    http::UntrustedHttp,
    keys::Keys,
    signing::Authorizer,
};
use slotkeeper_runtime::App;

/// The clients give up at the deadline and say for whom they waited. Whatever still runs this much later is our own.
const GRACE: Duration = Duration::from_secs(1);

/// The result of part of a job. An `Err` ends the run early with that report, which need not be of a failure.
pub type Flow<T> = Result<T, Report>;

/// One run of one job, past its guards.
pub struct Run<'a> {
    pub app: &'a App,
    pub id: RunId,
    pub job: &'a Job,
    pub started_at: Timestamp,
    pub deadline: Timestamp,
    /// For how long the provider has been waited for.
    pub provider_time: Stopwatch,
    pub chain: Chain,
    pub http: UntrustedHttp,
    /// A run that signs nothing needs no key, so a bad one fails only the runs that do.
    pub keys: Result<Keys, Failure>,
    /// Why the session key's permissions could not be read, if they could not.
    pub session_unread: Option<Failure>,
    /// From the provider list, until [`Run::look`] has read it afresh.
    pub provider: Provider,
    pub lease: &'a Lease,
    /// Saved when the run ends, however it ends, and earlier by [`Run::save`].
    pub state: &'a mut ProviderState,
    pub progress: &'a mut Progress,
}

/// What one read of the head shows, besides what the job asked for.
pub struct Head {
    pub epoch: Epoch,
    /// A read that fails here stops only the work that needs it.
    pub account: Result<Account, Failure>,
    pub in_debt: Result<bool, Failure>,
}

impl Run<'_> {
    pub fn now(&self) -> Timestamp {
        self.app.now()
    }

    pub fn curio(&self) -> Curio {
        Curio::new(&self.http, &self.provider).timed_by(&self.provider_time)
    }

    /// The time that this many blocks take.
    pub fn epochs(&self, count: u64) -> Duration {
        self.app.settings.network.epoch.mul_f64(count as f64)
    }

    /// When whatever is on chain now will have its confirmations.
    pub fn confirmed_by(&self) -> Timestamp {
        self.now() + self.epochs(self.app.settings.confirmation_epochs + 1)
    }

    /// Reads `query` at the head and, in the same request, the provider's registration and the payer's standing.
    pub async fn look<T: 'static>(&mut self, query: Query<T>) -> Result<(Head, T), Failure> {
        let signer = self
            .keys
            .as_ref()
            .ok()
            .and_then(|keys| keys.identity().session_signer);
        let chain = &self.chain;
        let payer = chain
            .account()
            .fallible()
            .and(chain.in_debt().fallible())
            .and(chain.session(signer).fallible());
        let reads = chain.provider(self.provider.id).and(payer).and(query);
        let (epoch, ((provider, ((account, in_debt), session)), found)) =
            chain.read(At::Head, reads).await?;
        self.provider = provider;
        self.session_unread = session.as_ref().err().cloned();
        self.state.session = session.unwrap_or_default();
        Ok((
            Head {
                epoch,
                account,
                in_debt,
            },
            found,
        ))
    }

    /// Stops the run if the provider's registration, as last read, excludes it.
    pub fn check_eligible(&self) -> Flow<()> {
        self.provider
            .exclusion(&self.app.settings)
            .map_or(Ok(()), |exclusion| Err(skip(self.job, exclusion)))
    }

    /// A key that may sign for `permissions` until the run's deadline.
    pub fn authorizer(&self, permissions: &[Permission]) -> Result<Authorizer, Failure> {
        let keys = self.keys.as_ref().map_err(Failure::clone)?;
        let authorizer = keys.authorizer(self.state.session.as_ref(), permissions, self.deadline);
        authorizer.map_err(|failure| self.session_unread.clone().unwrap_or(failure))
    }

    /// Saves the state now, which also shows that the lease is still held.
    pub async fn save(&mut self) -> Result<(), Failure> {
        self.save_if(Vec::new(), |_| ()).await.map(drop)
    }

    /// Changes the state and saves it along with `writes`. If their conditions do not hold, nothing changes.
    pub async fn save_if(
        &mut self,
        writes: Vec<Write>,
        change: impl FnOnce(&mut ProviderState),
    ) -> Result<bool, Failure> {
        self.note_head();
        let mut changed = self.state.clone();
        change(&mut changed);
        let saved = self.app.table.save(self.lease, &changed, writes).await?;
        if saved {
            *self.state = changed;
        }
        Ok(saved)
    }

    /// Remembers the newest head that this run has seen.
    pub fn note_head(&mut self) {
        let epoch = self.chain.head();
        if epoch != Epoch::default() && self.state.observed.is_none_or(|seen| seen.epoch != epoch) {
            self.state.observed = Some(SeenHead {
                epoch,
                at: self.now(),
                mined: self.chain.head_mined(),
            });
        }
    }

    /// Notes how far the run has come, for its record.
    pub fn step(&mut self, step: Step) {
        self.progress.step = step;
    }

    /// Runs `work` until `deadline`, which stands in for the run's own meanwhile.
    pub async fn within<T, E: From<Failure>>(
        &mut self,
        deadline: Timestamp,
        work: impl AsyncFnOnce(&mut Run<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let app = self.app;
        let own = self.deadline;
        self.set_deadline(deadline);
        let result = app.until(deadline + GRACE, work(self)).await;
        self.set_deadline(own);
        let own_work =
            "the run's time ran out during slotkeeper's own work, or a request to its table";
        result.unwrap_or_else(|| {
            Err(Failure::new(Reason::OutOfTime, own_work)
                .at_deadline()
                .into())
        })
    }

    /// Who has taken the provider's time, if more than a quarter of the run's has gone on others.
    pub fn delay_by_others(&self) -> Option<Failure> {
        let taken =
            time::between(self.started_at, self.now()).saturating_sub(self.provider_time.total());
        if taken <= time::between(self.started_at, self.deadline) / 4 {
            return None;
        }
        let node = self.chain.node();
        let (reason, party) = match node.stopwatch().total() > taken / 2 {
            true if node.has_throttled() => (Reason::NodeThrottled, "the node's rate limit"),
            true => (Reason::NodeTimedOut, "the node"),
            false => (Reason::OutOfTime, "slotkeeper's own work"),
        };
        Some(
            Failure::new(
                reason,
                format!("{} s of the run's time went on {party}", taken.as_secs()),
            )
            .at_deadline(),
        )
    }

    /// Fails if half of the run's time has gone on others, which leaves too little to check the provider in.
    pub fn check_time_left(&self) -> Result<(), Failure> {
        let is_half_over =
            time::between(self.started_at, self.now()) >= time::between(self.now(), self.deadline);
        self.delay_by_others()
            .filter(|_| is_half_over)
            .map_or(Ok(()), Err)
    }

    /// `failure`, unless it is a provider's timeout in a run whose time others have taken.
    pub fn unless_delayed(&self, failure: Failure) -> Failure {
        let is_providers_timeout = failure.timed_out && failure.fault() == Fault::Provider;
        match self.delay_by_others().filter(|_| is_providers_timeout) {
            Some(cause) => failure.explained_by(cause),
            None => failure,
        }
    }

    fn set_deadline(&mut self, deadline: Timestamp) {
        self.deadline = deadline;
        self.chain = self.chain.until(self.app.deadline(deadline));
        self.http = self.http.until(self.app.deadline(deadline));
    }
}

/// Logs that a guard has stopped `job`, and says so in a report.
pub fn skip(job: &Job, reason: impl std::fmt::Display) -> Report {
    tracing::info!(
        event = format!("{}_job_blocked", job.job_type),
        "Skipped: {reason}"
    );
    Outcome::Skipped.because(reason)
}
