//! Invokes the functions as EventBridge, SQS and an operator do: ticks, deliveries of queued
//! messages, and console commands.

use std::{sync::Arc, time::Duration};

use futures::future::LocalBoxFuture;
use lambda_runtime::{Diagnostic, LambdaEvent};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use slotkeeper_aws::table::Range;
use slotkeeper_domain::{
    ids::ProviderId,
    job::{Job, JobType},
    runs::{
        record::{Outcome, RunRecord},
        state::ProviderState,
    },
    time::HOUR,
};
use slotkeeper_local::{MAX_RECEIVES, Message};
use slotkeeper_runtime::{App, lambda::Response};

use super::World;
use crate::tap::Tap;

/// How long a message that was not deleted stays hidden.
const VISIBILITY: Duration = Duration::from_secs(960);

/// How an invocation has come to a stop.
#[derive(Debug)]
pub enum Ending<T> {
    /// It has returned this.
    Returned(T),
    /// An injection has killed it.
    Died,
    /// An injection has frozen it. It goes on when it is next awaited.
    Frozen,
}

/// An invocation that has been set up, and runs only while it is awaited.
pub struct Invocation {
    work: LocalBoxFuture<'static, Response>,
    tap: Arc<Tap>,
}

impl Invocation {
    /// Runs it until it stops.
    pub async fn go_on(&mut self) -> Ending<Response> {
        tokio::select! {
            biased;
            ending = self.tap.interruption() => match ending {
                Ending::Died => Ending::Died,
                _ => Ending::Frozen,
            },
            response = &mut self.work => Ending::Returned(response),
        }
    }

    /// Runs it to its end, and gives `None` if that is its death.
    pub async fn finish(mut self) -> Option<Response> {
        loop {
            match self.go_on().await {
                Ending::Returned(response) => return Some(response),
                Ending::Died => return None,
                Ending::Frozen => {}
            }
        }
    }
}

impl World {
    /// An invocation of the function whose entry point is `entry`.
    pub fn invoke(
        &self,
        entry: impl AsyncFn(&App, LambdaEvent<Value>) -> Response + 'static,
        payload: Value,
    ) -> Invocation {
        let number = self.requests.get();
        self.requests.set(number + 1);
        let app = self.app.clone();
        let mut event = slotkeeper_local::event(&app, payload);
        event.context.request_id = format!("request {number}");
        Invocation {
            work: Box::pin(async move { entry(&app, event).await }),
            tap: self.tap.clone(),
        }
    }

    /// An invocation of the handler with a bare job, as from the AWS console.
    pub fn invoke_job(&self, job_type: JobType, provider: u64) -> Invocation {
        let address = self.sandbox.provider(ProviderId(provider)).address;
        let job = Job::once(job_type, address);
        self.invoke(slotkeeper_handler::handle, json!(job))
    }

    /// Runs the slot job for one provider.
    pub async fn run(&self, provider: u64) -> RunRecord {
        self.run_job(JobType::DataSetCreation, provider).await
    }

    /// Runs a job for one provider.
    pub async fn run_job(&self, job_type: JobType, provider: u64) -> RunRecord {
        let response = self.invoke_job(job_type, provider).finish().await;
        parse(response.expect("the handler lives"))
    }

    /// Runs the slot job for one provider, and checks how it ends.
    pub async fn expect(&self, provider: u64, outcome: Outcome) -> RunRecord {
        let record = self.run(provider).await;
        assert_eq!(record.report.outcome, outcome, "{record:#?}");
        record
    }

    /// Serves a console event.
    pub async fn console<T: DeserializeOwned>(&self, event: Value) -> T {
        parse(self.try_console(event).await)
    }

    /// Serves a console event that may be refused.
    pub async fn try_console(&self, event: Value) -> Result<Value, Diagnostic> {
        self.invoke(slotkeeper_console::handle, event)
            .finish()
            .await
            .expect("the console lives")
    }

    /// Fires the scheduler. `None` is its death.
    pub async fn tick(&self) -> Option<Response> {
        self.invoke(slotkeeper_scheduler::handle, json!({}))
            .finish()
            .await
    }

    /// The next message on the queue, stamped with this world's time.
    pub async fn receive(&self) -> Option<Message> {
        let received = self.emulators.jobs().receive(0).await;
        let mut delivery = received.expect("the queue answers")?;
        let now = self.app.now().as_millisecond().to_string();
        let attributes = &mut delivery.0.attributes;
        attributes.insert("SentTimestamp".to_owned(), now);
        Some(delivery)
    }

    /// Hands a message to the handler once, and says whether that acknowledged it.
    pub async fn deliver(&self, delivery: &Message) -> bool {
        let earlier = self.tap.signed.lock().len();
        let invocation = self.invoke(slotkeeper_handler::handle, delivery.payload());
        let response = invocation.finish().await;
        let body = delivery.0.body.as_deref().unwrap_or_default();
        if let Some(run) = delivery.run()
            && body.contains("data_set_creation")
        {
            let signed = self.tap.signed.lock();
            let new = signed[earlier..].iter().map(|it| it.extra_data.clone());
            let mut signed_by_run = self.signed_by_run.borrow_mut();
            signed_by_run.entry(run).or_default().extend(new);
        }
        matches!(response, Some(Ok(response)) if response["batchItemFailures"] == json!([]))
    }

    /// Empties the queue one message at a time, delivering each again until it is acknowledged.
    /// Returns the messages.
    pub async fn drain(&self) -> Vec<Message> {
        let mut delivered = Vec::new();
        while let Some(delivery) = self.receive().await {
            let mut receives = 1;
            while !self.deliver(&delivery).await {
                assert!(
                    receives < MAX_RECEIVES,
                    "{delivery:?} would be a dead letter\n{}",
                    self.output()
                );
                receives += 1;
                self.clock.advance(VISIBILITY);
            }
            self.emulators
                .jobs()
                .delete(&delivery)
                .await
                .expect("the queue answers");
            delivered.push(delivery);
        }
        delivered
    }

    /// Lets `hours` pass, with a tick and its runs in each.
    pub async fn operate(&self, hours: u32) {
        for _ in 0..hours {
            self.tick().await;
            self.drain().await;
            self.clock.advance(HOUR);
        }
    }

    /// Lets the stack work, an interval at a time, until a round of slot runs finds nothing to do.
    pub async fn settle(&self) {
        for _ in 0..100 {
            let interval = self.app.settings.creation_interval;
            self.clock.advance(interval * 3 / 2);
            self.tick().await;
            self.drain().await;
            let states = self.app.table.states(Range::All).await;
            let states = states.expect("the table answers");
            let settled = |state: &ProviderState| {
                let run = state.runs.last.get(&JobType::DataSetCreation);
                run.is_some_and(|run| run.report.outcome == Outcome::Settled)
                    && state.slots.tracked.len() == state.slots.records.len()
            };
            if !states.is_empty() && states.values().all(settled) {
                return;
            }
        }
        panic!("the stack does not settle: {}", json!(self.status().await));
    }

    /// Lets enough blocks pass for whatever is on chain to be confirmed.
    pub fn confirm(&self) {
        let settings = &self.app.settings;
        let epochs = settings.confirmation_epochs as u32 + 1;
        self.clock.advance(settings.network.epoch * epochs);
    }
}

fn parse<T: DeserializeOwned>(response: Response) -> T {
    let answer = response.unwrap_or_else(|error| panic!("{error:?}"));
    serde_json::from_value(answer).expect("the answer has its type's shape")
}
