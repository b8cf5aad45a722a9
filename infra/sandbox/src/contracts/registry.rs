//! The provider registry, and FWSS's list of approved providers.

use std::sync::Arc;

use alloy::primitives::{Address, Bytes};
use slotkeeper_domain::ids::ProviderId;
use slotkeeper_filecoin::contracts::{Fwss, Registry};

use super::{State, Vm, addresses, word};

/// A provider's entry in the registry. Nothing in it is validated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registration {
    /// The sender of its transactions.
    pub address: Address,
    /// Who is paid, and whom a creation's signature must name.
    pub payee: Address,
    /// Its name.
    pub name: String,
    /// Its description.
    pub description: String,
    /// Keys and raw values, `serviceURL` among them.
    pub capabilities: Vec<(String, Bytes)>,
    /// False once it is removed.
    pub active: bool,
}

impl Registration {
    /// Adds or replaces a capability.
    pub fn set_capability(&mut self, key: &str, value: impl AsRef<[u8]>) {
        self.remove_capability(key);
        self.capabilities
            .push((key.to_owned(), Bytes::copy_from_slice(value.as_ref())));
    }

    /// Removes a capability, even a required one.
    pub fn remove_capability(&mut self, key: &str) {
        self.capabilities.retain(|(candidate, _)| candidate != key);
    }

    pub(super) fn with_product(&self, id: ProviderId) -> Registry::ProviderWithProduct {
        let (keys, values) = self
            .capabilities
            .iter()
            .filter(|_| self.active)
            .cloned()
            .unzip();
        Registry::ProviderWithProduct {
            providerId: word(id.0),
            providerInfo: Registry::ProviderInfo {
                serviceProvider: self.address,
                payee: self.payee,
                name: self.name.clone(),
                description: self.description.clone(),
                isActive: self.active,
            },
            product: Registry::Product {
                productType: 0,
                capabilityKeys: keys,
                isActive: self.active,
            },
            productCapabilityValues: values,
        }
    }
}

impl State {
    pub fn register(&mut self, id: ProviderId, registration: Registration) {
        if let Some(old) = self.registrations.get(&id)
            && self.provider_ids.get(&old.address) == Some(&id)
        {
            self.provider_ids.remove(&old.address);
        }
        if registration.active {
            self.provider_ids.insert(registration.address, id);
        }
        self.registrations.insert(id, Arc::new(registration));
    }

    /// A removed provider is in no page, whatever the caller says about inactive ones.
    pub(super) fn provider_page(&self, offset: usize, limit: usize) -> Registry::Page {
        let mut active = self
            .registrations
            .iter()
            .filter(|(_, entry)| entry.active)
            .skip(offset);
        let providers = active
            .by_ref()
            .take(limit)
            .map(|(&id, entry)| entry.with_product(id))
            .collect();
        Registry::Page {
            providers,
            hasMore: limit > 0 && active.next().is_some(),
        }
    }
}

impl Vm {
    pub fn set_approved(&mut self, id: ProviderId, approved: bool) {
        match (self.state.approved.index_of(&id), approved) {
            (None, true) => {
                self.state.approved.push_back(id);
                self.emit(
                    addresses::FWSS,
                    &Fwss::ProviderApproved {
                        providerId: word(id.0),
                    },
                );
            }
            (Some(position), false) => {
                super::swap_and_pop(&mut self.state.approved, position);
                self.emit(
                    addresses::FWSS,
                    &Fwss::ProviderUnapproved {
                        providerId: word(id.0),
                    },
                );
            }
            _ => {}
        }
    }
}
