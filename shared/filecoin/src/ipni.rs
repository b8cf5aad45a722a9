//! Asking an IPNI indexer who provides some content.

use cid::multibase::Base;
use reqwest::{Method, StatusCode, header::ACCEPT};
use serde::Deserialize;
use slotkeeper_domain::failure::{Failure, Step};
use url::Url;

use crate::{
    car::Cid,
    http::{HttpError, UntrustedHttp},
};

/// Room for a few thousand records. A deal's content has one.
const ANSWER: usize = 1024 * 1024;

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
pub struct Indexer<'a> {
    /// How it is reached.
    pub http: &'a UntrustedHttp,
    /// Where it is.
    pub url: &'a Url,
}

/// The two routes that answer the same question. The cache in front of an indexer remembers each by itself.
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
        self.0.iter().any(|address| names(address, server))
    }
}

impl Indexer<'_> {
    /// Who provides `content`. An error is never the provider's fault.
    pub async fn providers(&self, content: Cid, route: Route) -> Result<Providers, Failure> {
        let segments = match route {
            Route::Cid => ["cid".to_owned(), content.to_string()],
            Route::Multihash => [
                "multihash".to_owned(),
                Base::Base58Btc.encode(content.hash().to_bytes()),
            ],
        };
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        let found = self
            .http
            .retrying(HttpError::may_pass, || self.find(url.clone()))
            .await;
        found.map_err(|error| error.from_indexer().at(Step::Discover))
    }

    /// Checks that a connection to it can be made, whatever it then answers.
    pub async fn connect(&self) -> Result<(), HttpError> {
        match self
            .http
            .send(Method::HEAD, self.url.clone(), 0, |request| request)
            .await
        {
            Err(HttpError::Forbidden(_) | HttpError::NoAnswer(_)) | Ok(_) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn find(&self, url: Url) -> Result<Providers, HttpError> {
        let reply = self
            .http
            .send(Method::GET, url, ANSWER, |request| {
                request.header(ACCEPT, "application/json")
            })
            .await?;
        if reply.status == StatusCode::NOT_FOUND {
            return Ok(Providers(Vec::new()));
        }
        // A miss is a 404. JSON without results is some other service's answer.
        let results = reply
            .json::<Found>()?
            .multihash_results
            .ok_or_else(|| reply.unexpected())?;
        let records = results
            .into_iter()
            .filter_map(|result| result.provider_results)
            .flatten();
        Ok(Providers(
            records
                .filter_map(|record| record.provider?.addrs)
                .flatten()
                .collect(),
        ))
    }
}

/// Whether a multiaddress has the scheme, host and port of `server`.
fn names(multiaddress: &str, server: &Url) -> bool {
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
    use super::names;

    #[test]
    fn a_multiaddress_names_a_server_only_with_its_scheme_host_and_port() {
        let server = "https://sp.example/curio/".parse().unwrap();
        for same in [
            "/dns/sp.example/https",
            "/dns4/SP.example/tcp/443/https",
            "/dns/sp.example/tcp/443/tls/http",
        ] {
            assert!(names(same, &server), "{same}");
        }
        for other in [
            "/dns/sp.example/tcp/8443/https",
            "/dns/sp.example/http",
            "/dns/sp.example.org/https",
            "/",
            "",
        ] {
            assert!(!names(other, &server), "{other}");
        }
        assert!(names(
            "/ip6/::1/tcp/80/http",
            &"http://[::1]".parse().unwrap()
        ));
    }
}
