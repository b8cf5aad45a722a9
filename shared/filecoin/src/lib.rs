//! slotkeeper's clients for Filecoin: the node, the contracts, providers' servers and IPNI.
//!
//! - [`node`] speaks JSON-RPC to a Filecoin node. [`chain`] reads the contracts through it, and
//!   [`history`] reads past blocks and logs.
//! - [`contracts`] has the contracts' interfaces, and [`revert`] explains their errors. FWSS
//!   (Filecoin Warm Storage Service) keeps the payer's data sets, and PDPVerifier checks the
//!   providers' proofs.
//! - [`curio`] talks to a provider's server and [`ipni`] to the content indexer, both through the
//!   guarded client in [`http`].
//! - [`piece`] and [`car`] name and pack the data that is stored.
//! - [`keys`] and [`signing`] make the payer's authorisations.
//! - [`deadline`] bounds every request.

pub mod car;
pub mod chain;
pub mod contracts;
pub mod curio;
pub mod deadline;
pub mod history;
pub mod http;
pub mod ipni;
pub mod keys;
pub mod node;
pub mod piece;
pub mod revert;
pub mod signing;
