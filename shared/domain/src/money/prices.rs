//! What a set costs at FWSS's prices, rounded as the contract rounds.
//!
//! A set is paid for at a *rate* per epoch, and a number of epochs of that rate are locked in
//! advance. Sizes are in *leaves*, the 32-byte units in which the chain measures pieces.

use alloy_primitives::U256;
use serde::{Deserialize, Serialize};

use super::amount::Usdfc;

/// The contracts' month: 30 days of 30-second epochs.
const EPOCHS_PER_MONTH: U256 = U256::from_limbs([86_400, 0, 0, 0]);
/// The size that storage is priced by.
const BYTES_PER_TIB: U256 = U256::from_limbs([1 << 40, 0, 0, 0]);
/// A leaf's size, with its padding.
const BYTES_PER_LEAF: u128 = 32;

/// FWSS's price list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prices {
    /// Storage, per TiB and month.
    pub storage_per_tib_month: Usdfc,
    /// A set that holds a piece, per month.
    pub set_per_month: Usdfc,
    /// Creating a set.
    pub create: Usdfc,
    /// Adding one piece.
    pub add_piece: Usdfc,
    /// One call that schedules removals.
    pub remove_pieces: Usdfc,
    /// A termination that the provider relays.
    pub terminate: Usdfc,
    /// What is locked for each set to pay its fees from.
    pub reserve: Usdfc,
    /// How many epochs of a set's payments are locked.
    pub lockup_period: u64,
}

impl Prices {
    /// What a set of this many leaves costs each epoch. The contract rounds each of the two parts
    /// down.
    pub fn rate(&self, leaves: u64) -> Usdfc {
        if leaves == 0 {
            return Usdfc::default();
        }
        let storage = self.storage_rate(bytes_in(leaves));
        let set_fee = self.set_per_month.0 / EPOCHS_PER_MONTH;
        Usdfc(storage + set_fee)
    }

    /// What a set of this many leaves costs each month.
    pub fn monthly(&self, leaves: u64) -> Usdfc {
        per_month(self.rate(leaves))
    }

    /// What must be available to create a set with a piece of this many leaves.
    pub fn to_create(&self, leaves: u64) -> Need {
        let rate = self.rate(leaves);
        // The contract's own check does not round the set's fee to whole units per epoch.
        let lockup = (rate.0 + U256::ONE) * U256::from(self.lockup_period) + self.reserve.0;
        Need {
            funds: Usdfc(lockup),
            rate,
        }
    }

    /// What must be available to add a piece of `added` leaves to a set of `leaves`.
    pub fn to_add(&self, leaves: u64, added: u64) -> Need {
        let rate = self.rate(leaves + added).0 - self.rate(leaves).0;
        Need {
            funds: Usdfc(rate * U256::from(self.lockup_period) + self.add_piece.0),
            rate: Usdfc(rate),
        }
    }

    fn storage_rate(&self, bytes: u64) -> U256 {
        let scaled = U256::from(bytes).saturating_mul(self.storage_per_tib_month.0);
        scaled / (EPOCHS_PER_MONTH * BYTES_PER_TIB)
    }
}

/// The fewest leaves that hold this many bytes of data.
pub fn leaves_for(bytes: u64) -> u64 {
    let padded = (u128::from(bytes) * 128).div_ceil(127);
    // Fewer than the bytes, so it fits.
    padded.div_ceil(BYTES_PER_LEAF) as u64
}

/// The bytes of data that this many leaves hold, as FWSS bills them.
pub fn bytes_in(leaves: u64) -> u64 {
    let padded = u128::from(leaves) * BYTES_PER_LEAF;
    // Filecoin's Fr32 padding turns every 127 bytes of data into 128.
    let unpadded = padded * 127 / 128;
    unpadded.try_into().unwrap_or(u64::MAX)
}

/// A rate per epoch as an amount per month.
pub fn per_month(rate: Usdfc) -> Usdfc {
    Usdfc(rate.0.saturating_mul(EPOCHS_PER_MONTH))
}

/// What an action takes from the payer's account.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Need {
    /// Funds that it locks or spends.
    pub funds: Usdfc,
    /// What it adds to the rate.
    pub rate: Usdfc,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_leaves_for_some_bytes_hold_them_and_one_fewer_would_not(bytes in 1..1_u64 << 50) {
            let leaves = leaves_for(bytes);
            prop_assert!(bytes_in(leaves) >= bytes);
            prop_assert!(bytes_in(leaves - 1) < bytes);
        }
    }
}
