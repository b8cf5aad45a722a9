//! The gas of one call, and a record of the functions that it ran.
//!
//! Gas is a rough model: a fixed cost for each call, plus a cost for each word returned. That is
//! enough to make a read that is too large fail as it does on a real node.

use super::failure::{Failure, Outcome};

/// What Lotus gives every `eth_call`.
pub const BLOCK_GAS_LIMIT: u64 = 10_000_000_000;

// A model, fitted to one report: at 4,214 sets, listing their records runs out of gas and listing
// their ids does not.
pub(super) const GAS_PER_CALL: u64 = 4_000_000;
pub(super) const GAS_PER_WORD: u64 = 200_000;

/// What one call may still use, and what it has run.
pub struct Meter {
    gas: u64,
    /// An entry of a multicall that fails whatever gas is left.
    pub(super) failing_entry: Option<usize>,
    /// The selector of each function, a multicall's entries included.
    pub called: Vec<[u8; 4]>,
}

impl Meter {
    pub fn new(gas: u64, failing_entry: Option<usize>) -> Self {
        Self {
            gas,
            failing_entry,
            called: Vec::new(),
        }
    }

    /// Uses up `gas`. If there is not that much, it uses up the rest and fails.
    pub(super) fn charge(&mut self, gas: u64) -> Outcome {
        if gas > self.gas {
            self.gas = 0;
            return Err(Failure::OutOfGas);
        }
        self.gas -= gas;
        Ok(())
    }
}
