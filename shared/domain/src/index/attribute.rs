//! Picking the payer's events out of one block's logs, and giving each its id.
//!
//! Most logs name a set and not its payer, so a log counts if its set is *followed*, which it is
//! from its creation by the payer. An id depends on neither the block nor the log's position, so an
//! event keeps it through a replay or a reorg and is never stored twice.

use std::collections::{BTreeMap, HashMap};

use alloy_primitives::{Address, TxHash};
use uuid::Uuid;

use super::{
    block::Block,
    event::{Event, Fact, FollowedSet},
};
use crate::{
    ids::DataSetId,
    natural_key::{NaturalKey, Scope},
};

/// A fact as the node reports it, of any payer's set.
#[derive(Clone, Debug)]
pub struct LoggedFact {
    /// The block.
    pub block: Block,
    /// The transaction.
    pub tx_hash: TxHash,
    /// The contract.
    pub emitter: Address,
    /// The set, unless the log is too misshapen to name one or to show whose it is.
    pub set: Option<DataSetId>,
    /// What it says.
    pub fact: Fact,
}

/// The payer's events among one block's `logged_facts`, in order. The sets that they create join
/// `followed`.
///
/// A fact that repeats gets two rows, and a piece that both contracts announce gets one. A fact
/// that no contract can state twice is taken once, however often and at whichever index the node
/// lists it.
pub fn attribute(
    scope: Scope,
    logged_facts: &[LoggedFact],
    followed: &mut BTreeMap<DataSetId, FollowedSet>,
) -> Vec<Event> {
    let mut events = Vec::<Event>::new();
    let mut stated = StatedFacts::default();
    let mut order_by_id = HashMap::new();
    for logged in logged_facts {
        if !logged.may_concern(scope.payer, followed) {
            continue;
        }
        let Some(id) = stated.id_of(scope, logged) else {
            continue;
        };
        let order = *order_by_id.entry(id).or_insert(events.len());
        let event = Event {
            id,
            fact: logged.fact.clone(),
            data_set_id: logged.set,
            sp_address: logged.provider(followed),
            block: logged.block.number,
            order,
            tx_hash: logged.tx_hash,
        };
        if let Some(set) = event.created_set() {
            followed.insert(set.data_set_id, set);
        }
        if order == events.len() {
            events.push(event);
        } else if event.fact.has_piece_metadata() {
            events[order] = event;
        }
    }
    events
}

impl LoggedFact {
    /// A log that is too misshapen to name a set is kept, since it could be the payer's.
    fn may_concern(&self, payer: Address, followed: &BTreeMap<DataSetId, FollowedSet>) -> bool {
        match self.fact {
            Fact::DataSetCreated { payer: named, .. } => named == payer,
            _ => self.set.is_none_or(|set| followed.contains_key(&set)),
        }
    }

    fn provider(&self, followed: &BTreeMap<DataSetId, FollowedSet>) -> Option<Address> {
        if let Fact::DataSetCreated {
            service_provider, ..
        } = self.fact
        {
            return Some(service_provider);
        }
        let set = followed.get(&self.set?)?;
        Some(set.sp_address)
    }

    /// Its natural key, but for the count of repeats that ends it.
    fn key(&self, scope: Scope) -> NaturalKey {
        let key = scope
            .key("event")
            .part(&self.fact)
            .optional(self.set)
            .part(self.tx_hash)
            .optional(self.fact.piece());
        if self.fact.is_undecodable() {
            return key.address(self.emitter);
        }
        key
    }
}

/// The facts that each contract has stated so far, by contract and key.
#[derive(Default)]
struct StatedFacts<'a>(HashMap<(Address, Uuid), Vec<&'a Fact>>);

impl<'a> StatedFacts<'a> {
    /// Notes `logged` and gives its event's id, unless the node has merely listed it again.
    fn id_of(&mut self, scope: Scope, logged: &'a LoggedFact) -> Option<Uuid> {
        let key = logged.key(scope);
        let earlier = self.0.entry((logged.emitter, key.uuid())).or_default();
        if !logged.fact.can_repeat() && earlier.contains(&&logged.fact) {
            return None;
        }
        let id = key.part(earlier.len()).uuid();
        earlier.push(&logged.fact);
        Some(id)
    }
}

#[cfg(test)]
mod tests {
    use alloy_primitives::B256;

    use super::*;
    use crate::ids::{Epoch, PieceId, ProviderId};

    const FWSS: Address = Address::repeat_byte(1);
    const VERIFIER: Address = Address::repeat_byte(2);
    const PROVIDER: Address = Address::repeat_byte(3);

    fn created_by(payer: Address) -> (Address, Fact) {
        (
            FWSS,
            Fact::DataSetCreated {
                payer,
                provider_id: ProviderId(1),
                service_provider: PROVIDER,
                metadata: Vec::new(),
            },
        )
    }

    /// The events of a transaction in `block`, in which these contracts state these facts of one
    /// set.
    fn events(block: u64, facts: &[(Address, Fact)]) -> Vec<Event> {
        let logged = facts.iter().map(|(emitter, fact)| LoggedFact {
            block: Block {
                number: Epoch(block),
                hash: B256::ZERO,
            },
            tx_hash: TxHash::ZERO,
            emitter: *emitter,
            set: Some(DataSetId(7)),
            fact: fact.clone(),
        });
        attribute(
            Scope::EXAMPLE,
            &Vec::from_iter(logged),
            &mut BTreeMap::new(),
        )
    }

    #[test]
    fn a_set_is_followed_from_its_creation_and_only_if_it_is_the_payers() {
        let of = |payer| events(1, &[created_by(payer), (VERIFIER, Fact::DataSetDeleted)]);
        assert_eq!(of(Address::ZERO), []);
        assert_eq!(of(Scope::EXAMPLE.payer)[1].sp_address, Some(PROVIDER));
    }

    #[test]
    fn a_piece_that_both_contracts_announce_is_one_event_with_its_metadata() {
        let added = |metadata| Fact::PieceAdded {
            piece_id: PieceId(0),
            piece_cid: String::new(),
            metadata,
        };
        let full = added(vec![("name".into(), "a".into())]);
        let mut facts = [
            created_by(Scope::EXAMPLE.payer),
            (VERIFIER, added(Vec::new())),
            (FWSS, full.clone()),
        ];
        let found = events(1, &facts);
        assert_eq!(found.len(), 2);
        assert_eq!(found[1].fact, full);
        facts.swap(1, 2);
        assert_eq!(events(1, &facts), found);
    }

    #[test]
    fn a_repeat_is_a_second_event_only_if_a_contract_can_state_it_twice() {
        let twice = |fact: Fact| {
            events(
                1,
                &[
                    created_by(Scope::EXAMPLE.payer),
                    (VERIFIER, fact.clone()),
                    (VERIFIER, fact),
                ],
            )
        };
        assert_eq!(twice(Fact::DataSetDeleted).len(), 2);
        assert_eq!(twice(Fact::DataSetEmptied).len(), 3);
    }

    #[test]
    fn an_event_keeps_its_id_when_a_reorg_moves_it() {
        let facts = [created_by(Scope::EXAMPLE.payer)];
        assert_eq!(events(1, &facts)[0].id, events(2, &facts)[0].id);
    }
}
