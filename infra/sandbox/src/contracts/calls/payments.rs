//! The calls of Filecoin Pay and of the USDFC token.
//!
//! An account in another token, or an approval of another operator than FWSS, reads as empty.

use alloy::primitives::{Address, Bytes};
use slotkeeper_filecoin::contracts::{
    Erc20::Erc20Calls,
    Pay::{self, PayCalls},
};

use crate::contracts::{
    account::{Account, Approval},
    addresses::{FWSS, PAY, USDFC},
    failure::{Failure, Outcome},
    solidity::encode,
    vm::Vm,
};

impl Vm {
    pub(super) fn call_pay(&mut self, call: PayCalls) -> Outcome<Bytes> {
        Ok(match call {
            PayCalls::accounts(call) => {
                let account = self.account_in(call.token, call.owner);
                let output = (
                    account.funds,
                    account.lockup,
                    account.rate,
                    account.settled_at,
                );
                encode(output)
            }
            PayCalls::getAccountInfoIfSettled(call) => {
                let account = self.account_in(call.token, call.owner);
                let available = account.settled(self.block).available();
                encode((
                    account.funded_until(),
                    account.funds,
                    available,
                    account.rate,
                ))
            }
            PayCalls::operatorApprovals(call) => self.operator_approvals(&call),
            PayCalls::setOperatorApproval(call) => {
                self.set_operator_approval(&call);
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

    fn account_in(&self, token: Address, owner: Address) -> Account {
        if token == USDFC {
            self.state.account(owner)
        } else {
            Account::default()
        }
    }

    fn operator_approvals(&self, call: &Pay::operatorApprovalsCall) -> Bytes {
        let account = if call.operator == FWSS {
            self.account_in(call.token, call.client)
        } else {
            Account::default()
        };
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

    fn set_operator_approval(&mut self, call: &Pay::setOperatorApprovalCall) {
        if call.token != USDFC || call.operator != FWSS {
            return;
        }
        self.state.account_mut(self.sender).approval = Approval {
            approved: call.approved,
            rate_allowance: call.rateAllowance,
            lockup_allowance: call.lockupAllowance,
            max_lockup_period: call.maxLockupPeriod,
        };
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
