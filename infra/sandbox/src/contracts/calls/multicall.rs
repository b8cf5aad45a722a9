//! Multicall3, which runs many calls in one.
//!
//! The entries share one gas meter. An entry that fails leaves no change and no log behind.

use alloy::primitives::{Address, Bytes};
use slotkeeper_filecoin::contracts::Multicall3::{self, Multicall3Calls};

use crate::contracts::{
    addresses::MULTICALL,
    failure::{Failure, Outcome, require_that},
    meter::Meter,
    solidity::encode,
    vm::{CHAIN_ID, Vm},
};

impl Vm {
    pub(super) fn call_multicall(
        &mut self,
        call: Multicall3Calls,
        meter: &mut Meter,
    ) -> Outcome<Bytes> {
        match call {
            Multicall3Calls::aggregate3(call) => self.aggregate(&call, meter),
            Multicall3Calls::getBlockNumber(_) => Ok(encode(self.block)),
            Multicall3Calls::getChainId(_) => Ok(encode(CHAIN_ID)),
            Multicall3Calls::getCurrentBlockTimestamp(_) => Ok(encode(self.timestamp)),
        }
    }

    fn aggregate(
        &mut self,
        call: &Multicall3::aggregate3Call,
        meter: &mut Meter,
    ) -> Outcome<Bytes> {
        let mut results = Vec::new();
        for (index, entry) in call.calls.iter().enumerate() {
            let outcome = if meter.failing_entry == Some(index) {
                Err(Failure::OutOfGas)
            } else {
                self.call_entry(entry.target, &entry.callData, meter)
            };
            let success = outcome.is_ok();
            require_that(success || entry.allowFailure, "Multicall3: call failed")?;
            results.push(Multicall3::Result {
                success,
                returnData: outcome.unwrap_or_else(|failure| failure.data()),
            });
        }
        Ok(encode(results))
    }

    fn call_entry(&mut self, to: Address, data: &[u8], meter: &mut Meter) -> Outcome<Bytes> {
        let mut inner = Self {
            state: self.state.clone(),
            sender: MULTICALL,
            logs: Vec::new(),
            ..*self
        };
        let output = inner.call(to, data, meter)?;
        self.state = inner.state;
        self.logs.extend(inner.logs);
        Ok(output)
    }
}
