//! Calldata for the transactions that only the payer can send: a deposit, the approval of FWSS and
//! a session key's login.
//!
//! slotkeeper shows them to an operator, and never sends them.

use alloy::{
    primitives::{Address, U256},
    sol_types::SolCall,
};
use slotkeeper_domain::{
    fleet::Contracts,
    money::{Usdfc, account::Permission},
    time::Timestamp,
};
use strum::VariantArray;

pub use slotkeeper_domain::money::PayerCall;

use super::{Chain, account::type_hash};
use crate::contracts::{Erc20, Pay, SessionKeyRegistry};

fn payer_call<C: SolCall>(to: Address, call: &C) -> PayerCall {
    PayerCall {
        function: C::SIGNATURE.to_owned(),
        to,
        data: call.abi_encode().into(),
    }
}

impl Chain {
    /// Moves `amount` from the payer's wallet to its deposit.
    pub fn deposit(&self, Usdfc(amount): Usdfc) -> Vec<PayerCall> {
        let Contracts { pay, token, .. } = self.contracts;
        let approve = Erc20::approveCall {
            spender: pay,
            amount,
        };
        let deposit = Pay::depositCall {
            token,
            to: self.payer,
            amount,
        };
        vec![payer_call(token, &approve), payer_call(pay, &deposit)]
    }

    /// Lets FWSS spend the deposit, without the allowances that its fees would wear down.
    pub fn approve_fwss(&self, lockup_period: u64) -> PayerCall {
        let call = Pay::setOperatorApprovalCall {
            token: self.contracts.token,
            operator: self.contracts.fwss,
            approved: true,
            rateAllowance: U256::MAX,
            lockupAllowance: U256::MAX,
            maxLockupPeriod: U256::from(lockup_period),
        };
        payer_call(self.contracts.pay, &call)
    }

    /// Gives the session key at `signer` every permission until `expiry`.
    pub fn login(&self, signer: Address, expiry: Timestamp) -> PayerCall {
        let permissions = Permission::VARIANTS.iter().copied();
        let call = SessionKeyRegistry::loginCall {
            signer,
            expiry: U256::from(expiry.as_second()),
            permissions: permissions.map(type_hash).collect(),
            origin: "slotkeeper".to_owned(),
        };
        payer_call(self.contracts.session_keys, &call)
    }
}
