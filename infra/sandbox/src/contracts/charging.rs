//! How FWSS charges for a data set.
//!
//! Storage is paid at a rate per epoch. One-time fees collect on the set, and are taken from its
//! reserve, an amount that FWSS keeps locked and refills when it runs low.

use std::sync::Arc;

use alloy::primitives::{Address, U256};
use slotkeeper_filecoin::contracts::{Errors, Fwss, View::PriceList};

use super::{
    account::Account,
    addresses::FWSS,
    data_set::DataSet,
    failure::{Outcome, require},
    prices::{self, EPOCHS_PER_MONTH},
    solidity::word,
    version::FwssVersion,
    vm::Vm,
};

impl Vm {
    /// FWSS's own checks before it opens a rail. They leave out the size-based rate, so Filecoin
    /// Pay can still refuse.
    pub(super) fn check_payer(&self, payer: Address, prices: &PriceList) -> Outcome {
        let account = self.state.account(payer).settled(self.block);
        let monthly_fee = prices.rates.datasetFeePerMonth;
        let period = prices.lockups.defaultLockupPeriod;
        let rate = monthly_fee / word(EPOCHS_PER_MONTH);
        let fee_lockup = monthly_fee * period / word(EPOCHS_PER_MONTH);
        let required = fee_lockup + prices.lockups.lifecycleReserveTarget;

        let available = account.available();
        let error = Errors::InsufficientLockupFunds {
            payer,
            required,
            available,
        };
        require(available >= required, error)?;
        check_approval(payer, &account, rate, required, period)
    }

    /// Refills the reserve if the pending fees would leave too little of it.
    pub(super) fn replenish(&mut self, set: &mut DataSet) -> Outcome {
        let lockups = &self.state.prices().lockups;
        let is_low = set.rail.reserve < set.pending_fees + lockups.replenishThreshold;
        if set.rail.end_epoch.is_some() || !is_low {
            return Ok(());
        }
        let reserve = lockups.lifecycleReserveTarget + set.pending_fees;
        self.modify_lockup(set, lockups.defaultLockupPeriod, reserve)
    }

    /// Prices the set at its present size, and takes the pending fees.
    pub(super) fn charge(&mut self, set: &mut DataSet) -> Outcome {
        let rate = prices::storage_rate(&self.state.prices().rates, set.leaves);
        let fees = std::mem::take(&mut set.pending_fees).min(set.rail.reserve);
        self.modify_payment(set, rate, fees)?;
        let id = word(set.id.0);
        let event = Fwss::RailRateUpdated {
            dataSetId: id,
            railId: id,
            newRate: rate,
        };
        self.emit(FWSS, &event);
        Ok(())
    }

    /// Deploys a view with these prices, and charges them from now on. From 1.5 on, only the proxy
    /// gets them.
    pub fn upgrade(&mut self, view: Address, prices: PriceList) {
        if self.state.fwss == FwssVersion::V1_5 {
            self.state.views.insert(FWSS, Arc::new(prices));
            return;
        }
        self.state.views.insert(view, Arc::new(prices));
        self.state.view = view;
        let event = Fwss::ViewContractSet { viewContract: view };
        self.emit(FWSS, &event);
    }
}

/// The payer's approval of FWSS must have room for a rail with this rate, lockup and period.
fn check_approval(
    payer: Address,
    account: &Account,
    rate: U256,
    lockup: U256,
    period: U256,
) -> Outcome {
    let operator = FWSS;
    let approval = account.approval;
    let error = Errors::OperatorNotApproved { payer, operator };
    require(approval.approved, error)?;

    let allowed = approval.rate_allowance;
    let used = account.rate_usage;
    let error = Errors::InsufficientRateAllowance::from((payer, operator, allowed, used, rate));
    require(allowed >= used + rate, error)?;

    let allowed = approval.lockup_allowance;
    let used = account.lockup_usage;
    let error = Errors::InsufficientLockupAllowance::from((payer, operator, allowed, used, lockup));
    require(allowed >= used + lockup, error)?;

    let allowed = approval.max_lockup_period;
    let error = Errors::InsufficientMaxLockupPeriod::from((payer, operator, allowed, period));
    require(allowed >= period, error)
}
