//! The provider registry, and FWSS's list of approved providers.
//!
//! Only an active provider can be found by its address or in a page. A removed one keeps its id.

use std::sync::Arc;

use slotkeeper_domain::ids::ProviderId;
use slotkeeper_filecoin::contracts::{Fwss, Registry};

use super::{
    addresses::FWSS,
    registration::Registration,
    solidity::{swap_and_pop, word},
    state::State,
    vm::Vm,
};

impl State {
    /// Adds or replaces the entry of provider `id`.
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
        let number = word(id.0);
        match self.state.approved.index_of(&id) {
            None if approved => {
                self.state.approved.push_back(id);
                self.emit(FWSS, &Fwss::ProviderApproved { providerId: number });
            }
            Some(position) if !approved => {
                swap_and_pop(&mut self.state.approved, position);
                self.emit(FWSS, &Fwss::ProviderUnapproved { providerId: number });
            }
            _ => {}
        }
    }
}
