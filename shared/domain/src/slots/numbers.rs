//! The numbers under which a slot's set and its first piece, the *seed piece*, are signed.
//!
//! The contract accepts each of a payer's numbers once. They are derived from the slot, so however
//! often a creation is retried, at most one lands. A slot's *generation* counts the sets that it
//! has had before, which gives a replacement a new number. The derivation must never change.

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
        let mut key = self.key("client-data-set").address(fwss).part(provider);
        for (name, value) in slot.metadata() {
            key = key.part(name).part(value);
        }
        ClientDataSetId(key.part(generation).number())
    }

    /// The nonce under which a set gets its seed piece. `round` counts the times that it has had
    /// one before.
    pub fn seed_nonce(self, set: ClientDataSetId, round: u64) -> AddNonce {
        AddNonce(self.key("seed-nonce").part(set).part(round).number())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::ids::SlotIndex;

    fn number(
        provider: u64,
        version: Option<&str>,
        index: u32,
        generation: u64,
    ) -> ClientDataSetId {
        let label = SlotLabel {
            version: version.map(str::to_owned),
            index: SlotIndex(index),
        };
        Scope::EXAMPLE.client_data_set_id(
            Address::repeat_byte(0xef),
            ProviderId(provider),
            &label,
            generation,
        )
    }

    /// The figures were worked out with Python's `hashlib`, from the table of ids in the manual.
    #[test]
    fn the_numbers_are_those_that_the_manual_describes() {
        let set = number(7, Some("v2"), 3, 1);
        assert_eq!(set.to_string(), "252929205810887039008718048409241957029");
        assert_eq!(
            Scope::EXAMPLE.seed_nonce(set, 0).to_string(),
            "100288767983520953761585025211211668602"
        );
    }

    #[test]
    fn no_two_slots_generations_or_seed_pieces_share_a_number() {
        let mut spent = HashSet::new();
        for version in [None, Some(""), Some("1")] {
            for case in 0..1_000 {
                let set = number(case / 100, version, case as u32 / 10 % 10, case % 10);
                assert!(spent.insert(set.0));
                assert!(spent.insert(Scope::EXAMPLE.seed_nonce(set, 0).0));
                assert!(spent.insert(Scope::EXAMPLE.seed_nonce(set, 1).0));
            }
        }
    }
}
