//! A transaction, what it pays for gas, and its receipt.
//!
//! A transaction carries a Rust closure in place of EVM code. It takes effect whole or not at all.

use std::sync::Arc;

use alloy::{
    primitives::{Address, B256, Log, U256},
    sol_types::SolEvent,
};

use crate::contracts::{Outcome, State, Vm};

/// The gas that every signed transaction uses.
pub const TRANSACTION_GAS: u64 = 50_000_000;

/// A transaction. Its code can run again, for an estimate or after a reorg.
#[derive(Clone)]
pub struct Transaction {
    pub hash: B256,
    pub sender: Address,
    /// Present when it came through `eth_sendRawTransaction`. The others have no nonce and pay no
    /// gas.
    pub envelope: Option<Envelope>,
    pub code: Arc<dyn Fn(&mut Vm) -> Outcome + Send + Sync>,
}

/// What a signed transaction says besides its call.
#[derive(Clone, Copy)]
pub struct Envelope {
    pub to: Address,
    pub kind: u8,
    pub nonce: u64,
    pub gas_limit: u64,
    pub fee_cap: u128,
    pub premium: u128,
}

impl Envelope {
    pub fn gas_used(&self) -> u64 {
        self.gas_limit.min(TRANSACTION_GAS)
    }

    pub(super) fn required_funds(&self) -> U256 {
        U256::from(self.fee_cap) * U256::from(self.gas_limit)
    }

    /// Spends the nonce and the gas, which a revert does not give back. Returns the price of the
    /// gas.
    pub(super) fn pay(&self, state: &mut State, sender: Address) -> u128 {
        let offered = state.base_fee.saturating_add(self.premium);
        let price = offered.min(self.fee_cap);
        let cost = U256::from(price) * U256::from(self.gas_used());
        let wallet = state.wallet_mut(sender);
        wallet.nonce += 1;
        wallet.fil = wallet.fil.saturating_sub(cost);
        price
    }
}

/// The result of a mined transaction.
pub struct Receipt {
    pub transaction: Transaction,
    pub block: u64,
    pub index: usize,
    pub succeeded: bool,
    pub gas_price: u128,
    /// The position of its first log among those of the block.
    pub first_log: usize,
    pub logs: Vec<Log>,
}

impl Receipt {
    pub fn events<E: SolEvent>(&self) -> impl Iterator<Item = E> {
        let of_this_kind = self
            .logs
            .iter()
            .filter(|log| log.topics().first() == Some(&E::SIGNATURE_HASH));
        of_this_kind.filter_map(|log| E::decode_log_data(&log.data).ok())
    }
}

/// Runs a transaction whole or not at all, and says which.
pub(super) fn run(vm: &mut Vm, transaction: &Transaction) -> bool {
    let before = vm.state.clone();
    vm.sender = transaction.sender;
    let succeeded = (transaction.code)(vm).is_ok();
    if !succeeded {
        vm.state = before;
        vm.logs.clear();
    }
    succeeded
}
