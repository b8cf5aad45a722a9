//! The client for a provider's server, which runs Curio.
//!
//! The provider stores pieces and sends the payer's transactions. Its answers are only hints: the
//! chain alone says that something has happened. Every answer is limited in time and size, and the
//! time spent waiting for it is counted, so that a timeout can be blamed on the right party.

mod content;
mod liveness;
mod pieces;
mod removal;
mod termination;
mod transactions;

use std::{convert::identity, time::Duration};

use reqwest::{Method, RequestBuilder, StatusCode};
use slotkeeper_domain::{failure::Failure, fleet::provider::Provider};
use url::Url;

use crate::{
    deadline::Stopwatch,
    http::{HttpError, Reply, UntrustedHttp},
};

pub use self::{
    content::Indexing,
    liveness::{Liveness, SetListing},
    removal::Removal,
    transactions::{SentTransaction, Submission},
};

/// Ample for every route that answers with a status or an error.
const MAX_STATUS_BYTES: usize = 64 * 1024;
/// How many times the usual time a request gets when Curio answers only after it has broadcast.
const BROADCAST_TIMEOUT_FACTOR: u32 = 6;
/// What Curio's 429 says while its throttle blocks an address.
const THROTTLE_NOTICE: &str = "too many requests for unavailable data sets";
/// How long Curio's throttle blocks an address that keeps asking about sets which it has lost or
/// given up.
pub const THROTTLE_BLOCK: Duration = Duration::from_secs(300);

/// One provider's server. A request that is safe to repeat is tried four times.
#[derive(Clone)]
pub struct Curio {
    http: UntrustedHttp,
    base: Option<Url>,
    waited: Stopwatch,
}

/// What a provider that answers a ping says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ping {
    /// All is well.
    Healthy,
    /// It answers 503, as Curio does once one of its own alerts is raised. Its other routes then
    /// work as before.
    Alerting,
}

impl Curio {
    /// The server that `provider` has registered. Without a URL, every request fails.
    pub fn new(http: &UntrustedHttp, provider: &Provider) -> Self {
        let waited = Stopwatch::new(http.deadline().clock().clone());
        Self {
            http: http.clone(),
            base: provider.service_url.clone(),
            waited,
        }
    }

    /// The same server, with the time that its requests take added to `stopwatch`.
    pub fn timed_by(self, stopwatch: &Stopwatch) -> Self {
        Self {
            waited: stopwatch.clone(),
            ..self
        }
    }

    /// Checks that the server is up. A ping that times out is not repeated.
    pub async fn ping(&self) -> Result<Ping, Failure> {
        let attempt = || async {
            let reply = self.get("pdp/ping").await?;
            match reply.status {
                StatusCode::OK => Ok(Ping::Healthy),
                StatusCode::SERVICE_UNAVAILABLE => Ok(Ping::Alerting),
                _ => Err(reply.unexpected()),
            }
        };
        let answer = self.retrying_unless_slow(attempt).await;
        answer.map_err(HttpError::from_provider)
    }

    async fn retrying<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, HttpError>
    where
        F: Future<Output = Result<T, HttpError>>,
    {
        let _waiting = self.waited.start();
        self.http.retrying(HttpError::is_retryable, attempt).await
    }

    /// For questions that are not worth a second timeout.
    async fn retrying_unless_slow<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, HttpError>
    where
        F: Future<Output = Result<T, HttpError>>,
    {
        let _waiting = self.waited.start();
        let is_retryable =
            |error: &HttpError| error.is_retryable() && *error != HttpError::TimedOut;
        self.http.retrying(is_retryable, attempt).await
    }

    async fn get(&self, path: &str) -> Result<Reply, HttpError> {
        self.send(Method::GET, path, MAX_STATUS_BYTES, identity)
            .await
    }

    async fn post(&self, path: &str, body: &serde_json::Value) -> Result<Reply, HttpError> {
        let with_body = |request: RequestBuilder| request.json(body);
        self.send(Method::POST, path, MAX_STATUS_BYTES, with_body)
            .await
    }

    /// Sends a request that Curio answers only after it has broadcast a transaction.
    async fn send_transaction(
        &self,
        method: Method,
        path: &str,
        body: &serde_json::Value,
    ) -> Result<Reply, HttpError> {
        let timeout = self.http.timeout() * BROADCAST_TIMEOUT_FACTOR;
        let with_body = |request: RequestBuilder| request.timeout(timeout).json(body);
        self.send(method, path, MAX_STATUS_BYTES, with_body).await
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        limit: usize,
        build: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Reply, HttpError> {
        let url = self.base.as_ref().and_then(|base| base.join(path).ok());
        let url = url.ok_or(HttpError::Forbidden("it has registered none"))?;
        let _waiting = self.waited.start();
        let reply = self.http.send(method, url, limit, build).await?;
        // The throttle covers only these routes, so its words anywhere else excuse nothing.
        let may_be_throttled =
            path.starts_with("pdp/") && reply.status == StatusCode::TOO_MANY_REQUESTS;
        if may_be_throttled && reply.says(THROTTLE_NOTICE) {
            return Err(HttpError::Throttled);
        }
        Ok(reply)
    }
}
