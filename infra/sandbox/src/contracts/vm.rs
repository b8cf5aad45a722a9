//! The context in which contract code runs: a copy of the state, the block and the sender.
//!
//! Each contract function that changes the state is a method of [`Vm`], in the module of its
//! subject. Nothing reaches the chain unless the caller keeps the state afterwards.

use alloy::{
    primitives::{Address, Log},
    sol_types::SolEvent,
};

use super::state::State;

/// The id of foc-devnet.
pub const CHAIN_ID: u64 = 31_415_926;

/// One call or transaction in progress. After a failure its state is half changed, and must be
/// thrown away.
pub struct Vm {
    pub state: State,
    pub block: u64,
    pub timestamp: u64,
    pub sender: Address,
    pub logs: Vec<Log>,
}

impl Vm {
    pub(super) fn emit(&mut self, address: Address, event: &impl SolEvent) {
        self.logs.push(Log {
            address,
            data: event.encode_log_data(),
        });
    }
}
