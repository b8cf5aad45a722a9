//! The handle to a running sandbox.

use std::{
    io,
    sync::{Arc, Weak},
    time::{Duration, UNIX_EPOCH},
};

use alloy::{primitives::Address, signers::local::PrivateKeySigner};
use parking_lot::{Mutex, MutexGuard};
use slotkeeper_domain::ids::ProviderId;
use url::Url;

use crate::{
    Key, Options,
    contracts::{CHAIN_ID, addresses},
    genesis::Cast,
    server::{Host, Servers, Target, Traffic},
    world::World,
};

/// A running network. Clones control the same one, and its servers stop when the last is dropped.
///
/// A method that changes the chain mines a block for it at once, so its effect shows without moving the clock.
/// A closure that changes a value runs under the sandbox's lock, so it must not call the sandbox.
#[derive(Clone)]
pub struct Sandbox {
    pub(crate) shared: Arc<Shared>,
    /// Absent from the handles that the servers hold themselves.
    _servers: Option<Arc<Servers>>,
}

pub(crate) struct Shared {
    pub options: Options,
    pub cast: Cast,
    pub traffic: Mutex<Traffic>,
    world: Mutex<World>,
    rpc_url: Url,
    ipni_url: Url,
    servers: Weak<Servers>,
}

impl Sandbox {
    /// Starts the node, the providers and the IPNI indexer on free ports of 127.0.0.1.
    ///
    /// It raises the process's soft limit of open files to the hard one.
    pub async fn start(options: Options) -> io::Result<Self> {
        options.check()?;
        let servers = Arc::new(Servers::with_room_for(options.providers)?);
        let node = servers.open(Target::Rpc)?;
        let indexer = servers.open(Target::Ipni)?;
        let ids = (1..=options.providers.into()).map(ProviderId);
        let providers: Vec<Host> = ids
            .map(|id| servers.open(Target::Provider(id)))
            .collect::<io::Result<_>>()?;

        let cast = Cast::new(options.seed);
        let urls = providers.iter().map(|host| host.url.clone()).collect();
        let world = World::new(&options, &cast, urls, unix_time(&options));
        let shared = Arc::new(Shared {
            options,
            cast,
            traffic: Mutex::default(),
            world: Mutex::new(world),
            rpc_url: node.url.clone(),
            ipni_url: indexer.url.clone(),
            servers: Arc::downgrade(&servers),
        });
        let sandbox = Self {
            shared,
            _servers: Some(servers.clone()),
        };
        for host in [node, indexer].into_iter().chain(providers) {
            servers.serve(host, &sandbox);
        }
        Ok(sandbox)
    }

    /// Every setting that slotkeeper needs to use this network with `key`.
    pub fn env(&self, key: Key) -> Vec<(String, String)> {
        let options = &self.shared.options;
        let key_name = match key {
            Key::Payer => "WALLET_PRIVATE_KEY",
            Key::Session => "SESSION_KEY_PRIVATE_KEY",
        };
        let settings = [
            ("NETWORK", "devnet".to_owned()),
            ("CHAIN_ID", CHAIN_ID.to_string()),
            ("FWSS_ADDRESS", addresses::FWSS.to_string()),
            ("MULTICALL3_ADDRESS", addresses::MULTICALL.to_string()),
            (
                "EPOCH_SECONDS",
                options.block_time.as_secs_f64().to_string(),
            ),
            ("RPC_URL", self.rpc_url().to_string()),
            ("IPNI_URL", self.ipni_url().to_string()),
            ("WALLET_ADDRESS", self.payer().to_string()),
            (key_name, self.signer(key).to_bytes().to_string()),
            (
                "MIN_NUM_DATASETS_FOR_CHECKS",
                if options.slots == 0 { 3 } else { options.slots }.to_string(),
            ),
            ("MAINTENANCE_WINDOWS_UTC", "none".to_owned()),
            ("CONFIRMATION_EPOCHS", "2".to_owned()),
        ];
        let version = options
            .dataset_version
            .clone()
            .map(|version| ("DEALBOT_DATASET_VERSION", version));
        settings
            .into_iter()
            .chain(version)
            .map(|(name, value)| (name.to_owned(), value))
            .collect()
    }

    /// The node. It answers under any path but `/sandbox`, which is the control API.
    pub fn rpc_url(&self) -> &Url {
        &self.shared.rpc_url
    }

    /// The IPNI indexer.
    pub fn ipni_url(&self) -> &Url {
        &self.shared.ipni_url
    }

    /// The address that pays for the data sets.
    pub fn payer(&self) -> Address {
        self.shared.cast.payer.address()
    }

    /// One of the two keys.
    pub fn signer(&self, key: Key) -> &PrivateKeySigner {
        match key {
            Key::Payer => &self.shared.cast.payer,
            Key::Session => &self.shared.cast.session_key,
        }
    }

    /// The world, brought up to the clock.
    pub(crate) fn world(&self) -> MutexGuard<'_, World> {
        let now = unix_time(&self.shared.options);
        let mut world = self.shared.world.lock();
        world.catch_up(now);
        world
    }

    /// Serves a provider that registers late, and returns its URL.
    pub(crate) fn host(&self, id: ProviderId) -> io::Result<Url> {
        let servers = self
            .shared
            .servers
            .upgrade()
            .ok_or_else(|| io::Error::other("the sandbox has stopped"))?;
        let host = servers.open(Target::Provider(id))?;
        let url = host.url.clone();
        servers.serve(host, self);
        Ok(url)
    }

    /// A handle that does not keep the servers running.
    pub(crate) fn for_server(&self) -> Self {
        Self {
            shared: self.shared.clone(),
            _servers: None,
        }
    }
}

fn unix_time(options: &Options) -> Duration {
    (options.clock)()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
}
