//! One provider's entry in the ServiceProviderRegistry, and the form in which the registry returns
//! it.

use alloy::primitives::{Address, Bytes};
use slotkeeper_domain::ids::ProviderId;
use slotkeeper_filecoin::contracts::Registry;

use super::solidity::word;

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
        let value = Bytes::copy_from_slice(value.as_ref());
        self.capabilities.push((key.to_owned(), value));
    }

    /// Removes a capability, even a required one.
    pub fn remove_capability(&mut self, key: &str) {
        self.capabilities.retain(|(candidate, _)| candidate != key);
    }

    pub(super) fn with_product(&self, id: ProviderId) -> Registry::ProviderWithProduct {
        let capabilities = if self.active {
            self.capabilities.clone()
        } else {
            Vec::new()
        };
        let (keys, values) = capabilities.into_iter().unzip();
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
