//! Ids that come from natural keys, so that work done twice gets the same id twice.
//!
//! The derivation is part of the stored format. A change would let a retry pay for a second data set.

use alloy_primitives::{Address, U256};
use uuid::{Uuid, uuid};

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
        self.0.push(1);
        self.0.extend((text.len() as u64).to_be_bytes());
        self.0.extend(text.as_bytes());
        self
    }

    /// Appends a part that may be absent, which differs from being empty.
    pub fn optional(mut self, part: Option<impl ToString>) -> Self {
        match part {
            Some(part) => self.part(part),
            None => {
                self.0.push(0);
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
