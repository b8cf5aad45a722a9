//! What the node has at hand while it serves one HTTP request.
//!
//! The handlers of the JSON-RPC methods are methods of [`Rpc`].

use super::node::{Node, Software};
use crate::chain::Chain;

/// The node while it serves one request.
pub struct Rpc<'a> {
    pub(super) chain: &'a mut Chain,
    pub(super) node: Node,
    pub(super) software: Software,
    /// An entry of a multicall that is to fail.
    pub(super) failing_entry: Option<usize>,
    /// Whether it has begun something that it will never finish.
    pub(super) hangs: bool,
    /// The selector of each function that `eth_call` ran.
    pub called: Vec<[u8; 4]>,
}

impl<'a> Rpc<'a> {
    pub fn new(
        chain: &'a mut Chain,
        node: Node,
        software: Software,
        failing_entry: Option<usize>,
    ) -> Self {
        Self {
            chain,
            node,
            software,
            failing_entry,
            hangs: false,
            called: Vec::new(),
        }
    }
}
