//! The contracts of Filecoin Onchain Cloud, written as Rust functions over one [`State`].
//!
//! - PDPVerifier keeps each data set's pieces, and takes the proofs that they are stored.
//! - Filecoin Pay keeps the payers' funds, and streams them to providers over rails.
//! - FWSS (FilecoinWarmStorageService) ties the two together, checks signatures and sets prices.
//!   Its getters are in a separate contract, the view.
//! - Two registries list the providers and the session keys.
//!
//! Checks come in the order of the real contracts, because the first one that fails chooses the
//! revert.

mod account;
mod addition;
pub mod addresses;
mod authorization;
mod calls;
mod charging;
mod creation;
mod data_set;
mod deletion;
mod failure;
mod metadata;
mod meter;
mod pay;
mod prices;
mod proving;
mod registration;
mod registry;
mod removal;
mod solidity;
mod state;
mod termination;
mod version;
mod vm;

pub use self::{
    account::{Account, Approval},
    addition::Addition,
    authorization::{Consent, Permission},
    creation::Creation,
    data_set::{DataSet, Ender},
    failure::{Failure, Outcome},
    metadata::Metadata,
    meter::{BLOCK_GAS_LIMIT, Meter},
    registration::Registration,
    state::State,
    version::{FwssVersion, Verifier},
    vm::{CHAIN_ID, Vm},
};
