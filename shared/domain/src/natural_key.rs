//! Ids that are derived from what they name, so that work done twice gets the same id twice.
//!
//! A *natural key* lists the facts that tell a thing from all others, such as a provider and a job
//! type. Its id is the version 5 UUID of that list. The derivation is part of the stored format: a
//! change would let a retry pay for a second data set.

use alloy_primitives::{Address, U256};
use uuid::{Uuid, uuid};

/// The byte that begins a part.
const PRESENT: u8 = 1;
/// The byte that stands for an absent part.
const ABSENT: u8 = 0;

/// Keeps slotkeeper's UUIDs apart from those that other programs derive from the same bytes.
const NAMESPACE: Uuid = uuid!("8b0f5c1e-6d3a-4f57-9a42-51d7c0e3b6a9");

/// The chain and payer that a stack serves. Every id and every row belongs to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope {
    /// The chain's EIP-155 id.
    pub chain_id: u64,
    /// The account that pays.
    pub payer: Address,
}

/// The parts that tell one entity from all others, in order.
#[derive(Clone, Debug)]
#[must_use]
pub struct NaturalKey(Vec<u8>);

impl Scope {
    /// Starts the key of an entity of this `kind`.
    pub fn key(self, kind: &str) -> NaturalKey {
        NaturalKey(Vec::new())
            .part(kind)
            .part(self.chain_id)
            .address(self.payer)
    }
}

impl NaturalKey {
    /// Appends a part as text. Its length goes first, so no two lists of parts give the same bytes.
    pub fn part(mut self, part: impl ToString) -> Self {
        let text = part.to_string();
        self.0.push(PRESENT);
        self.0.extend((text.len() as u64).to_be_bytes());
        self.0.extend(text.as_bytes());
        self
    }

    /// Appends a part that may be absent, which differs from being empty.
    pub fn optional(mut self, part: Option<impl ToString>) -> Self {
        match part {
            Some(part) => self.part(part),
            None => {
                self.0.push(ABSENT);
                self
            }
        }
    }

    /// Appends an address in lower case.
    pub fn address(self, address: Address) -> Self {
        self.part(format_args!("{address:#x}"))
    }

    /// The version 5 UUID of the key.
    pub fn uuid(&self) -> Uuid {
        Uuid::new_v5(&NAMESPACE, &self.0)
    }

    /// That UUID as a number, for the contracts.
    pub fn number(&self) -> U256 {
        U256::from(self.uuid().as_u128())
    }
}

#[cfg(test)]
impl Scope {
    pub(crate) const EXAMPLE: Self = Self {
        chain_id: 314,
        payer: Address::repeat_byte(0xab),
    };
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, option, prelude::*};

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn an_id_is_the_uuid_of_the_bytes_that_the_manual_describes() {
        let name = [
            &b"\x01\0\0\0\0\0\0\0\x03run"[..],
            b"\x01\0\0\0\0\0\0\0\x03314",
            b"\x01\0\0\0\0\0\0\0\x2a0xabababababababababababababababababababab",
            b"\0",
            b"\x01\0\0\0\0\0\0\0\x02\xc3\xa9",
        ];
        let namespace = uuid!("8b0f5c1e-6d3a-4f57-9a42-51d7c0e3b6a9");
        let expected = Uuid::new_v5(&namespace, &name.concat());
        let key = Scope::EXAMPLE.key("run").optional(None::<u8>).part("é");
        assert_eq!(key.uuid(), expected);
        assert_eq!(key.number(), U256::from_be_slice(expected.as_bytes()));
    }

    fn id_of(parts: &[Option<String>]) -> Uuid {
        let start = Scope::EXAMPLE.key("test");
        parts
            .iter()
            .cloned()
            .fold(start, NaturalKey::optional)
            .uuid()
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn only_equal_lists_of_parts_share_an_id(
            left in vec(option::of("a{0,2}"), 0..3),
            right in vec(option::of("a{0,2}"), 0..3),
        ) {
            prop_assert_eq!(id_of(&left) == id_of(&right), left == right);
        }
    }
}
