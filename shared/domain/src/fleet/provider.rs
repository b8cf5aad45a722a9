//! Storage providers, and which of them get jobs.

use std::collections::BTreeMap;

use alloy_primitives::{Address, Bytes};
use serde::{Deserialize, Serialize};
use url::Url;

use super::controls::Controls;
use crate::{ids::ProviderId, settings::Settings};

/// A provider as it has registered itself. Its name and URL are its own words, and untrusted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Provider {
    /// Its id in the registry.
    pub id: ProviderId,
    /// The account that sends its transactions. Leases and schedules go by it.
    pub address: Address,
    /// The account that it is paid at, which a creation must be signed for.
    pub payee: Address,
    /// What it calls itself.
    pub name: String,
    /// Where its Curio answers, if it gave a usable URL.
    pub service_url: Option<Url>,
    /// Its identity at the IPNI indexer, if it gave one.
    pub ipni_peer_id: Option<Bytes>,
    /// Whether it still offers storage.
    pub active: bool,
    /// Whether FWSS has approved it.
    pub approved: bool,
    /// Whether it has asked not to be tested.
    pub opted_out: bool,
}

/// Why a registered provider gets no jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Exclusion {
    /// It is on a blocklist in the settings.
    #[display("it is on a blocklist")]
    Blocklisted,
    /// It has left the registry, or withdrawn its product.
    #[display("it is not active in the registry")]
    Inactive,
    /// It has `serviceStatus=dev`.
    #[display("it has opted out with serviceStatus=dev")]
    OptedOut,
    /// Only approved providers are wanted.
    #[display("it is not approved")]
    Unapproved,
    /// Its `serviceURL` is absent or no HTTP URL.
    #[display("its registration has no usable serviceURL")]
    NoUrl,
}

impl Provider {
    /// Whether its slots are wanted: neither the settings nor an operator's block leave it out. A pause only delays them.
    pub fn gets_jobs(&self, settings: &Settings, controls: &Controls) -> bool {
        self.exclusion(settings).is_none() && !controls.blocks(self.address)
    }

    /// Why these settings leave it out, if they do.
    pub fn exclusion(&self, settings: &Settings) -> Option<Exclusion> {
        let blocklisted = settings.blocked_ids.contains(&self.id)
            || settings.blocked_addresses.contains(&self.address);
        [
            (blocklisted, Exclusion::Blocklisted),
            (!self.active, Exclusion::Inactive),
            (self.opted_out, Exclusion::OptedOut),
            (
                settings.only_approved && !self.approved,
                Exclusion::Unapproved,
            ),
            (self.service_url.is_none(), Exclusion::NoUrl),
        ]
        .into_iter()
        .find_map(|(applies, exclusion)| applies.then_some(exclusion))
    }
}

/// Keeps one registration for each address: the active one, and otherwise the newest.
pub fn one_per_address(mut registrations: Vec<Provider>) -> BTreeMap<Address, Provider> {
    registrations.sort_by_key(|provider| (provider.active, provider.id));
    let mut providers = BTreeMap::new();
    for provider in registrations {
        providers.insert(provider.address, provider);
    }
    providers
}

/// A provider as an operator names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display, serde_with::SerializeDisplay)]
pub enum ProviderRef {
    /// By registry id.
    Id(ProviderId),
    /// By address, in any letter case.
    Address(Address),
}

impl ProviderRef {
    /// Whether this names `provider`.
    pub fn names(self, provider: &Provider) -> bool {
        self == Self::Id(provider.id) || self == Self::Address(provider.address)
    }
}

impl<'de> Deserialize<'de> for ProviderRef {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::ids::from_text_or_number(deserializer)
    }
}

impl std::str::FromStr for ProviderRef {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_ascii_lowercase();
        (text.parse().map(Self::Id).ok())
            .or_else(|| text.parse().map(Self::Address).ok())
            .ok_or_else(|| {
                format!("{text:?} is neither a provider id nor an address of 40 hex digits")
            })
    }
}
