//! A payer's account in Filecoin Pay, and the limits that the payer has put on FWSS.
//!
//! Every epoch locks more of the funds, at the account's rate. Settling does that arithmetic up to
//! a block, and stops at the last epoch that the funds cover.

use alloy::primitives::U256;
use slotkeeper_filecoin::contracts::Errors;

use super::{
    failure::{Outcome, require},
    prices::EPOCHS_PER_MONTH,
    solidity::word,
};

/// A payer's account. Amounts are in units of 10⁻¹⁸ USDFC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Account {
    /// The deposit, less the fees paid.
    pub funds: U256,
    /// The part of `funds` that is locked, as of `settled_at`.
    pub lockup: U256,
    /// What each epoch adds to `lockup`.
    pub rate: U256,
    /// The last epoch that `lockup` covers. It falls behind when the payer is in debt.
    pub settled_at: u64,
    /// What the payer allows FWSS.
    pub approval: Approval,
    /// How much of the rate allowance is in use.
    pub rate_usage: U256,
    /// How much of the lockup allowance is in use.
    pub lockup_usage: U256,
}

/// A payer's approval of FWSS as its operator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Approval {
    /// Whether FWSS may create rails.
    pub approved: bool,
    /// The limit on the sum of their rates.
    pub rate_allowance: U256,
    /// The limit on the sum of their lockups. Fees wear it down.
    pub lockup_allowance: U256,
    /// The limit on a rail's lockup period, in epochs.
    pub max_lockup_period: U256,
}

impl Approval {
    /// What the Synapse SDK grants.
    pub const MAX: Self = Self {
        approved: true,
        rate_allowance: U256::MAX,
        lockup_allowance: U256::MAX,
        max_lockup_period: U256::from_limbs([EPOCHS_PER_MONTH, 0, 0, 0]),
    };
}

impl Account {
    /// The funds that are not locked.
    pub fn available(&self) -> U256 {
        self.funds - self.lockup
    }

    /// The last epoch that the funds can pay for.
    pub(super) fn funded_until(&self) -> U256 {
        match self.available().checked_div(self.rate) {
            Some(epochs) => epochs.saturating_add(word(self.settled_at)),
            None => U256::MAX,
        }
    }

    /// Locks the rate for as many of the epochs up to `block` as the funds cover.
    pub(crate) fn settled(mut self, block: u64) -> Self {
        let until = block.min(self.funded_until().saturating_to());
        self.lockup += self.rate * word(until - self.settled_at);
        self.settled_at = until;
        self
    }

    /// Pays off any debt, and leaves exactly `amount` unlocked.
    pub(crate) fn set_available(&mut self, amount: U256, block: u64) {
        self.lockup += self.rate * word(block - self.settled_at);
        self.settled_at = block;
        self.funds = self.lockup.saturating_add(amount);
    }

    /// Replaces one rail's part of the lockup. Only an increase has to fit the allowance.
    pub(super) fn change_lockup(&mut self, old: U256, new: U256) -> Outcome {
        self.lockup = self.lockup + new - old;
        self.lockup_usage = (self.lockup_usage + new).saturating_sub(old);
        let allowed = self.approval.lockup_allowance;
        let exceeded = Errors::OperatorLockupAllowanceExceeded {
            allowed,
            attemptedUsage: self.lockup_usage,
        };
        require(new <= old || self.lockup_usage <= allowed, exceeded)
    }

    /// Replaces one rail's part of the rate. Only an increase has to fit the allowance.
    pub(super) fn change_rate(&mut self, old: U256, new: U256) -> Outcome {
        self.rate = self.rate + new - old;
        self.rate_usage = self.rate_usage + new - old;
        let allowed = self.approval.rate_allowance;
        let exceeded = Errors::OperatorRateAllowanceExceeded {
            allowed,
            attemptedUsage: self.rate_usage,
        };
        require(new <= old || self.rate_usage <= allowed, exceeded)
    }
}
