//! Reads of the provider registry.
//!
//! Anyone can register, and every value is the provider's own. A value that makes no sense reads as
//! absent, so one bad registration cannot keep the others from being read.

use alloy::primitives::U256;
use slotkeeper_domain::{
    failure::{Failure, Reason},
    fleet::provider::Provider,
    ids::ProviderId,
};
use url::Url;

use super::{
    Chain,
    blocks::At,
    query::{Query, to_u64},
};
use crate::contracts::{Registry, View};

/// The registry's product type for storage with proofs of data possession.
const PDP_PRODUCT: u8 = 0;
/// Makes a request hold 50 providers, as the Synapse SDK's pages do.
const PROVIDER_WEIGHT: usize = 19;
/// The most registrations, past ones included, that are read.
const MAX_REGISTRATIONS: u64 = 20_000;

impl Chain {
    /// Every registration, in id order. No value that a provider can register makes this fail.
    pub async fn registrations(&self) -> Result<Vec<Provider>, Failure> {
        let count =
            Query::call(self.contracts.registry, &Registry::getProviderCountCall).try_map(to_u64);
        let (block, count) = self.read(At::Head, count).await?;
        if count > MAX_REGISTRATIONS {
            let message =
                format!("the registry has {count} providers, and the limit is {MAX_REGISTRATIONS}");
            return Err(Failure::new(Reason::Limit, message));
        }
        let providers = Query::all((1..=count).map(|id| self.provider(ProviderId(id))));
        let (_, providers) = self.read(At::Block(block), providers).await?;
        Ok(providers)
    }

    /// One registration. A removed provider keeps its id, and reads as inactive.
    pub fn provider(&self, id: ProviderId) -> Query<Provider> {
        let number = U256::from(id.0);
        let call = Registry::getProviderWithProductCall {
            providerId: number,
            productType: PDP_PRODUCT,
        };
        let is_approved = View::isProviderApprovedCall { providerId: number };
        let approved = Query::call(self.contracts.view, &is_approved);
        let registration = Query::call(self.contracts.registry, &call).weighing(PROVIDER_WEIGHT);
        registration
            .and(approved)
            .map(move |(registration, approved)| read_provider(id, registration, approved))
    }
}

fn read_provider(
    id: ProviderId,
    registration: Registry::ProviderWithProduct,
    approved: bool,
) -> Provider {
    let Registry::ProviderWithProduct {
        providerInfo: info,
        product,
        productCapabilityValues: values,
        ..
    } = registration;
    let capability = |key: &str| {
        let position = product.capabilityKeys.iter().position(|name| name == key)?;
        values.get(position)
    };
    let ipni_peer_id = capability("ipniPeerId").or_else(|| capability("IPNIPeerID"));
    Provider {
        id,
        address: info.serviceProvider,
        payee: info.payee,
        name: info.name,
        service_url: capability("serviceURL").and_then(|url| base_url(url)),
        ipni_peer_id: ipni_peer_id.cloned(),
        active: info.isActive && product.isActive,
        approved,
        opted_out: capability("serviceStatus").is_some_and(|status| status.as_ref() == b"dev"),
    }
}

/// The URL that `pdp/…` is appended to. Providers register it with and without a trailing `/` or
/// `/pdp`.
fn base_url(registered: &[u8]) -> Option<Url> {
    let registered = str::from_utf8(registered).ok()?;
    let mut url = Url::parse(registered).ok()?;
    if !matches!(url.scheme(), "http" | "https") {
        return None;
    }
    let path = url.path().trim_end_matches('/');
    let path = path.strip_suffix("/pdp").unwrap_or(path);
    url.set_path(&format!("{path}/"));
    url.set_query(None);
    url.set_fragment(None);
    Some(url)
}
