//! What a paid action asks of the payer: funds, an allowance, and a key with the permissions.
//!
//! It is checked before anything is signed, and again when a transaction has reverted, since a
//! revert that the payer explains is not the provider's fault.

use alloy_primitives::Address;
use slotkeeper_domain::{
    failure::{Failure, Reason},
    money::account::{Account, Need, Permission},
};
use slotkeeper_filecoin::signing::Authorizer;

use crate::run::Run;

/// What an action asks of the payer.
#[derive(Clone, Copy)]
pub struct Requirements {
    pub permissions: &'static [Permission],
    pub need: Need,
}

impl Requirements {
    /// Checks that the payer can pay for the action, and gives a key that may sign for it.
    pub fn check(self, run: &Run<'_>, account: &Account) -> Result<Authorizer, Failure> {
        let authorizer = run.authorizer(self.permissions)?;
        if let Err(shortfall) = account.afford(self.need) {
            return Err(Failure::caused_by(Reason::PayerFunds, shortfall));
        }
        Ok(authorizer)
    }

    /// What about the payer, as `run` has just read it, explains why a transaction that `signer`
    /// authorised reverts.
    pub fn payers_part(
        mut self,
        run: &Run<'_>,
        account: &Account,
        signer: Address,
    ) -> Option<Failure> {
        // Any fee can make the contract refill the set's reserve, which takes up to a whole reserve
        // from the deposit.
        self.need.funds = self.need.funds + account.prices.reserve;
        match self.check(run, account) {
            Err(failure) => Some(failure),
            Ok(key) if key.address() != signer => {
                let message = format!("the key {signer:#x} has lost its permission");
                Some(Failure::new(Reason::PayerKey, message))
            }
            Ok(_) => None,
        }
    }
}
