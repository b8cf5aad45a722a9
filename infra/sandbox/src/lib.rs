//! A simulated Filecoin Onchain Cloud network on loopback.
//!
//! It serves real JSON-RPC and real Curio HTTP, so what runs against it needs no test mode. `docs/sandbox.md` says how
//! strict it is and what it leaves out.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use slotkeeper_sandbox::{Key, Options, Sandbox};
//!
//! let sandbox = Sandbox::start(Options { providers: 2, slots: 3, ..Options::default() }).await?;
//! let settings = sandbox.env(Key::Payer);
//! sandbox.break_set(sandbox.data_sets()[0].id)?;
//! # Ok(()) }
//! ```

mod chain;
mod contracts;
mod control;
mod curio;
mod genesis;
mod ipni;
mod options;
mod rpc;
mod sandbox;
mod seconds;
mod server;
mod world;

pub use self::{
    contracts::{
        Account, Approval, CHAIN_ID, Ender, FwssVersion, Permission, Registration, Verifier,
        addresses,
    },
    control::{DataSetInfo, ProviderInfo, Refused, Reorg},
    curio::{Behaviour, Generation, Offenses, Proofs, Relay, Sending},
    ipni::Ipni,
    options::{Clock, Key, Options},
    rpc::{Node, NodeKind},
    sandbox::Sandbox,
    server::{Fault, RequestInfo, Target},
};
