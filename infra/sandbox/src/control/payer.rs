//! Control of the payer's funds, its approval of FWSS and its session key.
//!
//! Each change mines a block, and needs neither gas nor a nonce of the payer.

use std::time::{SystemTime, UNIX_EPOCH};

use alloy::primitives::U256;
use slotkeeper_domain::money::Usdfc;

use crate::{
    contracts::{Account, Approval, Permission},
    options::Key,
    sandbox::Sandbox,
};

impl Sandbox {
    /// The payer's account in Filecoin Pay, settled up to the head.
    pub fn account(&self) -> Account {
        let chain = &self.world().chain;
        chain.state().account(self.payer()).settled(chain.head())
    }

    /// Leaves the payer exactly this much that is not locked. At zero, a payer with a rate is in
    /// debt a block later.
    pub fn set_available_funds(&self, amount: Usdfc) {
        let payer = self.payer();
        self.edit(move |vm| {
            vm.state
                .account_mut(payer)
                .set_available(amount.0, vm.block)
        });
    }

    /// Replaces the payer's approval of FWSS, which starts as [`Approval::MAX`].
    pub fn set_approval(&self, approval: Approval) {
        let payer = self.payer();
        self.edit(move |vm| vm.state.account_mut(payer).approval = approval);
    }

    /// Sets what the payer has for gas.
    pub fn set_fil_balance(&self, atto_fil: U256) {
        let payer = self.payer();
        self.edit(move |vm| vm.state.wallet_mut(payer).fil = atto_fil);
    }

    /// Gives the session key `permissions` until `expiry`.
    pub fn grant(&self, permissions: &[Permission], expiry: SystemTime) {
        let payer = self.payer();
        let signer = self.signer(Key::Session).address();
        let hashes: Vec<_> = permissions
            .iter()
            .map(|permission| permission.type_hash())
            .collect();
        let since_1970 = expiry.duration_since(UNIX_EPOCH).unwrap_or_default();
        let expiry = U256::from(since_1970.as_secs());
        self.edit(move |vm| vm.state.authorize(payer, signer, &hashes, expiry));
    }

    /// Takes `permissions` from the session key.
    pub fn revoke(&self, permissions: &[Permission]) {
        self.grant(permissions, UNIX_EPOCH);
    }
}
