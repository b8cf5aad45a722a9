//! The node: Ethereum JSON-RPC as Lotus or Forest, the two Filecoin implementations, serves it.
//!
//! Limits, error codes and error texts follow the real software, because clients depend on them.

mod blocks;
mod context;
mod error;
mod fees;
mod gateway;
mod logs;
mod methods;
mod node;
mod transactions;

pub use self::{
    context::Rpc,
    gateway::Gateway,
    node::{Node, NodeKind},
};
