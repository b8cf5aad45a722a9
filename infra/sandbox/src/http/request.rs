//! An HTTP request, read whole, as handlers, interceptors and the request log see it.

use axum::{body::Bytes, http::HeaderMap};
use serde::Deserialize;
use slotkeeper_domain::ids::ProviderId;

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
    pub(crate) fn new(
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
        let call = match target {
            Target::Rpc => serde_json::from_slice::<Call>(&body).ok(),
            Target::Provider(_) | Target::Ipni => None,
        };
        Self {
            target,
            method,
            path,
            headers,
            rpc_method: call.map(|call| call.method),
            body,
        }
    }

    /// The parts of the path between its slashes, without the query.
    pub(crate) fn segments(&self) -> Vec<&str> {
        let path = self.path.split('?').next().unwrap_or_default();
        path.split_terminator('/').skip(1).collect()
    }

    pub(crate) fn query(&self, name: &str) -> Option<String> {
        let (_, query) = self.path.split_once('?')?;
        url::form_urlencoded::parse(query.as_bytes())
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into_owned())
    }
}
