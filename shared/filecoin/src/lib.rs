//! Contracts, signing, PieceCID and the Curio client of slotkeeper.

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
