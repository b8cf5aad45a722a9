//! What the node says about the price of gas: the chain's base fee, and a fixed premium.

use alloy::primitives::{U64, U128};
use serde_json::json;

use super::{
    context::Rpc,
    error::{Answer, Error},
};

/// The premium that the node suggests.
pub(super) const PREMIUM: u128 = 100_000;

impl Rpc<'_> {
    pub(super) fn gas_price(&self) -> u128 {
        let base_fee = self.chain.state_at(self.latest()).base_fee;
        base_fee.saturating_add(PREMIUM)
    }

    pub(super) fn fee_history(&self, count: u64, newest: u64, percentiles: usize) -> Answer {
        if count > 1024 {
            return Err(Error::other("block count should be smaller than 1024"));
        }
        let oldest = (newest + 1).saturating_sub(count);
        let blocks = (newest + 1 - oldest) as usize;
        let base_fees = (oldest..=newest)
            .chain([newest])
            .map(|height| U128::from(self.chain.state_at(height).base_fee));
        Ok(json!({
            "oldestBlock": U64::from(oldest),
            "baseFeePerGas": base_fees.collect::<Vec<_>>(),
            "gasUsedRatio": vec![0.5; blocks],
            "reward": vec![vec![U128::from(PREMIUM); percentiles]; blocks],
        }))
    }
}
