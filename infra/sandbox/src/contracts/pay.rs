//! Filecoin Pay, for one token and one operator: USDFC and FWSS.
//!
//! A rail streams a payer's funds to a provider at a rate per epoch. It locks that rate for a
//! period ahead, plus a fixed reserve. No function leaves an account with more locked than it has,
//! and a payer in debt can neither raise a reserve nor change a period or an open rail's rate.

use alloy::primitives::{Address, U256};
use slotkeeper_filecoin::contracts::Errors;

use super::{
    account::Account,
    addresses::USDFC,
    data_set::DataSet,
    failure::{CannotModifyTerminatedRailBeyondEndEpoch, Outcome, require, require_that},
    solidity::word,
    vm::Vm,
};

impl Vm {
    /// Settles the account around `change`, as every function of Filecoin Pay does.
    fn with_account<T>(
        &mut self,
        owner: Address,
        change: impl FnOnce(&mut Account) -> Outcome<T>,
    ) -> Outcome<T> {
        let mut account = self.state.account(owner).settled(self.block);
        let result = change(&mut account)?;
        require_that(
            account.funds >= account.lockup,
            "invariant failure: insufficient funds to cover lockup after function execution",
        )?;
        *self.state.account_mut(owner) = account.settled(self.block);
        Ok(result)
    }

    pub(super) fn deposit(&mut self, to: Address, amount: U256) -> Outcome {
        let wallet = self.state.wallet_mut(self.sender);
        require_that(wallet.allowance >= amount, "ERC20: insufficient allowance")?;
        require_that(
            wallet.usdfc >= amount,
            "ERC20: transfer amount exceeds balance",
        )?;
        wallet.allowance -= amount;
        wallet.usdfc -= amount;
        self.with_account(to, |account| {
            account.funds += amount;
            Ok(())
        })
    }

    /// Sets a rail's lockup period and its reserve.
    pub(super) fn modify_lockup(
        &mut self,
        set: &mut DataSet,
        period: U256,
        reserve: U256,
    ) -> Outcome {
        let block = self.block;
        let payer = set.payer;
        let rail = &mut set.rail;
        self.with_account(payer, |account| {
            let solvent = account.settled_at == block;
            let error = Errors::LockupPeriodChangeNotAllowedDueToInsufficientFunds::from((
                USDFC,
                payer,
                rail.period,
                period,
            ));
            require(solvent || period == rail.period, error)?;
            let error = Errors::LockupFixedIncreaseNotAllowedDueToInsufficientFunds::from((
                USDFC,
                payer,
                rail.reserve,
                reserve,
            ));
            require(solvent || reserve <= rail.reserve, error)?;

            let old_lockup = rail.reserve + rail.rate * rail.period;
            let new_lockup = reserve + rail.rate * period;
            account.change_lockup(old_lockup, new_lockup)?;
            rail.period = period;
            rail.reserve = reserve;
            Ok(())
        })
    }

    /// Sets the rate, and pays `fee` out of the reserve.
    pub(super) fn modify_payment(&mut self, set: &mut DataSet, rate: U256, fee: U256) -> Outcome {
        let block = self.block;
        let payer = set.payer;
        let id = word(set.id.0);
        let rail = &mut set.rail;
        self.with_account(payer, |account| {
            let locked_epochs = if let Some(end) = rail.end_epoch {
                let error =
                    CannotModifyTerminatedRailBeyondEndEpoch::from((id, word(end), word(block)));
                require(block < end, error)?;
                word(end - block)
            } else {
                let error = Errors::LockupNotSettledRateChangeNotAllowed::from((
                    id, payer, false, rail.rate, rate,
                ));
                require(account.settled_at == block || rate == rail.rate, error)?;
                account.change_rate(rail.rate, rate)?;
                rail.period
            };
            account.change_lockup(rail.rate * locked_epochs, rate * locked_epochs)?;
            account.change_lockup(fee, U256::ZERO)?;
            account.approval.lockup_allowance =
                account.approval.lockup_allowance.saturating_sub(fee);
            account.funds -= fee;
            rail.reserve -= fee;
            if rate != rail.rate {
                rail.streamed += rail.rate * word(block - rail.rate_since);
                rail.rate = rate;
                rail.rate_since = block;
            }
            Ok(())
        })
    }

    /// Returns the end epoch, which counts from the last epoch that the payer could fund.
    pub(super) fn terminate_rail(&mut self, set: &mut DataSet) -> Outcome<u64> {
        let rail = &mut set.rail;
        self.with_account(set.payer, |account| {
            account.change_rate(rail.rate, U256::ZERO)?;
            let end_epoch = account
                .settled_at
                .saturating_add(rail.period.saturating_to());
            rail.end_epoch = Some(end_epoch);
            Ok(end_epoch)
        })
    }

    /// Unlocks all that a rail which ends at `end_epoch` holds, and pays the provider for the
    /// periods that it proved.
    pub(super) fn close_rail(&mut self, set: &DataSet, end_epoch: u64) -> Outcome {
        let rail = set.rail;
        let streamed = rail.streamed + rail.rate * word(end_epoch - rail.rate_since);
        let proven_periods = U256::from(set.proving.proven_periods.len());
        let earned = rail.rate * word(self.state.proving_period) * proven_periods;
        let lockup = rail.reserve + rail.rate * rail.period;
        self.with_account(set.payer, |account| {
            account.lockup -= streamed + rail.reserve;
            account.lockup_usage = account.lockup_usage.saturating_sub(lockup);
            account.funds -= earned.min(streamed);
            Ok(())
        })
    }
}
