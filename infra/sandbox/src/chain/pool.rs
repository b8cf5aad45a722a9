//! The message pool, where transactions wait for a block.
//!
//! It admits, replaces and refuses signed transactions by the rules of Lotus and with its error
//! texts, since clients match on those. Blocks take the oldest transaction that is ready.

use alloy::primitives::{Address, B256, U256};

use super::transaction::{Envelope, Transaction};
use crate::contracts::State;

const MIN_FEE_CAP: u128 = 100;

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
        let sender = transaction.sender;
        let wallet = state.wallet(sender);
        check_fees(&envelope)?;
        if envelope.nonce < wallet.nonce {
            let expected = wallet.nonce;
            return Err(format!(
                "minimum expected nonce is {expected}: message nonce too low"
            ));
        }
        self.check_funds(sender, wallet.fil, &envelope)?;
        if let Some((old_hash, old)) = self.with_nonce(sender, envelope.nonce) {
            check_replacement(&transaction, &envelope, old_hash, &old)?;
            self.transactions.retain(|pending| pending.hash != old_hash);
        }
        self.transactions.push(transaction);
        Ok(())
    }

    /// The balance must cover `envelope` and the sender's pending transactions with other nonces.
    fn check_funds(
        &self,
        sender: Address,
        balance: U256,
        envelope: &Envelope,
    ) -> Result<(), String> {
        let mut required = envelope.required_funds();
        for pending in self.from(sender) {
            if let Some(other) = pending.envelope
                && other.nonce != envelope.nonce
            {
                required += other.required_funds();
            }
        }
        if balance < required {
            return Err(format!(
                "not enough funds (required: {required} attoFIL, balance: {balance} attoFIL): \
                 not enough funds to execute transaction"
            ));
        }
        Ok(())
    }

    /// The oldest transaction that a block could include on top of `state`.
    pub(super) fn take_ready(&mut self, state: &State) -> Option<Transaction> {
        if self.held {
            return None;
        }
        let ready = |transaction: &Transaction| {
            let wallet = state.wallet(transaction.sender);
            transaction.envelope.is_none_or(|envelope| {
                envelope.nonce == wallet.nonce
                    && envelope.fee_cap >= state.base_fee
                    && envelope.required_funds() <= wallet.fil
            })
        };
        let position = self.transactions.iter().position(ready)?;
        Some(self.transactions.remove(position))
    }

    fn with_nonce(&self, sender: Address, nonce: u64) -> Option<(B256, Envelope)> {
        let mut signed = self
            .from(sender)
            .filter_map(|pending| Some((pending.hash, pending.envelope?)));
        signed.find(|(_, envelope)| envelope.nonce == nonce)
    }
}

fn check_fees(envelope: &Envelope) -> Result<(), String> {
    if envelope.premium > envelope.fee_cap {
        let text = "message not valid for block inclusion: 'GasFeeCap' less than 'GasPremium'";
        return Err(text.to_owned());
    }
    if envelope.fee_cap < MIN_FEE_CAP {
        return Err("gas fee cap too low".to_owned());
    }
    Ok(())
}

/// A transaction replaces a pending one with its nonce only if its premium is over 10% higher.
fn check_replacement(
    transaction: &Transaction,
    envelope: &Envelope,
    old_hash: B256,
    old: &Envelope,
) -> Result<(), String> {
    let sender = transaction.sender;
    let Envelope { nonce, premium, .. } = *envelope;
    let taken = format!("message from {sender} with nonce {nonce} already in mpool");
    if old_hash == transaction.hash {
        return Err(format!("{taken}: message with nonce already exists"));
    }
    let least = old.premium.saturating_mul(110) / 100 + 1;
    if premium < least {
        return Err(format!(
            "{taken}, increase GasPremium to {least} from {premium} to trigger replace by fee: \
             replace by fee has too low GasPremium"
        ));
    }
    Ok(())
}
