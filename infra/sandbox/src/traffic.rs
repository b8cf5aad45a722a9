//! The log and the counts of requests, and the interceptor: a test's hook that sees each request.
//!
//! The log is bounded and drops its oldest entries. The counts include what it dropped.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
};

use alloy::primitives::Selector;
use axum::{body::Bytes, http::HeaderMap};
use serde_json::{Value, json};

use crate::{
    fault::Fault,
    http::{RequestInfo, Target},
};

const MAX_LOGGED_REQUESTS: usize = 10_000;
const MAX_LOGGED_BYTES: usize = 32 << 20;

pub type Interceptor = Arc<dyn Fn(&RequestInfo) -> Option<Fault> + Send + Sync>;

#[derive(Default)]
pub struct Traffic {
    pub interceptor: Option<Interceptor>,
    pub log: VecDeque<RequestInfo>,
    logged_bytes: usize,
    counts: HashMap<Target, u64>,
    /// How many requests the node's rate limit has refused.
    pub refusals: usize,
    /// How often `eth_call` has run each function, by selector.
    pub contract_calls: HashMap<[u8; 4], usize>,
}

impl Traffic {
    /// Logs a request, and returns the hook that is to see it.
    pub fn record(&mut self, request: &RequestInfo) -> Option<Interceptor> {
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
            if let Some(oldest) = self.log.pop_front() {
                self.logged_bytes -= oldest.body.len();
            }
        }
        self.interceptor.clone()
    }

    /// The counts, for the control API.
    pub fn summary(&self) -> Value {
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

    pub fn count(&self, target: Target) -> u64 {
        self.counts.get(&target).copied().unwrap_or(0)
    }

    /// Forgets everything but the interceptor.
    pub fn clear(&mut self) {
        *self = Self {
            interceptor: self.interceptor.take(),
            ..Self::default()
        };
    }

    pub fn count_refusal(&mut self) {
        self.refusals += 1;
    }

    pub fn count_calls(&mut self, selectors: &[[u8; 4]]) {
        for selector in selectors {
            *self.contract_calls.entry(*selector).or_default() += 1;
        }
    }
}
