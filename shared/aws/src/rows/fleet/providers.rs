//! The providers as the registry last listed them, one row for each address.
//!
//! Jobs read these rows and not the registry, so they go on while it cannot be read.

use std::collections::BTreeMap;

use alloy_primitives::Address;
use slotkeeper_domain::{failure::Failure, fleet::provider::Provider, natural_key::Scope};

use crate::table::{Key, Page, Row, Select, Table};

const PROVIDERS: &str = "providers";

/// Where a provider's registration is.
pub fn provider_key(address: Address) -> Key {
    Key::new(PROVIDERS, format_args!("{address:#x}"))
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
        let after = after.map(|address| format!("{address:#x}"));
        let select = Select::partition(PROVIDERS).resume(after).limit(limit);
        self.page(select).await
    }

    /// Every registered provider, whether or not it gets jobs.
    pub async fn providers(&self) -> Result<BTreeMap<Address, Provider>, Failure> {
        let rows: Vec<Provider> = self.rows(Select::partition(PROVIDERS)).await?;
        Ok(rows.into_iter().map(|row| (row.address, row)).collect())
    }
}
