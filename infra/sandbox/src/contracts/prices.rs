//! FWSS's price list in each release, and the rate that it gives for a set's size.

use alloy::primitives::U256;
use slotkeeper_filecoin::contracts::View::{Fees, Lockups, PriceList, Rates};

use super::{addresses, solidity::word, version::FwssVersion};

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
    // Of every 128 bytes of leaves, one is padding and is not charged for.
    let bytes = word(leaves * 32 * 127 / 128);
    let for_size = bytes * rates.storagePerTibPerMonth / word(EPOCHS_PER_MONTH << 40);
    let for_set = rates.datasetFeePerMonth / word(EPOCHS_PER_MONTH);
    for_size + for_set
}
