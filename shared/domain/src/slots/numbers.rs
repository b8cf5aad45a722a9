//! The numbers under which a slot's set and its seed piece are signed. They are part of the stored format.

use alloy_primitives::Address;

use super::label::SlotLabel;
use crate::{
    ids::{AddNonce, ClientDataSetId, ProviderId},
    natural_key::Scope,
};

impl Scope {
    /// The number of a slot's data set. Every retry within a generation gets the same one.
    pub fn client_data_set_id(
        self,
        fwss: Address,
        provider: ProviderId,
        slot: &SlotLabel,
        generation: u64,
    ) -> ClientDataSetId {
        let key = self.key("client-data-set").address(fwss).part(provider);
        let key = slot
            .metadata()
            .iter()
            .fold(key, |key, (name, value)| key.part(name).part(value));
        ClientDataSetId(key.part(generation).number())
    }

    /// The nonce under which a set gets its seed piece. `round` counts the times that it has had one before.
    pub fn seed_nonce(self, set: ClientDataSetId, round: u64) -> AddNonce {
        AddNonce(self.key("seed-nonce").part(set).part(round).number())
    }
}
