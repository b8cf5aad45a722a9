//! The log of requests, and the hook that sees each one.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
};

use alloy::primitives::Selector;
use axum::{body::Bytes, http::HeaderMap};
use serde::Deserialize;
use serde_json::{Value, json};
use slotkeeper_domain::ids::ProviderId;

use super::Fault;
use crate::Sandbox;

const MAX_LOGGED_REQUESTS: usize = 10_000;
const MAX_LOGGED_BYTES: usize = 32 << 20;

/// Whom a request is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// The node.
    Rpc,
    /// A provider.
    Provider(ProviderId),
    /// The IPNI indexer.
    Ipni,
}

/// One HTTP request.
#[derive(Clone, Debug)]
pub struct RequestInfo {
    /// Whom it is for.
    pub target: Target,
    /// Its HTTP method.
    pub method: String,
    /// Its path and query.
    pub path: String,
    /// Its headers. The log leaves them out.
    pub headers: HeaderMap,
    /// Its JSON-RPC method, unless it is a batch or not for the node.
    pub rpc_method: Option<String>,
    /// Its body. The log leaves out that of a `PUT`.
    pub body: Bytes,
}

impl RequestInfo {
    pub(super) fn new(
        target: Target,
        method: String,
        path: String,
        headers: HeaderMap,
        body: Bytes,
    ) -> Self {
        #[derive(Deserialize)]
        struct Call {
            method: String,
        }
        let call = (target == Target::Rpc)
            .then(|| serde_json::from_slice::<Call>(&body).ok())
            .flatten();
        Self {
            target,
            method,
            path,
            headers,
            rpc_method: call.map(|call| call.method),
            body,
        }
    }

    pub(crate) fn segments(&self) -> Vec<&str> {
        self.path
            .split('?')
            .next()
            .unwrap_or_default()
            .split_terminator('/')
            .skip(1)
            .collect()
    }

    pub(crate) fn query(&self, name: &str) -> Option<String> {
        let (_, query) = self.path.split_once('?')?;
        url::form_urlencoded::parse(query.as_bytes())
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into_owned())
    }
}

type Interceptor = Arc<dyn Fn(&RequestInfo) -> Option<Fault> + Send + Sync>;

#[derive(Default)]
pub struct Traffic {
    interceptor: Option<Interceptor>,
    log: VecDeque<RequestInfo>,
    logged_bytes: usize,
    counts: HashMap<Target, u64>,
    refusals: usize,
    contract_calls: HashMap<[u8; 4], usize>,
}

impl Traffic {
    /// Logs a request, and returns the hook that is to see it.
    pub(super) fn record(&mut self, request: &RequestInfo) -> Option<Interceptor> {
        *self.counts.entry(request.target).or_default() += 1;
        // Headers and body point into the connection's buffer, which the log must not keep alive.
        let body = if request.method == "PUT" {
            Bytes::new()
        } else {
            Bytes::copy_from_slice(&request.body)
        };
        self.logged_bytes += body.len();
        self.log.push_back(RequestInfo {
            headers: HeaderMap::new(),
            body,
            ..request.clone()
        });
        while self.log.len() > MAX_LOGGED_REQUESTS || self.logged_bytes > MAX_LOGGED_BYTES {
            self.logged_bytes -= self.log.pop_front().map_or(0, |oldest| oldest.body.len());
        }
        self.interceptor.clone()
    }

    /// The counts, for the control API.
    pub(super) fn summary(&self) -> Value {
        let calls = self
            .contract_calls
            .iter()
            .map(|(selector, count)| (Selector::from(selector), count));
        json!({
            "nodeRequests": self.count(Target::Rpc),
            "refusedRequests": self.refusals,
            "contractCalls": calls.collect::<BTreeMap<_, _>>(),
            "ipniRequests": self.count(Target::Ipni),
        })
    }

    fn count(&self, target: Target) -> u64 {
        self.counts.get(&target).copied().unwrap_or(0)
    }

    pub(super) fn count_refusal(&mut self) {
        self.refusals += 1;
    }

    pub(super) fn count_calls(&mut self, selectors: &[[u8; 4]]) {
        for selector in selectors {
            *self.contract_calls.entry(*selector).or_default() += 1;
        }
    }
}

impl Sandbox {
    /// Shows every request to `interceptor` before it is served, in place of any earlier one.
    ///
    /// It may call the control API. If it owns a clone of the sandbox, that keeps the servers running until
    /// [`Sandbox::stop_intercepting`].
    pub fn intercept(
        &self,
        interceptor: impl Fn(&RequestInfo) -> Option<Fault> + Send + Sync + 'static,
    ) {
        self.shared.traffic.lock().interceptor = Some(Arc::new(interceptor));
    }

    /// Serves every request faithfully again.
    pub fn stop_intercepting(&self) {
        self.shared.traffic.lock().interceptor = None;
    }

    /// The requests since the log was cleared, oldest first: at most the last 10,000, or 32 MiB of them.
    pub fn requests(&self) -> Vec<RequestInfo> {
        self.shared.traffic.lock().log.iter().cloned().collect()
    }

    /// How many requests `target` has had since the log was cleared, including those that it no longer holds.
    pub fn request_count(&self, target: Target) -> u64 {
        self.shared.traffic.lock().count(target)
    }

    /// How many requests the node's rate limit has answered with 429 since the log was cleared.
    pub fn refused_requests(&self) -> usize {
        self.shared.traffic.lock().refusals
    }

    /// How often `eth_call` has run the function with this selector since the log was cleared, in multicalls too.
    pub fn contract_calls(&self, selector: [u8; 4]) -> usize {
        self.shared
            .traffic
            .lock()
            .contract_calls
            .get(&selector)
            .copied()
            .unwrap_or(0)
    }

    /// Empties the log and resets the counts.
    pub fn clear_requests(&self) {
        let mut traffic = self.shared.traffic.lock();
        *traffic = Traffic {
            interceptor: traffic.interceptor.take(),
            ..Traffic::default()
        };
    }
}
