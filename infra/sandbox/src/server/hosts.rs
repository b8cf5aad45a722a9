//! A port of 127.0.0.1 for each party. Other loopback addresses would need setting up on macOS.

use std::{io, net::Ipv4Addr};

use parking_lot::Mutex;
use tokio::{net::TcpListener, runtime::Handle, task::JoinSet};
use url::Url;

use super::Target;
use crate::Sandbox;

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
    pub fn new() -> Self {
        Self { runtime: Handle::current(), tasks: Mutex::default() }
    }

    pub fn open(&self, target: Target) -> io::Result<Host> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .map_err(|error| io::Error::new(error.kind(), format!("could not open a port on 127.0.0.1: {error}")))?;
        listener.set_nonblocking(true)?;
        let url = Url::parse(&format!("http://{}", listener.local_addr()?)).map_err(io::Error::other)?;
        let _in_runtime = self.runtime.enter();
        Ok(Host { url, listener: TcpListener::from_std(listener)?, target })
    }

    pub fn serve(&self, host: Host, sandbox: &Sandbox) {
        let server = super::run(sandbox.for_server(), host.listener, host.target);
        self.tasks.lock().spawn_on(server, &self.runtime);
    }
}
