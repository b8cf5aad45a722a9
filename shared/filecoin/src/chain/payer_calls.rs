//! Transactions that only the payer can send. slotkeeper shows them, and never sends them.

use alloy::{
    primitives::{Address, U256},
    sol_types::SolCall,
};
use slotkeeper_domain::{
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
        let (pay, token) = (self.contracts.pay, self.contracts.token);
        vec![
            payer_call(
                token,
                &Erc20::approveCall {
                    spender: pay,
                    amount,
                },
            ),
            payer_call(
                pay,
                &Pay::depositCall {
                    token,
                    to: self.payer,
                    amount,
                },
            ),
        ]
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
        let call = SessionKeyRegistry::loginCall {
            signer,
            expiry: U256::from(expiry.as_second()),
            permissions: Permission::VARIANTS
                .iter()
                .copied()
                .map(type_hash)
                .collect(),
            origin: "slotkeeper".to_owned(),
        };
        payer_call(self.contracts.session_keys, &call)
    }
}
