//! The calls of the registries of providers, of endorsements and of session keys.

use alloy::primitives::{Bytes, U256};
use slotkeeper_domain::ids::ProviderId;
use slotkeeper_filecoin::contracts::{
    Endorsements::EndorsementsCalls, Registry::RegistryCalls,
    SessionKeyRegistry::SessionKeyRegistryCalls,
};

use crate::contracts::{
    failure::{Failure, Outcome, require_that},
    solidity::encode,
    vm::Vm,
};

impl Vm {
    pub(super) fn call_registry(&self, call: RegistryCalls) -> Outcome<Bytes> {
        let state = &self.state;
        Ok(match call {
            // PDP, which is 0, is the only product type.
            RegistryCalls::getProvidersByProductType(call) if call.productType != 0 => {
                return Err(Failure::EMPTY_REVERT);
            }
            RegistryCalls::getProviderWithProduct(call) if call.productType != 0 => {
                return Err(Failure::EMPTY_REVERT);
            }
            RegistryCalls::getProvidersByProductType(call) => {
                encode(state.provider_page(call.offset.saturating_to(), call.limit.saturating_to()))
            }
            RegistryCalls::getProviderWithProduct(call) => {
                let id = ProviderId(call.providerId.saturating_to());
                require_that(
                    state.registrations.contains_key(&id),
                    "Provider does not exist",
                )?;
                encode(state.registrations[&id].with_product(id))
            }
            RegistryCalls::getProviderCount(_) => encode(U256::from(state.registrations.len())),
            RegistryCalls::getProviderIdByAddress(call) => {
                let id = state.provider_ids.get(&call.providerAddress);
                encode(id.map_or(0, |id| id.0))
            }
        })
    }

    pub(super) fn call_session_keys(&mut self, call: SessionKeyRegistryCalls) -> Bytes {
        let payer = self.sender;
        let state = &mut self.state;
        match call {
            SessionKeyRegistryCalls::authorizationExpiry(call) => {
                encode(state.expiry(call.user, call.signer, call.permission))
            }
            SessionKeyRegistryCalls::login(call) => {
                state.authorize(payer, call.signer, &call.permissions, call.expiry);
                Bytes::new()
            }
            SessionKeyRegistryCalls::revoke(call) => {
                state.authorize(payer, call.signer, &call.permissions, U256::ZERO);
                Bytes::new()
            }
        }
    }
}

/// No provider in the sandbox is endorsed.
pub(super) fn call_endorsements(call: EndorsementsCalls) -> Bytes {
    match call {
        EndorsementsCalls::getProviderIds(_) => encode(Vec::<U256>::new()),
    }
}
