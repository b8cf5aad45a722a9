//! What is known of the network as a whole, as of the scheduler's last look.

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};

use crate::{settings::Settings, time::Timestamp};

/// The addresses that the FWSS proxy names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Contracts {
    /// The proxy itself.
    pub fwss: Address,
    /// Its state view, the only one of these that a release changes.
    pub view: Address,
    /// PDPVerifier.
    pub verifier: Address,
    /// Filecoin Pay.
    pub pay: Address,
    /// The service provider registry.
    pub registry: Address,
    /// The session key registry.
    pub session_keys: Address,
    /// USDFC.
    pub token: Address,
}

/// The result of reading the registry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fleet {
    /// Saves every run a request.
    pub contracts: Contracts,
    /// When the providers were last read.
    pub refreshed_at: Timestamp,
    /// Stands for the settings that the schedules were made from.
    pub settings_digest: uuid::Uuid,
    /// Whether the wallet's sets have been compared with the configured slots.
    pub had_first_look: bool,
}

impl Fleet {
    /// Whether jobs can run on it under `settings`.
    pub fn serves(&self, settings: &Settings) -> bool {
        self.contracts.fwss == settings.network.fwss
            && (self.had_first_look || settings.slot_count == 0)
    }
}
