//! HTTP to servers that anyone can name: no private address, no other origin, and a limit on time and size.
//!
//! A client serves one run, and its sockets close with it. So open files follow the runs in progress, not the fleet.

use std::{net::IpAddr, sync::Arc, time::Duration};

use reqwest::{Method, RequestBuilder, StatusCode, header::LOCATION, redirect};
use serde::de::DeserializeOwned;
use slotkeeper_domain::{
    failure::{Failure, Reason},
    settings::{NetworkName, Settings},
    text,
};
use tokio::sync::Semaphore;
use url::{Host, Url};

use super::{
    HttpError,
    address::{NOT_PUBLIC, PublicOnly, is_public},
};
use crate::deadline::Deadline;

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

/// A whole response.
#[derive(Debug)]
pub struct Reply {
    /// Its status.
    pub status: StatusCode,
    /// The last segment of its `Location`. The rest is dropped, so a `Location` cannot lead anywhere else.
    pub created: Option<String>,
    /// Its body.
    pub body: Vec<u8>,
}

impl UntrustedHttp {
    /// A client under the rules of `settings`, which gives up at `deadline`.
    pub fn new(
        settings: &Settings,
        sockets: &Sockets,
        deadline: Deadline,
    ) -> Result<Self, Failure> {
        let public_only = settings.network.name != NetworkName::Devnet;
        let same_origin = redirect::Policy::custom(|attempt| {
            let stays = attempt
                .previous()
                .iter()
                .all(|url| url.origin() == attempt.url().origin());
            if stays && attempt.previous().len() <= MAX_REDIRECTS {
                attempt.follow()
            } else {
                attempt.stop()
            }
        });
        let mut builder = super::client()
            .redirect(same_origin)
            .pool_max_idle_per_host(1);
        if public_only {
            builder = builder.dns_resolver(PublicOnly);
        }
        Ok(Self {
            client: builder
                .build()
                .map_err(|error| Failure::caused_by(Reason::Internal, error))?,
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
        self.check(&url)?;
        let request = build(self.client.request(method, url).timeout(self.timeout));
        self.deadline
            .bound(self.exchange(request, limit))
            .await
            .unwrap_or(Err(HttpError::Deadline))
    }

    /// Makes `attempt` again, after a pause, while its error is one that `may_pass`. It must be safe to repeat.
    pub async fn retrying<T, F>(
        &self,
        may_pass: fn(&HttpError) -> bool,
        attempt: impl Fn() -> F,
    ) -> Result<T, HttpError>
    where
        F: Future<Output = Result<T, HttpError>>,
    {
        for pause in RETRY_PAUSES {
            match attempt().await {
                Err(error) if may_pass(&error) && self.deadline.pause(pause).await => {}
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
        let status = response.status();
        let location = response
            .headers()
            .get(LOCATION)
            .and_then(|location| location.to_str().ok());
        let created = location
            .and_then(|location| location.rsplit('/').next())
            .map(str::to_owned);
        let body = super::read_body(response, limit)
            .await?
            .ok_or(HttpError::TooLarge(limit))?;
        Ok(Reply {
            status,
            created,
            body,
        })
    }

    /// A literal address never reaches the resolver, so it is checked here.
    fn check(&self, url: &Url) -> Result<(), HttpError> {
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

impl Reply {
    /// The body as text.
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    /// The body of a 200 response as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, HttpError> {
        let value = serde_json::from_slice(&self.body).ok();
        value
            .filter(|_| self.status == StatusCode::OK)
            .ok_or_else(|| self.unexpected())
    }

    /// Whether the body has `phrase`, which must be in lower case, in any case.
    pub fn says(&self, phrase: &str) -> bool {
        self.text().to_lowercase().contains(phrase)
    }

    /// This response, if its status is one of success.
    pub fn successful(self) -> Result<Self, HttpError> {
        if self.status.is_success() {
            Ok(self)
        } else {
            Err(self.unexpected())
        }
    }

    /// This response as an error.
    pub fn unexpected(&self) -> HttpError {
        HttpError::Unexpected(self.status.as_u16(), text::quoted(&self.text()))
    }
}
