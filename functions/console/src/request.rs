//! What every command is given besides its arguments, and the look-ups that several of them need.

use alloy_primitives::Address;
use slotkeeper_domain::{
    failure::Failure,
    fleet::{
        controls::Controls,
        provider::{Provider, ProviderRef},
    },
    time::Timestamp,
};
use slotkeeper_runtime::{App, registry};

use crate::error::CommandError;

/// The circumstances of one command.
pub struct Request<'a> {
    /// The stack that it works on.
    pub app: &'a App,
    /// The ids of the runs that it queues derive from this, so a retry with the same id queues
    /// nothing twice.
    pub id: &'a str,
    /// When its work must stop.
    pub deadline: Timestamp,
}

impl Request<'_> {
    /// The pauses and blocks that are in force.
    pub(crate) async fn controls(&self) -> Result<Controls, Failure> {
        let stored = self.app.table.single().await?;
        Ok(stored.unwrap_or_default())
    }

    /// Reads the registry if that is due, which only happens where no scheduler runs.
    pub(crate) async fn refresh_providers(&self) -> Result<(), Failure> {
        let last_refresh = self.app.table.single().await?;
        registry::refresh_if_due(self.app, last_refresh, self.deadline).await
    }

    /// The address of the provider that an operator has named, if they have named one.
    ///
    /// The registry is read only for a provider that is not yet in the table.
    pub(crate) async fn provider_address(
        &self,
        name: Option<ProviderRef>,
    ) -> Result<Option<Address>, CommandError> {
        let Some(name) = name else {
            return Ok(None);
        };
        if let Some(provider) = self.stored_provider(name).await? {
            return Ok(Some(provider.address));
        }
        registry::refresh(self.app, self.deadline).await?;
        match self.stored_provider(name).await? {
            Some(provider) => Ok(Some(provider.address)),
            None => {
                let why = format!("no provider in the registry is {name}; status lists them");
                Err(CommandError::bad_request(why))
            }
        }
    }

    async fn stored_provider(&self, name: ProviderRef) -> Result<Option<Provider>, Failure> {
        let providers = self.app.table.providers().await?;
        Ok(providers
            .into_values()
            .find(|provider| name.names(provider)))
    }
}
