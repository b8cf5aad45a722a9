//! A port of 127.0.0.1 for each party. Other loopback addresses would need setting up on macOS.

use std::{io, net::Ipv4Addr};

use parking_lot::Mutex;
use tokio::{net::TcpListener, runtime::Handle, task::JoinSet};
use url::Url;

use super::Target;
use crate::Sandbox;

/// For the node, the indexer, a few connections and whatever else the process has open.
const SPARE_FILES: u64 = 64;

/// A port that is open, and not yet served.
pub struct Host {
    pub url: Url,
    listener: TcpListener,
    target: Target,
}

/// The running servers. Dropping it stops them.
pub struct Servers {
    /// A provider can register from any thread.
    runtime: Handle,
    tasks: Mutex<JoinSet<()>>,
}

impl Servers {
    /// Raises the process's limit of open files as far as it goes, since any number of connections may come.
    pub fn with_room_for(providers: u32) -> io::Result<Self> {
        let needed = u64::from(providers) + SPARE_FILES;
        let limit = rlimit::increase_nofile_limit(u64::MAX)?;
        if limit < needed {
            return Err(io::Error::other(format!(
                "{providers} providers need {needed} open files, since each has a port of its own, and the hard limit \
                 is {limit}: raise it (ulimit -Hn), or ask for fewer providers"
            )));
        }
        Ok(Self {
            runtime: Handle::current(),
            tasks: Mutex::default(),
        })
    }

    pub fn open(&self, target: Target) -> io::Result<Host> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("could not open a port on 127.0.0.1: {error}"),
            )
        })?;
        listener.set_nonblocking(true)?;
        let url =
            Url::parse(&format!("http://{}", listener.local_addr()?)).map_err(io::Error::other)?;
        let _in_runtime = self.runtime.enter();
        Ok(Host {
            url,
            listener: TcpListener::from_std(listener)?,
            target,
        })
    }

    pub fn serve(&self, host: Host, sandbox: &Sandbox) {
        let server = super::run(sandbox.for_server(), host.listener, host.target);
        self.tasks.lock().spawn_on(server, &self.runtime);
    }
}
