//! A simulated Filecoin Onchain Cloud network on loopback.
//!
//! It serves real JSON-RPC and real Curio HTTP, so what runs against it needs no test mode.
//! `docs/sandbox.md` says how strict it is and what it leaves out.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use slotkeeper_sandbox::{Key, Options, Sandbox};
//!
//! let options = Options { providers: 2, slots: 3, ..Options::default() };
//! let sandbox = Sandbox::start(options).await?;
//! let settings = sandbox.env(Key::Payer);
//! sandbox.break_set(sandbox.data_sets()[0].id)?;
//! # Ok(()) }
//! ```
//!
//! The modules form layers, and none imports from a later one:
//!
//! 1. The models: `contracts`, `chain`, `rpc` (the node), `ipni` and `curio` (the providers).
//! 2. `world` holds the models and moves them through time. `genesis` builds the first world.
//! 3. `sandbox` is the handle to a world, and `control` has the methods that tests call on it.
//! 4. `server` answers HTTP requests, and `launch` starts it on each port.

mod chain;
mod contracts;
mod control;
mod curio;
mod fault;
mod genesis;
mod http;
mod identities;
mod ipni;
mod launch;
mod options;
mod planting;
mod ports;
mod rpc;
mod sandbox;
mod seconds;
mod server;
mod traffic;
mod world;

pub use self::{
    contracts::{
        Account, Approval, CHAIN_ID, Ender, FwssVersion, Permission, Registration, Verifier,
        addresses,
    },
    control::{DataSetInfo, ProviderInfo, Refused, Reorg},
    curio::{Behaviour, Generation, Offenses, Proofs, Relay, Sending},
    fault::Fault,
    http::{RequestInfo, Target},
    ipni::Ipni,
    options::{Clock, Key, Options},
    rpc::{Node, NodeKind},
    sandbox::Sandbox,
};
