//! The chain that a stack works on.
//!
//! Only what cannot be read from the chain is a setting. Every other contract's address comes from
//! the FWSS proxy.

use std::time::Duration;

use alloy_primitives::Address;

use crate::{
    ids::Epoch,
    time::{self, Timestamp},
};

/// A chain and the two addresses on it that cannot be discovered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Network {
    /// Which of the known chains it is.
    pub name: NetworkName,
    /// Its EIP-155 id.
    pub chain_id: u64,
    /// The FilecoinWarmStorageService proxy, which names every other contract.
    pub fwss: Address,
    /// Multicall3.
    pub multicall: Address,
    /// The time between two blocks.
    pub epoch: Duration,
    /// When epoch 0 was, if that is known.
    pub genesis: Option<Timestamp>,
}

impl Network {
    /// The epoch whose block has the timestamp `mined`, if the genesis is known and there is such
    /// an epoch.
    pub fn epoch_at(&self, mined: Timestamp) -> Option<Epoch> {
        let genesis = self.genesis.filter(|&genesis| genesis <= mined)?;
        let since = time::between(genesis, mined).as_nanos();
        let length = self.epoch.as_nanos();
        if !since.is_multiple_of(length) {
            return None;
        }
        Some(Epoch((since / length) as u64))
    }
}

/// The chains that slotkeeper knows.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantArray,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum NetworkName {
    /// Filecoin's main network.
    Mainnet,
    /// Filecoin's test network.
    Calibration,
    /// Any other chain, described by settings. Providers on private addresses are allowed.
    Devnet,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Settings;

    #[test]
    fn only_a_time_on_the_grid_of_epochs_has_an_epoch() {
        let mainnet = Settings::example("NETWORK=mainnet").network;
        // Mainnet's liftoff, which was at epoch 148,888.
        let liftoff: Timestamp = "2020-10-15T14:44:00Z".parse().unwrap();
        assert_eq!(mainnet.epoch_at(liftoff), Some(Epoch(148_888)));
        assert_eq!(mainnet.epoch_at(Timestamp::UNIX_EPOCH), None);
        assert_eq!(mainnet.epoch_at(liftoff + Duration::from_secs(1)), None);
    }
}
