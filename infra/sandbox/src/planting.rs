//! Planting: creating a data set directly, with no request to a provider and no signature.
//!
//! The contracts' other checks still run, and the set emits the usual events. Its provider knows it
//! from its first block, and has the bytes of its pieces.

use std::sync::LazyLock;

use alloy::primitives::Address;
use axum::body::Bytes;
use slotkeeper_domain::ids::ProviderId;
use slotkeeper_filecoin::car::Seed;

use crate::{
    chain::Transaction,
    contracts::{Addition, Consent, Creation, Metadata},
    curio::SetKey,
    world::World,
};

/// What dealbot's set for a slot carries, in the order that the Synapse SDK sends it.
pub fn slot_metadata(version: Option<&str>, slot: u32) -> Metadata {
    let mut pairs = Vec::new();
    if let Some(version) = version {
        pairs.push(("dealbotDataSetVersion", version.to_owned()));
    }
    if slot > 0 {
        pairs.push(("dealbotDS", slot.to_string()));
    }
    pairs.push(("source", "dealbot".to_owned()));
    pairs.push(("withIPFSIndexing", String::new()));
    Metadata::from_iter(pairs)
}

/// A data set to be made without a request or a signature.
pub struct Planting {
    pub payer: Address,
    pub provider: ProviderId,
    pub metadata: Metadata,
    /// How many copies of the seed piece it holds.
    pub pieces: usize,
    /// Whether its provider relays its termination in the same transaction.
    pub ended: bool,
}

impl World {
    /// Returns the transaction that makes the set, for the caller to mine.
    pub fn plant(&mut self, planting: Planting) -> Transaction {
        let creation = Creation {
            payer: planting.payer,
            client_id: self.chain.random_word().into(),
            metadata: planting.metadata,
            consent: Consent::Assumed,
        };
        let curio = self.daemon(planting.provider).curio;
        curio.learn_at_creation(SetKey(creation.payer, creation.client_id));
        let sender = curio.address;
        let addition = match planting.pieces {
            0 => None,
            copies => Some(self.seed_addition(planting.provider, copies)),
        };
        let ended = planting.ended;
        self.chain.transaction(sender, move |vm| {
            let id = vm.create(creation.clone())?;
            if let Some(addition) = &addition {
                vm.add_pieces(id, addition.clone())?;
            }
            if ended {
                vm.terminate(id, Some(Consent::Assumed))?;
            }
            Ok(())
        })
    }

    /// Gives the provider the seed piece, and returns a request to add `copies` of it.
    fn seed_addition(&mut self, provider: ProviderId, copies: usize) -> Addition {
        static SEED_CAR: LazyLock<Bytes> = LazyLock::new(|| Bytes::from_static(&Seed::get().car));
        let seed = Seed::get();
        self.store.insert(&seed.piece_cid, &SEED_CAR);
        self.daemon(provider).curio.claim(seed.piece_cid.clone());
        let metadata = Metadata::from_iter([("ipfsRootCID", &seed.root_cid)]);
        Addition {
            nonce: self.chain.random_word().into(),
            pieces: vec![(seed.piece_cid.clone(), metadata); copies],
            consent: Consent::Assumed,
        }
    }
}
