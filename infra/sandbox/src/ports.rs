//! Opens the ports of the node, the indexer and the providers, and owns the tasks that serve them.
//!
//! Each gets its own port of 127.0.0.1, since other loopback addresses need setting up on macOS.

use std::{io, net::Ipv4Addr};

use parking_lot::Mutex;
use tokio::{net::TcpListener, runtime::Handle, task::JoinSet};
use url::Url;

use crate::http::Target;

/// For the node, the indexer, a few connections and whatever else the process has open.
const SPARE_FILES: u64 = 64;

/// A port that is open, and not yet served.
pub struct Port {
    pub url: Url,
    pub listener: TcpListener,
    pub target: Target,
}

/// The running servers. Dropping it stops them.
pub struct Servers {
    /// A provider can register from any thread.
    runtime: Handle,
    tasks: Mutex<JoinSet<()>>,
}

impl Servers {
    /// Raises the process's limit of open files as far as it goes, since any number of connections
    /// may come.
    pub fn with_room_for(providers: u32) -> io::Result<Self> {
        let needed = u64::from(providers) + SPARE_FILES;
        let limit = rlimit::increase_nofile_limit(u64::MAX)?;
        if limit < needed {
            return Err(io::Error::other(format!(
                "{providers} providers need {needed} open files, since each has a port of its \
                 own, and the hard limit is {limit}: raise it (ulimit -Hn), or ask for fewer \
                 providers"
            )));
        }
        Ok(Self {
            runtime: Handle::current(),
            tasks: Mutex::default(),
        })
    }

    pub fn open(&self, target: Target) -> io::Result<Port> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(|error| {
            let message = format!("could not open a port on 127.0.0.1: {error}");
            io::Error::new(error.kind(), message)
        })?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let url = Url::parse(&format!("http://{address}")).map_err(io::Error::other)?;
        let _in_runtime = self.runtime.enter();
        let listener = TcpListener::from_std(listener)?;
        Ok(Port {
            url,
            listener,
            target,
        })
    }

    /// Runs `server` until `self` is dropped.
    pub fn spawn(&self, server: impl Future<Output = ()> + Send + 'static) {
        self.tasks.lock().spawn_on(server, &self.runtime);
    }
}
