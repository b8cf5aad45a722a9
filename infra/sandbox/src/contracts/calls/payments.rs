//! The calls of Filecoin Pay and of the USDFC token.
//!
//! An account in another token, or an approval of another operator than FWSS, reads as empty.

use alloy::primitives::Bytes;
use slotkeeper_filecoin::contracts::{Erc20::Erc20Calls, Pay::PayCalls};

use crate::contracts::{
    account::{Account, Approval},
    addresses::{FWSS, PAY, USDFC},
    failure::{Failure, Outcome},
    solidity::encode,
    vm::Vm,
};

impl Vm {
    pub(super) fn call_pay(&mut self, call: PayCalls) -> Outcome<Bytes> {
        let account = |known: bool, owner| {
            if known {
                self.state.account(owner)
            } else {
                Account::default()
            }
        };
        Ok(match call {
            PayCalls::accounts(call) => {
                let account = account(call.token == USDFC, call.owner);
                encode((
                    account.funds,
                    account.lockup,
                    account.rate,
                    account.settled_at,
                ))
            }
            PayCalls::getAccountInfoIfSettled(call) => {
                let account = account(call.token == USDFC, call.owner);
                encode((
                    account.funded_until(),
                    account.funds,
                    account.settled(self.block).available(),
                    account.rate,
                ))
            }
            PayCalls::operatorApprovals(call) => {
                let known = call.token == USDFC && call.operator == FWSS;
                let account = account(known, call.client);
                let approval = account.approval;
                encode((
                    approval.approved,
                    approval.rate_allowance,
                    approval.lockup_allowance,
                    account.rate_usage,
                    account.lockup_usage,
                    approval.max_lockup_period,
                ))
            }
            PayCalls::setOperatorApproval(call) => {
                if call.token == USDFC && call.operator == FWSS {
                    self.state.account_mut(self.sender).approval = Approval {
                        approved: call.approved,
                        rate_allowance: call.rateAllowance,
                        lockup_allowance: call.lockupAllowance,
                        max_lockup_period: call.maxLockupPeriod,
                    };
                }
                Bytes::new()
            }
            PayCalls::deposit(call) if call.token == USDFC => {
                self.deposit(call.to, call.amount)?;
                Bytes::new()
            }
            // The sandbox has neither other tokens nor permits.
            PayCalls::deposit(_) | PayCalls::depositWithPermitAndApproveOperator(_) => {
                return Err(Failure::EMPTY_REVERT);
            }
        })
    }

    pub(super) fn call_token(&mut self, call: Erc20Calls) -> Bytes {
        match call {
            Erc20Calls::approve(call) => {
                if call.spender == PAY {
                    self.state.wallet_mut(self.sender).allowance = call.amount;
                }
                encode(true)
            }
        }
    }
}
