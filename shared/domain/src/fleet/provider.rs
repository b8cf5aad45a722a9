//! Storage providers, and which of them get jobs.
//!
//! A provider gets jobs if it is active, has a usable URL, has not opted out, is neither on a
//! blocklist nor blocked by an operator, and is approved or need not be.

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
    /// Whether its slots are wanted: neither the settings nor an operator's block leave it out. A
    /// pause only delays them.
    pub fn gets_jobs(&self, settings: &Settings, controls: &Controls) -> bool {
        self.exclusion(settings).is_none() && !controls.blocks(self.address)
    }

    /// Why these settings leave it out, if they do.
    pub fn exclusion(&self, settings: &Settings) -> Option<Exclusion> {
        let blocklisted = settings.blocked_ids.contains(&self.id)
            || settings.blocked_addresses.contains(&self.address);
        if blocklisted {
            Some(Exclusion::Blocklisted)
        } else if !self.active {
            Some(Exclusion::Inactive)
        } else if self.opted_out {
            Some(Exclusion::OptedOut)
        } else if settings.only_approved && !self.approved {
            Some(Exclusion::Unapproved)
        } else if self.service_url.is_none() {
            Some(Exclusion::NoUrl)
        } else {
            None
        }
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
        if let Ok(id) = text.parse() {
            return Ok(Self::Id(id));
        }
        if let Ok(address) = text.parse() {
            return Ok(Self::Address(address));
        }
        Err(format!(
            "{text:?} is neither a provider id nor an address of 40 hex digits"
        ))
    }
}

#[cfg(test)]
impl Provider {
    /// A provider that gets jobs. All examples have the same address.
    pub(crate) fn example(id: u64) -> Self {
        Self {
            id: ProviderId(id),
            address: Address::repeat_byte(0xcd),
            payee: Address::ZERO,
            name: String::new(),
            service_url: "https://provider.example".parse().ok(),
            ipni_peer_id: None,
            active: true,
            approved: true,
            opted_out: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_alone_leaves_a_provider_out() {
        let settings = Settings::example("BLOCKED_SP_IDS=9");
        let after = |change: fn(&mut Provider)| {
            let mut provider = Provider::example(1);
            change(&mut provider);
            provider.exclusion(&settings)
        };
        assert_eq!(after(|_| ()), None);
        assert_eq!(
            after(|it| it.id = ProviderId(9)),
            Some(Exclusion::Blocklisted)
        );
        assert_eq!(after(|it| it.active = false), Some(Exclusion::Inactive));
        assert_eq!(after(|it| it.opted_out = true), Some(Exclusion::OptedOut));
        assert_eq!(after(|it| it.approved = false), Some(Exclusion::Unapproved));
        assert_eq!(after(|it| it.service_url = None), Some(Exclusion::NoUrl));
    }

    #[test]
    fn approval_is_needed_only_if_the_settings_ask_for_it() {
        let settings = Settings::example("USE_ONLY_APPROVED_PROVIDERS=false");
        let provider = Provider {
            approved: false,
            ..Provider::example(1)
        };
        assert!(provider.gets_jobs(&settings, &Controls::default()));
    }

    #[test]
    fn an_address_keeps_its_active_registration_or_else_its_newest() {
        let left = |id| Provider {
            active: false,
            ..Provider::example(id)
        };
        let kept = |registrations| one_per_address(registrations).pop_first().unwrap().1.id;
        assert_eq!(kept(vec![Provider::example(1), left(2)]), ProviderId(1));
        assert_eq!(kept(vec![left(2), left(1)]), ProviderId(2));
    }

    #[test]
    fn a_provider_is_named_by_its_id_or_by_its_address_in_any_case() {
        for text in [" 7 ".to_owned(), format!("0X{}", "Cd".repeat(20))] {
            let named: ProviderRef = text.parse().unwrap();
            assert!(named.names(&Provider::example(7)), "{text}");
        }
        assert!("0xcd".parse::<ProviderRef>().is_err());
    }
}
