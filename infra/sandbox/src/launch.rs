//! Starts servers: all of them for a new sandbox, and one more for each provider that joins later.
//!
//! A port is open before its URL is given out, so a client never has to wait for a server.

use std::{io, sync::Arc};

use slotkeeper_domain::ids::ProviderId;
use url::Url;

use crate::{
    contracts::Registration, curio::Curio, http::Target, identities::Identities, options::Options,
    ports::Servers, sandbox::Sandbox, server::serve_port, world::World,
};

impl Sandbox {
    /// Starts the node, the providers and the IPNI indexer on free ports of 127.0.0.1.
    ///
    /// It raises the process's soft limit of open files to the hard one.
    pub async fn start(options: Options) -> io::Result<Self> {
        options.check()?;
        let servers = Arc::new(Servers::with_room_for(options.providers)?);
        let node = servers.open(Target::Rpc)?;
        let indexer = servers.open(Target::Ipni)?;
        let mut providers = Vec::new();
        for id in 1..=u64::from(options.providers) {
            providers.push(servers.open(Target::Provider(ProviderId(id)))?);
        }

        let identities = Identities::new(options.seed);
        let urls = providers.iter().map(|port| port.url.clone()).collect();
        let world = World::new(&options, &identities, urls, options.unix_time());
        let rpc_url = node.url.clone();
        let ipni_url = indexer.url.clone();
        let sandbox = Self::new(options, identities, world, rpc_url, ipni_url, &servers);
        for port in [node, indexer].into_iter().chain(providers) {
            servers.spawn(serve_port(sandbox.for_server(), port));
        }
        Ok(sandbox)
    }

    /// Registers and approves one more provider. `change` gets a good registration, and may alter
    /// it.
    ///
    /// Panics if no port can be opened for it.
    pub fn register(&self, change: impl FnOnce(&mut Registration)) -> ProviderId {
        let mut world = self.world();
        let id = ProviderId(world.chain.state().registrations.len() as u64 + 1);
        let url = self
            .host(id)
            .unwrap_or_else(|error| panic!("the sandbox cannot host provider {id}: {error}"));
        let mut registration = self.shared.identities.registration(id, &url);
        change(&mut registration);
        let curio = Curio::new(id, registration.address, url);
        world.curios.insert(id, curio);
        world.edit(move |vm| {
            vm.state.register(id, registration.clone());
            vm.set_approved(id, true);
        });
        id
    }

    /// Removes a provider, and registers its address again under a new id and with another payee.
    pub fn reregister(&self, id: ProviderId) -> ProviderId {
        let address = self.provider(id).address;
        self.deactivate(id);
        self.register(|registration| registration.address = address)
    }

    /// Serves a provider that registers late, and returns its URL.
    fn host(&self, id: ProviderId) -> io::Result<Url> {
        let Some(servers) = self.shared.servers.upgrade() else {
            return Err(io::Error::other("the sandbox has stopped"));
        };
        let port = servers.open(Target::Provider(id))?;
        let url = port.url.clone();
        servers.spawn(serve_port(self.for_server(), port));
        Ok(url)
    }
}
