//! What the indexer reads of the chain's past: block headers, the contracts' logs and state, and
//! how far back a node serves them.
//!
//! These are further methods of [`Chain`](crate::chain::Chain).

mod blocks;
mod decode;
mod logs;
mod retention;
mod state;

pub use self::{
    blocks::ChainHead,
    logs::Logs,
    retention::{Unserved, refusal},
};
