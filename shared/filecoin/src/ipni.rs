//! Asking IPNI, the InterPlanetary Network Indexer, who provides some content.
//!
//! Providers advertise their content there, and IPFS clients find it through it. A provider counts
//! as listed only if a record has the scheme, host and port of its server. An indexer that fails is
//! an error, and never an empty list.

use std::convert::identity;

use cid::multibase::Base;
use reqwest::{Method, RequestBuilder, StatusCode, header::ACCEPT};
use serde::Deserialize;
use slotkeeper_domain::failure::{Failure, Step};
use url::Url;

use crate::{
    car::Cid,
    http::{HttpError, UntrustedHttp},
};

/// Room for a few thousand records. A deal's content has one.
const MAX_ANSWER_BYTES: usize = 1024 * 1024;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Found {
    multihash_results: Option<Vec<Records>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Records {
    provider_results: Option<Vec<Record>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Record {
    provider: Option<Peer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Peer {
    addrs: Option<Vec<String>>,
}

/// An IPNI indexer.
pub struct IpniClient<'a> {
    /// The client that reaches it.
    pub http: &'a UntrustedHttp,
    /// The URL that the routes are appended to.
    pub url: &'a Url,
}

/// The two routes that answer the same question. The cache in front of an indexer remembers each by
/// itself.
#[derive(Clone, Copy, Debug)]
pub enum Route {
    /// `/cid/{cid}`, which other clients use.
    Cid,
    /// `/multihash/{multihash}`.
    Multihash,
}

/// The multiaddresses that an indexer lists for some content.
pub struct Providers(Vec<String>);

impl Providers {
    /// Whether it lists nobody.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it lists the server at this URL.
    pub fn include(&self, server: &Url) -> bool {
        self.0.iter().any(|address| points_to(address, server))
    }
}

impl IpniClient<'_> {
    /// Who provides `content`. An error is never the provider's fault.
    pub async fn providers(&self, content: Cid, route: Route) -> Result<Providers, Failure> {
        let url = self.lookup_url(content, route);
        let attempt = || self.find(url.clone());
        let found = self.http.retrying(HttpError::is_retryable, attempt).await;
        found.map_err(|error| error.from_ipni().at(Step::Discover))
    }

    /// Checks that a connection to it can be made, whatever it then answers.
    pub async fn connect(&self) -> Result<(), HttpError> {
        let url = self.url.clone();
        match self.http.send(Method::HEAD, url, 0, identity).await {
            Err(HttpError::Forbidden(_) | HttpError::NoAnswer(_)) | Ok(_) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn lookup_url(&self, content: Cid, route: Route) -> Url {
        let (name, key) = match route {
            Route::Cid => ("cid", content.to_string()),
            Route::Multihash => (
                "multihash",
                Base::Base58Btc.encode(content.hash().to_bytes()),
            ),
        };
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().push(name).push(&key);
        }
        url
    }

    async fn find(&self, url: Url) -> Result<Providers, HttpError> {
        let as_json = |request: RequestBuilder| request.header(ACCEPT, "application/json");
        let reply = self
            .http
            .send(Method::GET, url, MAX_ANSWER_BYTES, as_json)
            .await?;
        if reply.status == StatusCode::NOT_FOUND {
            return Ok(Providers(Vec::new()));
        }
        // A miss is a 404. JSON without results is some other service's answer.
        let Some(results) = reply.json::<Found>()?.multihash_results else {
            return Err(reply.unexpected());
        };
        let mut addresses = Vec::new();
        for result in results {
            for record in result.provider_results.unwrap_or_default() {
                if let Some(peer) = record.provider {
                    addresses.extend(peer.addrs.unwrap_or_default());
                }
            }
        }
        Ok(Providers(addresses))
    }
}

/// Whether a multiaddress has the scheme, host and port of `server`.
fn points_to(multiaddress: &str, server: &Url) -> bool {
    let parts: Vec<_> = multiaddress.split('/').collect();
    let (host, rest) = match parts[..] {
        ["", "ip6", host, ref rest @ ..] => (format!("[{host}]"), rest),
        ["", "ip4" | "dns" | "dns4" | "dns6", host, ref rest @ ..] => (host.to_owned(), rest),
        _ => return false,
    };
    let (port, rest) = match rest {
        ["tcp", port, rest @ ..] => (*port, rest),
        _ => ("", rest),
    };
    let scheme = match rest {
        ["https", ..] | ["tls", "http", ..] => "https",
        ["http", ..] => "http",
        _ => return false,
    };
    Url::parse(&format!("{scheme}://{host}:{port}"))
        .is_ok_and(|url| url.origin() == server.origin())
}

#[cfg(test)]
mod tests {
    use super::points_to;

    #[test]
    fn a_multiaddress_names_a_server_only_with_its_scheme_host_and_port() {
        let server = "https://sp.example/curio/".parse().unwrap();
        for same in [
            "/dns/sp.example/https",
            "/dns4/SP.example/tcp/443/https",
            "/dns/sp.example/tcp/443/tls/http",
        ] {
            assert!(points_to(same, &server), "{same}");
        }
        for other in [
            "/dns/sp.example/tcp/8443/https",
            "/dns/sp.example/http",
            "/dns/sp.example.org/https",
            "/",
            "",
        ] {
            assert!(!points_to(other, &server), "{other}");
        }
        assert!(points_to(
            "/ip6/::1/tcp/80/http",
            &"http://[::1]".parse().unwrap()
        ));
    }
}
