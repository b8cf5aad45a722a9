//! The handle to a running sandbox, and the settings with which a client reaches it.
//!
//! The simulated world is behind one lock. Taking the lock first mines the blocks that the clock
//! has made due, so no caller sees a stale chain.

use std::sync::{Arc, Weak};

use alloy::{primitives::Address, signers::local::PrivateKeySigner};
use parking_lot::{Mutex, MutexGuard};
use url::Url;

use crate::{
    contracts::{CHAIN_ID, addresses},
    identities::Identities,
    options::{Key, Options},
    ports::Servers,
    traffic::Traffic,
    world::World,
};

/// A running network. Clones control the same one, and its servers stop when the last is dropped.
///
/// A method that changes the chain mines a block for it at once, so its effect shows without moving
/// the clock. A closure that changes a value runs under the sandbox's lock, so it must not call the
/// sandbox.
#[derive(Clone)]
pub struct Sandbox {
    pub(crate) shared: Arc<Shared>,
    /// Absent from the handles that the servers hold themselves.
    _servers: Option<Arc<Servers>>,
}

/// What all handles to one sandbox share.
pub(crate) struct Shared {
    pub options: Options,
    pub identities: Identities,
    pub traffic: Mutex<Traffic>,
    world: Mutex<World>,
    rpc_url: Url,
    ipni_url: Url,
    pub servers: Weak<Servers>,
}

impl Sandbox {
    /// The first handle to `world`. It keeps `servers` running.
    pub(crate) fn new(
        options: Options,
        identities: Identities,
        world: World,
        rpc_url: Url,
        ipni_url: Url,
        servers: &Arc<Servers>,
    ) -> Self {
        let shared = Shared {
            options,
            identities,
            traffic: Mutex::default(),
            world: Mutex::new(world),
            rpc_url,
            ipni_url,
            servers: Arc::downgrade(servers),
        };
        Self {
            shared: Arc::new(shared),
            _servers: Some(servers.clone()),
        }
    }

    /// Every setting that slotkeeper needs to use this network with `key`.
    pub fn env(&self, key: Key) -> Vec<(String, String)> {
        let options = &self.shared.options;
        let key_name = match key {
            Key::Payer => "WALLET_PRIVATE_KEY",
            Key::Session => "SESSION_KEY_PRIVATE_KEY",
        };
        let slots = if options.slots == 0 { 3 } else { options.slots };
        let epoch_seconds = options.block_time.as_secs_f64();
        let mut settings = vec![
            ("NETWORK", "devnet".to_owned()),
            ("CHAIN_ID", CHAIN_ID.to_string()),
            ("FWSS_ADDRESS", addresses::FWSS.to_string()),
            ("MULTICALL3_ADDRESS", addresses::MULTICALL.to_string()),
            ("EPOCH_SECONDS", epoch_seconds.to_string()),
            ("RPC_URL", self.rpc_url().to_string()),
            ("IPNI_URL", self.ipni_url().to_string()),
            ("WALLET_ADDRESS", self.payer().to_string()),
            (key_name, self.signer(key).to_bytes().to_string()),
            ("MIN_NUM_DATASETS_FOR_CHECKS", slots.to_string()),
            ("MAINTENANCE_WINDOWS_UTC", "none".to_owned()),
            ("CONFIRMATION_EPOCHS", "2".to_owned()),
        ];
        if let Some(version) = &options.dataset_version {
            settings.push(("DEALBOT_DATASET_VERSION", version.clone()));
        }
        settings
            .into_iter()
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
        self.shared.identities.payer.address()
    }

    /// One of the two keys.
    pub fn signer(&self, key: Key) -> &PrivateKeySigner {
        match key {
            Key::Payer => &self.shared.identities.payer,
            Key::Session => &self.shared.identities.session_key,
        }
    }

    /// The world, brought up to the clock.
    pub(crate) fn world(&self) -> MutexGuard<'_, World> {
        let now = self.shared.options.unix_time();
        let mut world = self.shared.world.lock();
        world.catch_up(now);
        world
    }

    /// A handle that does not keep the servers running.
    pub(crate) fn for_server(&self) -> Self {
        Self {
            shared: self.shared.clone(),
            _servers: None,
        }
    }
}
