//! The last good list of providers.

use std::collections::BTreeMap;

use alloy_primitives::Address;
use slotkeeper_domain::{failure::Failure, fleet::provider::Provider, natural_key::Scope};

use crate::table::{Key, Page, Row, Select, Table};

const PARTITION: &str = "providers";

/// Where a provider's registration is.
pub fn provider_key(address: Address) -> Key {
    Key::new(PARTITION, format_args!("{address:#x}"))
}

impl Row for Provider {
    fn key(&self, _: Scope) -> Key {
        provider_key(self.address)
    }
}

impl Table {
    /// Some of the registered providers, in the order of their addresses.
    pub async fn page_of_providers(
        &self,
        limit: usize,
        after: Option<Address>,
    ) -> Result<Page<Provider>, Failure> {
        self.page(
            Select::partition(PARTITION)
                .resume(after.map(|address| format!("{address:#x}")))
                .limit(limit),
        )
        .await
    }

    /// Every registered provider, whether or not it gets jobs.
    pub async fn providers(&self) -> Result<BTreeMap<Address, Provider>, Failure> {
        let providers: Vec<Provider> = self.rows(Select::partition(PARTITION)).await?;
        Ok(providers
            .into_iter()
            .map(|provider| (provider.address, provider))
            .collect())
    }
}
