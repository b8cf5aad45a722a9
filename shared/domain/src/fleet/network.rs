//! What the scheduler stores each time it reads the provider registry, apart from the providers.
//!
//! Runs take the contracts' addresses from here. They must not if the settings have since come to
//! name another FWSS, which [`Fleet::serves`] checks.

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
    /// The contracts' addresses, stored so that no run has to ask the chain for them.
    pub contracts: Contracts,
    /// When the providers were last read.
    pub refreshed_at: Timestamp,
    /// A hash of the settings that the schedules were made from, which shows when those change.
    pub settings_digest: uuid::Uuid,
    /// Whether the wallet's sets have been compared with the configured slots.
    pub had_first_look: bool,
}

impl Fleet {
    /// Whether jobs can run under `settings`: it is of the same FWSS, and if slots are wanted, the
    /// wallet has been checked for a mistyped version.
    pub fn serves(&self, settings: &Settings) -> bool {
        let is_same_service = self.contracts.fwss == settings.network.fwss;
        let awaits_first_look = settings.slot_count > 0 && !self.had_first_look;
        is_same_service && !awaits_first_look
    }
}
