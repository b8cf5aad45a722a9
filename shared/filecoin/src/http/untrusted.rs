//! HTTP to servers that anyone can name.
//!
//! A request reaches no private address (except on a devnet), follows no redirect to another
//! origin, and is limited in time and in the size of its answer. A client serves one run, and its
//! sockets close with it, so the number of open files depends on the runs in progress and not on
//! the number of providers.

use std::{net::IpAddr, sync::Arc, time::Duration};

use reqwest::{Method, RequestBuilder, redirect};
use slotkeeper_domain::{
    failure::{Failure, Reason},
    settings::{NetworkName, Settings},
};
use tokio::sync::Semaphore;
use url::{Host, Url};

use super::{
    address::{NOT_PUBLIC, PublicOnly, is_public},
    error::HttpError,
    reply::Reply,
};
use crate::deadline::Deadline;

/// Enough for a proxy that tidies a path, and an end to any loop.
const MAX_REDIRECTS: usize = 3;
/// How many requests a process has under way, besides the one that each client may always make.
const SHARED_SOCKETS: usize = 48;
/// The pauses before the second, third and fourth try of a request.
pub const RETRY_PAUSES: [Duration; 3] = [
    Duration::from_millis(500),
    Duration::from_secs(1),
    Duration::from_secs(2),
];

/// The sockets that the clients of one process share.
#[derive(Clone)]
pub struct Sockets(Arc<Semaphore>);

impl Default for Sockets {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(SHARED_SOCKETS)))
    }
}

/// A client for providers' URLs and the IPNI indexer.
#[derive(Clone)]
pub struct UntrustedHttp {
    client: reqwest::Client,
    public_only: bool,
    allow_plain_http: bool,
    timeout: Duration,
    deadline: Deadline,
    shared_sockets: Sockets,
    /// Servers that hang can use up the shared sockets, and must not stop another's run.
    own_socket: Arc<Semaphore>,
}

impl UntrustedHttp {
    /// A client under the rules of `settings`, which gives up at `deadline`.
    pub fn new(
        settings: &Settings,
        sockets: &Sockets,
        deadline: Deadline,
    ) -> Result<Self, Failure> {
        let public_only = settings.network.name != NetworkName::Devnet;
        let mut builder = super::client()
            .redirect(redirect::Policy::custom(follow_within_origin))
            .pool_max_idle_per_host(1);
        if public_only {
            builder = builder.dns_resolver(PublicOnly);
        }
        let client = builder
            .build()
            .map_err(|error| Failure::caused_by(Reason::Internal, error))?;
        Ok(Self {
            client,
            public_only,
            allow_plain_http: settings.allow_plain_http,
            timeout: settings.provider_timeout,
            deadline,
            shared_sockets: sockets.clone(),
            own_socket: Arc::new(Semaphore::new(1)),
        })
    }

    /// The same client, under another deadline.
    pub fn until(&self, deadline: Deadline) -> Self {
        Self {
            deadline,
            ..self.clone()
        }
    }

    /// When it gives up.
    pub fn deadline(&self) -> &Deadline {
        &self.deadline
    }

    /// The time allowed for an ordinary request, from connecting to the last byte.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Sends once a request that `build` completes, and reads at most `limit` bytes of the answer.
    pub async fn send(
        &self,
        method: Method,
        url: Url,
        limit: usize,
        build: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Reply, HttpError> {
        self.ensure_allowed(&url)?;
        let request = build(self.client.request(method, url).timeout(self.timeout));
        let answer = self.deadline.bound(self.exchange(request, limit)).await;
        answer.unwrap_or(Err(HttpError::Deadline))
    }

    /// Makes `attempt` again, after a pause, while its error is one that `is_retryable`. It must be
    /// safe to repeat.
    pub async fn retrying<T, F>(
        &self,
        is_retryable: fn(&HttpError) -> bool,
        attempt: impl Fn() -> F,
    ) -> Result<T, HttpError>
    where
        F: Future<Output = Result<T, HttpError>>,
    {
        for pause in RETRY_PAUSES {
            match attempt().await {
                Err(error) if is_retryable(&error) && self.deadline.pause(pause).await => {}
                last => return last,
            }
        }
        attempt().await
    }

    async fn exchange(&self, request: RequestBuilder, limit: usize) -> Result<Reply, HttpError> {
        let _socket = tokio::select! {
            biased;
            socket = self.own_socket.acquire() => socket,
            socket = self.shared_sockets.0.acquire() => socket,
        };
        let response = request.send().await?;
        Reply::read(response, limit).await
    }

    /// A literal address never reaches the resolver, so it is checked here.
    fn ensure_allowed(&self, url: &Url) -> Result<(), HttpError> {
        let literal = match url.host() {
            Some(Host::Ipv4(address)) => Some(IpAddr::from(address)),
            Some(Host::Ipv6(address)) => Some(IpAddr::from(address)),
            _ => None,
        };
        if self.public_only && literal.is_some_and(|address| !is_public(address)) {
            return Err(HttpError::Forbidden(NOT_PUBLIC));
        }
        if url.scheme() == "http" && !self.allow_plain_http {
            return Err(HttpError::Forbidden(
                "it is plain HTTP, and ALLOW_PLAIN_HTTP_PROVIDERS is false",
            ));
        }
        Ok(())
    }
}

fn follow_within_origin(attempt: redirect::Attempt<'_>) -> redirect::Action {
    let origin = attempt.url().origin();
    let visited = attempt.previous();
    let is_same_origin = visited.iter().all(|url| url.origin() == origin);
    if is_same_origin && visited.len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}
