//! What FWSS charges.

use std::sync::Arc;

use alloy::primitives::{Address, U256};
use slotkeeper_filecoin::contracts::{
    Fwss,
    View::{Fees, Lockups, PriceList, Rates},
};

use super::{FwssVersion, State, Vm, addresses, word};

pub const EPOCHS_PER_MONTH: u64 = 86_400;

pub fn of(version: FwssVersion) -> PriceList {
    match version {
        FwssVersion::V1_3 => of_1_3(),
        FwssVersion::V1_4 | FwssVersion::V1_5 => of_1_4(),
    }
}

fn of_1_4() -> PriceList {
    let mut prices = of_1_3();
    prices.rates.datasetFeePerMonth = micro_usdfc(120_000);
    prices.fees.addPiecesBaseFee = micro_usdfc(8_000);
    prices.fees.addPiecesPerPieceFee = micro_usdfc(3_000);
    prices.fees.schedulePieceRemovalsFee = micro_usdfc(7_000);
    prices.fees.terminateFee = micro_usdfc(6_000);
    prices.lockups.lifecycleReserveTarget = micro_usdfc(500_000);
    prices.lockups.replenishThreshold = micro_usdfc(25_000);
    prices
}

fn of_1_3() -> PriceList {
    PriceList {
        token: addresses::USDFC,
        rates: Rates {
            storagePerTibPerMonth: micro_usdfc(2_500_000),
            datasetFeePerMonth: micro_usdfc(24_000),
            cdnEgressPerTib: micro_usdfc(7_000_000),
            cacheMissEgressPerTib: micro_usdfc(7_000_000),
        },
        fees: Fees {
            createDataSetFee: micro_usdfc(25_000),
            addPiecesBaseFee: micro_usdfc(500),
            addPiecesPerPieceFee: micro_usdfc(300),
            schedulePieceRemovalsFee: micro_usdfc(2_000),
            terminateFee: micro_usdfc(1_120),
        },
        lockups: Lockups {
            lifecycleReserveTarget: micro_usdfc(100_000),
            replenishThreshold: micro_usdfc(5_000),
            defaultLockupPeriod: word(EPOCHS_PER_MONTH),
            cdnLockupAmount: micro_usdfc(700_000),
            cacheMissLockupAmount: micro_usdfc(300_000),
            cdnLockupPeriod: word(14_400),
        },
    }
}

fn micro_usdfc(amount: u64) -> U256 {
    word(amount) * word(1_000_000_000_000)
}

/// What a set of this many leaves costs per epoch.
pub fn storage_rate(rates: &Rates, leaves: u64) -> U256 {
    if leaves == 0 {
        return U256::ZERO;
    }
    let bytes = word(leaves * 32 * 127 / 128);
    bytes * rates.storagePerTibPerMonth / word(EPOCHS_PER_MONTH << 40)
        + rates.datasetFeePerMonth / word(EPOCHS_PER_MONTH)
}

impl State {
    pub fn prices(&self) -> Arc<PriceList> {
        self.views
            .get(&addresses::FWSS)
            .unwrap_or(&self.views[&self.view])
            .clone()
    }
}

impl Vm {
    /// Deploys a view with these prices, and charges them from now on. From 1.5 on, only the proxy gets them.
    pub fn upgrade(&mut self, view: Address, prices: PriceList) {
        if self.state.fwss == FwssVersion::V1_5 {
            self.state.views.insert(addresses::FWSS, Arc::new(prices));
            return;
        }
        self.state.views.insert(view, Arc::new(prices));
        self.state.view = view;
        self.emit(
            addresses::FWSS,
            &Fwss::ViewContractSet { viewContract: view },
        );
    }
}
