//! The settings and clients that every function works with.
//!
//! An [`App`] is built once for a process and shared by its invocations. It keeps connections and
//! secrets, but nothing that a run's correctness depends on: that is all on chain or in the table.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use slotkeeper_aws::{
    functions::Function, metrics::Metrics, queue::Queue, secrets::StoredSecret, table::Table,
};
use slotkeeper_domain::{
    failure::{Failure, Reason},
    fleet::Contracts,
    settings::{Secret, Settings, parse_key, parse_rpc_url},
    time::{self, Clock, Sleep, Timestamp},
};
use slotkeeper_filecoin::{
    chain::Chain,
    deadline::Deadline,
    http::{Sockets, UntrustedHttp},
    keys::{KeyIdentity, Keys},
    node::{Connections, Node},
};
use tokio::sync::OnceCell;
use url::Url;

/// The AWS services of one stack.
pub struct Services {
    /// The table.
    pub table: Table,
    /// The job queue.
    pub queue: Queue,
    /// Where metrics go.
    pub metrics: Metrics,
    /// The secret that holds the RPC URL, in place of the setting.
    pub rpc_url: Option<StoredSecret>,
    /// Where the keys are.
    pub keys: KeySource,
}

/// Where a function finds the keys.
pub enum KeySource {
    /// In its settings, if anywhere.
    Settings,
    /// In Secrets Manager.
    Secret(StoredSecret),
    /// Nowhere: it may only ask this function whose they are.
    HeldBy(Function),
}

/// Asks the handler whose keys it holds.
#[derive(Serialize, Deserialize)]
#[serde(tag = "describe", rename_all = "snake_case")]
pub enum KeyInquiry {
    /// The only inquiry: `{"describe": "key"}`.
    Key,
}

/// One stack, as one function sees it. It holds no state that a run depends on.
pub struct App {
    /// The settings.
    pub settings: Settings,
    /// The table.
    pub table: Table,
    /// The time.
    pub clock: Arc<dyn Clock>,
    /// The job queue.
    pub queue: Queue,
    /// Where metrics go.
    pub metrics: Metrics,
    rpc_url: Option<StoredSecret>,
    keys: KeySource,
    node_connections: OnceCell<Connections>,
    sockets: Sockets,
}

impl App {
    /// Makes no request.
    pub fn new(settings: Settings, services: Services, clock: Arc<dyn Clock>) -> Self {
        Self {
            settings,
            table: services.table,
            clock,
            queue: services.queue,
            metrics: services.metrics,
            rpc_url: services.rpc_url,
            keys: services.keys,
            node_connections: OnceCell::new(),
            sockets: Sockets::default(),
        }
    }

    /// The present.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// The chain, at addresses that were discovered before.
    pub async fn chain(&self, contracts: Contracts, deadline: Timestamp) -> Result<Chain, Failure> {
        let node = self.node(deadline).await?;
        let Settings { network, payer, .. } = self.settings;
        Ok(Chain::new(node, network, payer, contracts))
    }

    /// The chain, at the addresses that the FWSS proxy names now.
    pub async fn discover(&self, deadline: Timestamp) -> Result<Chain, Failure> {
        let node = self.node(deadline).await?;
        Chain::discover(node, self.settings.network, self.settings.payer).await
    }

    /// A client for one provider and the IPNI indexer. Its sockets close when it is dropped.
    pub fn http(&self, deadline: Timestamp) -> Result<UntrustedHttp, Failure> {
        UntrustedHttp::new(&self.settings, &self.sockets, self.deadline(deadline))
    }

    /// The keys that sign for the payer. Only the handler can read them.
    pub async fn keys(&self) -> Result<Keys, Failure> {
        let settings = &self.settings;
        let mut keys = Vec::new();
        if let KeySource::Secret(secret) = &self.keys {
            for value in secret.values().await? {
                let key = parse_key(value.expose()).map_err(|why| {
                    let message = format!("each value of the key's secret {why}");
                    Failure::new(Reason::PayerKey, message)
                })?;
                keys.push(key);
            }
        } else {
            keys.extend(settings.wallet_key.clone());
            keys.extend(settings.session_key.clone());
        }
        Keys::new(settings.payer, settings.network, &keys)
    }

    /// Whose keys the stack holds, learnt without reading them where that is not allowed.
    pub async fn key_identity(&self) -> Result<KeyIdentity, Failure> {
        let KeySource::HeldBy(handler) = &self.keys else {
            return Ok(self.keys().await?.identity());
        };
        match handler.invoke(&KeyInquiry::Key).await? {
            Ok(answer) => serde_json::from_value(answer)
                .map_err(|error| Failure::caused_by(Reason::Aws, error)),
            Err(error) => Err(Failure::new(Reason::PayerKey, error.error_message)),
        }
    }

    /// Runs `work` until `deadline`, and gives `None` if it is not done by then.
    pub async fn until<T>(&self, deadline: Timestamp, work: impl Future<Output = T>) -> Option<T> {
        self.deadline(deadline).bound(work).await
    }

    /// A limit in time for requests, on this app's clock.
    pub fn deadline(&self, at: Timestamp) -> Deadline {
        Deadline::new(self.clock.clone(), at)
    }

    async fn node(&self, deadline: Timestamp) -> Result<Node, Failure> {
        let url = self.rpc_url().await?;
        let connect = async || Connections::new(self.settings.rpc_timeout);
        let connections = self.node_connections.get_or_try_init(connect).await?;
        Ok(Node::new(connections, &url, self.deadline(deadline)))
    }

    async fn rpc_url(&self) -> Result<Secret<Url>, Failure> {
        let unusable = |why: &str| Failure::new(Reason::Settings, format!("the RPC URL {why}"));
        let Some(secret) = &self.rpc_url else {
            let url = self.settings.rpc_url.clone();
            return url.ok_or_else(|| unusable("is not set, and a devnet has no default"));
        };
        match secret.values().await?.as_slice() {
            [url] => parse_rpc_url(url.expose()).map_err(|why| unusable(&why.to_string())),
            _ => Err(unusable("must be the only value of its secret")),
        }
    }
}

/// The machine's own clock.
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn sleep(&self, duration: Duration) -> Sleep {
        Box::pin(tokio::time::sleep(duration))
    }

    fn alarm(&self, time: Timestamp) -> Sleep {
        self.sleep(time::between(self.now(), time))
    }
}
