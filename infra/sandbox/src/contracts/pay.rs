//! Filecoin Pay, for one token and one operator: USDFC and FWSS.

use alloy::primitives::{Address, U256};
use slotkeeper_filecoin::contracts::{Errors, View::PriceList};

use super::{
    CannotModifyTerminatedRailBeyondEndEpoch, DataSet, Outcome, State, Vm,
    addresses::{FWSS, USDFC},
    prices::EPOCHS_PER_MONTH,
    require, require_that, word,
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

    pub(super) fn funded_until(&self) -> U256 {
        self.available()
            .checked_div(self.rate)
            .map_or(U256::MAX, |epochs| {
                epochs.saturating_add(word(self.settled_at))
            })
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

    fn change_lockup(&mut self, old: U256, new: U256) -> Outcome {
        self.lockup = self.lockup + new - old;
        let (allowed, usage) = (
            self.approval.lockup_allowance,
            (self.lockup_usage + new).saturating_sub(old),
        );
        self.lockup_usage = usage;
        require(
            new <= old || usage <= allowed,
            Errors::OperatorLockupAllowanceExceeded {
                allowed,
                attemptedUsage: usage,
            },
        )
    }

    fn change_rate(&mut self, old: U256, new: U256) -> Outcome {
        self.rate = self.rate + new - old;
        let (allowed, usage) = (self.approval.rate_allowance, self.rate_usage + new - old);
        self.rate_usage = usage;
        require(
            new <= old || usage <= allowed,
            Errors::OperatorRateAllowanceExceeded {
                allowed,
                attemptedUsage: usage,
            },
        )
    }
}

/// The stream of payments for one data set.
#[derive(Clone, Copy, Default)]
pub struct Rail {
    pub rate: U256,
    pub period: U256,
    /// The fixed lockup, which is FWSS's lifecycle reserve.
    pub reserve: U256,
    pub end_epoch: Option<u64>,
    /// What earlier rates locked, up to `rate_since`.
    streamed: U256,
    rate_since: u64,
}

impl State {
    pub fn account(&self, owner: Address) -> Account {
        self.accounts.get(&owner).copied().unwrap_or_default()
    }

    pub fn account_mut(&mut self, owner: Address) -> &mut Account {
        self.accounts.entry(owner).or_default()
    }
}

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
        self.state
            .accounts
            .insert(owner, account.settled(self.block));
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

    /// FWSS's own checks before it opens a rail. They leave out the size-based rate, so Filecoin Pay can still refuse.
    pub(super) fn check_payer(&self, payer: Address, prices: &PriceList) -> Outcome {
        let account = self.state.account(payer).settled(self.block);
        let Approval {
            approved,
            rate_allowance,
            lockup_allowance,
            max_lockup_period,
        } = account.approval;
        let (fee, period) = (
            prices.rates.datasetFeePerMonth,
            prices.lockups.defaultLockupPeriod,
        );
        let rate = fee / word(EPOCHS_PER_MONTH);
        let required =
            fee * period / word(EPOCHS_PER_MONTH) + prices.lockups.lifecycleReserveTarget;
        let (available, operator) = (account.available(), FWSS);

        require(
            available >= required,
            Errors::InsufficientLockupFunds {
                payer,
                required,
                available,
            },
        )?;
        require(approved, Errors::OperatorNotApproved { payer, operator })?;
        require(
            rate_allowance >= account.rate_usage + rate,
            Errors::InsufficientRateAllowance::from((
                payer,
                operator,
                rate_allowance,
                account.rate_usage,
                rate,
            )),
        )?;
        require(
            lockup_allowance >= account.lockup_usage + required,
            Errors::InsufficientLockupAllowance::from((
                payer,
                operator,
                lockup_allowance,
                account.lockup_usage,
                required,
            )),
        )?;
        require(
            max_lockup_period >= period,
            Errors::InsufficientMaxLockupPeriod::from((payer, operator, max_lockup_period, period)),
        )
    }

    pub(super) fn modify_lockup(
        &mut self,
        set: &mut DataSet,
        period: U256,
        reserve: U256,
    ) -> Outcome {
        let (block, payer, rail) = (self.block, set.payer, &mut set.rail);
        self.with_account(payer, |account| {
            let solvent = account.settled_at == block;
            require(
                solvent || period == rail.period,
                Errors::LockupPeriodChangeNotAllowedDueToInsufficientFunds::from((
                    USDFC,
                    payer,
                    rail.period,
                    period,
                )),
            )?;
            require(
                solvent || reserve <= rail.reserve,
                Errors::LockupFixedIncreaseNotAllowedDueToInsufficientFunds::from((
                    USDFC,
                    payer,
                    rail.reserve,
                    reserve,
                )),
            )?;
            account.change_lockup(
                rail.reserve + rail.rate * rail.period,
                reserve + rail.rate * period,
            )?;
            (rail.period, rail.reserve) = (period, reserve);
            Ok(())
        })
    }

    /// Sets the rate, and pays `fee` out of the reserve.
    pub(super) fn modify_payment(&mut self, set: &mut DataSet, rate: U256, fee: U256) -> Outcome {
        let (block, payer, id, rail) = (self.block, set.payer, word(set.id.0), &mut set.rail);
        self.with_account(payer, |account| {
            let locked_epochs = if let Some(end) = rail.end_epoch {
                require(
                    block < end,
                    CannotModifyTerminatedRailBeyondEndEpoch::from((id, word(end), word(block))),
                )?;
                word(end - block)
            } else {
                require(
                    account.settled_at == block || rate == rail.rate,
                    Errors::LockupNotSettledRateChangeNotAllowed::from((
                        id, payer, false, rail.rate, rate,
                    )),
                )?;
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
                (rail.rate, rail.rate_since) = (rate, block);
            }
            Ok(())
        })
    }

    /// Returns the end epoch, which counts from the last epoch that the payer could fund.
    pub(super) fn terminate_rail(&mut self, set: &mut DataSet) -> Outcome<u64> {
        let rail = &mut set.rail;
        self.with_account(set.payer, |account| {
            account.change_rate(rail.rate, U256::ZERO)?;
            Ok(*rail.end_epoch.insert(
                account
                    .settled_at
                    .saturating_add(rail.period.saturating_to()),
            ))
        })
    }

    /// Unlocks all that a rail which ends at `end_epoch` holds, and pays the provider for the periods that it proved.
    pub(super) fn close_rail(&mut self, set: &DataSet, end_epoch: u64) -> Outcome {
        let rail = set.rail;
        let streamed = rail.streamed + rail.rate * word(end_epoch - rail.rate_since);
        let earned = rail.rate
            * word(self.state.proving_period)
            * U256::from(set.proving.proven_periods.len());
        self.with_account(set.payer, |account| {
            account.lockup -= streamed + rail.reserve;
            account.lockup_usage = account
                .lockup_usage
                .saturating_sub(rail.reserve + rail.rate * rail.period);
            account.funds -= earned.min(streamed);
            Ok(())
        })
    }
}
