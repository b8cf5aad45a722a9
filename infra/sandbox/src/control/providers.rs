//! Control of how providers behave, what they store, and what the registry says of them.
//!
//! A method that names a provider panics if there is no such provider.

use std::collections::BTreeSet;

use alloy::primitives::Address;
use serde::Serialize;
use slotkeeper_domain::ids::ProviderId;
use slotkeeper_filecoin::piece::PieceCid;
use url::Url;

use crate::{
    contracts::Registration,
    curio::{Behaviour, Offenses},
    sandbox::Sandbox,
    world::no_such_provider,
};

/// A registered provider.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProviderInfo {
    /// Its id in the registry.
    pub id: ProviderId,
    /// The sender of its transactions.
    pub address: Address,
    /// Who is paid. It differs from `address`.
    pub payee: Address,
    /// Where it listens, whatever its registration says. It ends in a slash.
    pub service_url: Url,
    /// Whether it is still registered.
    pub active: bool,
    /// Whether FWSS has approved it.
    pub approved: bool,
}

impl Sandbox {
    /// Every provider that ever registered, by id.
    pub fn providers(&self) -> Vec<ProviderInfo> {
        let world = self.world();
        let state = world.chain.state();
        let approved: BTreeSet<_> = state.approved.iter().collect();
        let providers = state.registrations.iter().map(|(&id, entry)| ProviderInfo {
            id,
            address: entry.address,
            payee: entry.payee,
            service_url: world.curios[&id].url.clone(),
            active: entry.active,
            approved: approved.contains(&id),
        });
        providers.collect()
    }

    /// One provider.
    pub fn provider(&self, id: ProviderId) -> ProviderInfo {
        let mut providers = self.providers().into_iter();
        let found = providers.find(|provider| provider.id == id);
        found.unwrap_or_else(|| no_such_provider(id))
    }

    /// Changes how a provider behaves. It then sends what it had kept waiting, if its new behaviour
    /// allows.
    ///
    /// The sets that it has learned of stay known, and what IPNI has ingested stays listed.
    pub fn configure<T>(&self, id: ProviderId, change: impl FnOnce(&mut Behaviour) -> T) -> T {
        let mut world = self.world();
        let mut daemon = world.daemon(id);
        daemon.record_known_sets();
        daemon.record_ingested();
        let result = change(&mut daemon.curio.behaviour);
        daemon.resume();
        world.reschedule_proving();
        result
    }

    /// What a provider's throttle has counted.
    pub fn offenses(&self, id: ProviderId) -> Offenses {
        self.world().daemon(id).curio.throttle.offenses
    }

    /// Makes a provider lose the bytes of a piece, which stays live on chain.
    pub fn drop_piece(&self, id: ProviderId, piece: &PieceCid) {
        self.world().daemon(id).curio.lose(piece);
    }

    /// Makes `/ipfs` and `/piece` answer 404 for all that a provider holds now. Its status and IPNI
    /// say as before.
    pub fn lose_content(&self, id: ProviderId) {
        self.world().daemon(id).curio.lose_content();
    }

    /// Changes a provider's registration.
    pub fn edit_registration(&self, id: ProviderId, change: impl FnOnce(&mut Registration)) {
        let mut world = self.world();
        let Some(current) = world.chain.state().registrations.get(&id) else {
            no_such_provider(id)
        };
        let mut registration = Registration::clone(current);
        change(&mut registration);
        world.daemon(id).curio.address = registration.address;
        world.edit(move |vm| vm.state.register(id, registration.clone()));
    }

    /// Removes a provider from the registry. Its sets stay, and it keeps serving.
    pub fn deactivate(&self, id: ProviderId) {
        self.edit_registration(id, |registration| registration.active = false);
    }

    /// Has a provider opt out of checks, with the capability `serviceStatus=dev`.
    pub fn opt_out(&self, id: ProviderId) {
        self.edit_registration(id, |registration| {
            registration.set_capability("serviceStatus", "dev")
        });
    }

    /// Adds a provider to FWSS's approved list, or takes it off.
    pub fn set_approved(&self, id: ProviderId, approved: bool) {
        self.edit(move |vm| vm.set_approved(id, approved));
    }
}
