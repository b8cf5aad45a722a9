//! Builds the world as a sandbox starts: a funded payer with a session key, approved providers, and
//! the data sets that dealbot, slotkeeper's predecessor, would have left.
//!
//! Those sets are created in past blocks, so their events can be read like any others.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use alloy::primitives::{Address, U256, utils::Unit};
use slotkeeper_domain::ids::ProviderId;
use url::Url;

use crate::{
    chain::{Chain, START_HEIGHT},
    contracts::{Approval, Metadata, Permission, State},
    curio::{Curio, Store},
    identities::Identities,
    ipni::Indexer,
    options::Options,
    planting::{Planting, slot_metadata},
    rpc::{Gateway, Node},
    world::World,
};

/// The sets that a sandbox starts with are spread over this many blocks, from
/// [`FIRST_HISTORY_BLOCK`] on.
const HISTORY_BLOCKS: usize = 500;
const FIRST_HISTORY_BLOCK: u64 = 100;
const SESSION_LIFETIME: Duration = Duration::from_secs(90 * 24 * 60 * 60);

impl World {
    /// `urls` are the service URLs of providers 1, 2 and so on.
    pub fn new(options: &Options, identities: &Identities, urls: Vec<Url>, now: Duration) -> Self {
        let mut state = State::deployed(options.fwss, options.proving_period);
        fund_payers(&mut state, options, identities);
        authorize_session_key(&mut state, identities, now);

        let mut curios = BTreeMap::new();
        for (id, url) in (1..).map(ProviderId).zip(urls) {
            let registration = identities.registration(id, &url);
            curios.insert(id, Curio::new(id, registration.address, url));
            state.register(id, registration);
            state.approved.push_back(id);
        }

        let random = fastrand::Rng::with_seed(options.seed);
        let mut world = Self {
            chain: Chain::new(state, options.block_time, now, random),
            node: Node::default(),
            gateway: Gateway::new(options.seed),
            indexer: Indexer::new(options.block_time),
            curios,
            store: Store::default(),
            now,
            proving: options.proving,
            proving_schedule: BTreeSet::new(),
        };
        world.write_history(options, identities.payer.address());
        world.chain.idle_until(START_HEIGHT);
        world.reschedule_proving();
        world
    }

    /// The ended sets come first, so that a reader has to page past them.
    fn write_history(&mut self, options: &Options, payer: Address) {
        let providers: Vec<_> = self.curios.keys().copied().collect();
        let mut transactions = Vec::new();
        for planting in ended_sets(options, payer, &providers) {
            transactions.push(self.plant(planting));
        }
        for planting in slot_sets(options, payer, &providers) {
            transactions.push(self.plant(planting));
        }
        let per_block = transactions.len().div_ceil(HISTORY_BLOCKS).max(1);
        for (height, block) in (FIRST_HISTORY_BLOCK..).zip(transactions.chunks(per_block)) {
            self.chain.replay(height, block.to_vec());
        }
    }
}

/// Gives both payers more than their sets can cost, and has them approve FWSS.
fn fund_payers(state: &mut State, options: &Options, identities: &Identities) {
    let payer = identities.payer.address();
    let sets = u64::from(options.providers) * u64::from(options.slots);
    let amount = Unit::ETHER.wei() * U256::from(10_000 + sets);
    for owner in [payer, identities.other_payer] {
        let account = state.account_mut(owner);
        account.funds = amount;
        account.approval = Approval::MAX;
    }
    let wallet = state.wallet_mut(payer);
    wallet.fil = amount;
    wallet.usdfc = amount;
}

fn authorize_session_key(state: &mut State, identities: &Identities, now: Duration) {
    let payer = identities.payer.address();
    let signer = identities.session_key.address();
    let permissions = Permission::ALL.map(Permission::type_hash);
    let expiry = U256::from((now + SESSION_LIFETIME).as_secs());
    state.authorize(payer, signer, &permissions, expiry);
}

/// The empty, terminated sets that dealbot's lifecycle checks leave, at each provider in turn.
fn ended_sets(options: &Options, payer: Address, providers: &[ProviderId]) -> Vec<Planting> {
    let mut sets = Vec::new();
    for (index, &provider) in (0..u64::from(options.ended)).zip(providers.iter().cycle()) {
        let unix_millis = 1_780_000_000_000 + index;
        let metadata = Metadata::from_iter([("dealbotLifecycleCheck", unix_millis.to_string())]);
        sets.push(Planting {
            payer,
            provider,
            metadata,
            pieces: 0,
            ended: true,
        });
    }
    sets
}

/// One set with one piece for each slot at each provider.
fn slot_sets(options: &Options, payer: Address, providers: &[ProviderId]) -> Vec<Planting> {
    let mut sets = Vec::new();
    for slot in 0..options.slots {
        for &provider in providers {
            let metadata = slot_metadata(options.dataset_version.as_deref(), slot);
            sets.push(Planting {
                payer,
                provider,
                metadata,
                pieces: 1,
                ended: false,
            });
        }
    }
    sets
}
