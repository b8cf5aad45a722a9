//! The message pool, with the rules and the words of Lotus.

use alloy::primitives::{Address, B256, U256};

use super::Transaction;
use crate::contracts::State;

/// The gas that every signed transaction uses.
pub const TRANSACTION_GAS: u64 = 50_000_000;
const MIN_FEE_CAP: u128 = 100;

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

    fn required_funds(&self) -> U256 {
        U256::from(self.fee_cap) * U256::from(self.gas_limit)
    }

    /// Spends the nonce and the gas, which a revert does not give back. Returns the price of the gas.
    pub(super) fn pay(&self, state: &mut State, sender: Address) -> u128 {
        let price = self
            .fee_cap
            .min(state.base_fee.saturating_add(self.premium));
        let wallet = state.wallet_mut(sender);
        wallet.nonce += 1;
        wallet.fil = wallet
            .fil
            .saturating_sub(U256::from(price) * U256::from(self.gas_used()));
        price
    }
}

#[derive(Default)]
pub struct Pool {
    pub transactions: Vec<Transaction>,
    /// While set, no block takes anything from the pool.
    pub held: bool,
}

impl Pool {
    pub fn contains(&self, hash: B256) -> bool {
        self.transactions
            .iter()
            .any(|transaction| transaction.hash == hash)
    }

    pub fn from(&self, sender: Address) -> impl Iterator<Item = &Transaction> {
        self.transactions
            .iter()
            .filter(move |transaction| transaction.sender == sender)
    }

    /// The nonce after the sender's pending transactions, up to the first gap.
    pub fn next_nonce(&self, state: &State, sender: Address) -> u64 {
        let mut nonce = state.wallet(sender).nonce;
        while self.with_nonce(sender, nonce).is_some() {
            nonce += 1;
        }
        nonce
    }

    /// Takes a signed transaction in, in place of one with the same nonce if it outbids it.
    pub fn admit(
        &mut self,
        state: &State,
        transaction: Transaction,
        envelope: Envelope,
    ) -> Result<(), String> {
        let Envelope {
            nonce,
            fee_cap,
            premium,
            ..
        } = envelope;
        let (sender, wallet) = (transaction.sender, state.wallet(transaction.sender));
        if premium > fee_cap {
            return Err(
                "message not valid for block inclusion: 'GasFeeCap' less than 'GasPremium'"
                    .to_owned(),
            );
        }
        if fee_cap < MIN_FEE_CAP {
            return Err("gas fee cap too low".to_owned());
        }
        if nonce < wallet.nonce {
            return Err(format!(
                "minimum expected nonce is {}: message nonce too low",
                wallet.nonce
            ));
        }
        let others = self
            .from(sender)
            .filter_map(|other| other.envelope)
            .filter(|other| other.nonce != nonce);
        let required: U256 = others
            .chain([envelope])
            .map(|pending| pending.required_funds())
            .sum();
        if wallet.fil < required {
            return Err(format!(
                "not enough funds (required: {required} attoFIL, balance: {} attoFIL): \
                 not enough funds to execute transaction",
                wallet.fil
            ));
        }
        if let Some((hash, old)) = self.with_nonce(sender, nonce) {
            let taken = format!("message from {sender} with nonce {nonce} already in mpool");
            let least = old.premium.saturating_mul(110) / 100 + 1;
            if hash == transaction.hash {
                return Err(format!("{taken}: message with nonce already exists"));
            }
            if premium < least {
                return Err(format!(
                    "{taken}, increase GasPremium to {least} from {premium} to trigger replace by fee: \
                     replace by fee has too low GasPremium"
                ));
            }
            self.transactions.retain(|pending| pending.hash != hash);
        }
        self.transactions.push(transaction);
        Ok(())
    }

    /// The oldest transaction that a block could include on top of `state`.
    pub(super) fn take_ready(&mut self, state: &State) -> Option<Transaction> {
        let ready = |transaction: &Transaction| {
            let wallet = state.wallet(transaction.sender);
            transaction.envelope.is_none_or(|envelope| {
                envelope.nonce == wallet.nonce
                    && envelope.fee_cap >= state.base_fee
                    && envelope.required_funds() <= wallet.fil
            })
        };
        let position = self
            .transactions
            .iter()
            .position(ready)
            .filter(|_| !self.held)?;
        Some(self.transactions.remove(position))
    }

    fn with_nonce(&self, sender: Address, nonce: u64) -> Option<(B256, Envelope)> {
        let mut signed = self
            .from(sender)
            .filter_map(|pending| Some((pending.hash, pending.envelope?)));
        signed.find(|(_, envelope)| envelope.nonce == nonce)
    }
}
