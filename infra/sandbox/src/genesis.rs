//! The world as a sandbox starts: a funded payer, registered providers, and the sets that dealbot left.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
    time::Duration,
};

use alloy::{
    primitives::{Address, B256, U256, keccak256, utils::Unit},
    signers::local::PrivateKeySigner,
};
use axum::body::Bytes;
use slotkeeper_domain::ids::ProviderId;
use slotkeeper_filecoin::car::Seed;
use url::Url;

use crate::{
    Options,
    chain::{Chain, START_HEIGHT, Transaction},
    contracts::{
        Addition, Approval, Consent, Creation, Metadata, Permission, Registration, State, addresses,
    },
    curio::{Curio, MAX_PIECE_BYTES, SetKey, Store},
    ipni::Indexer,
    rpc::{Gateway, Node},
    world::{World, no_such_provider},
};

/// The sets that a sandbox starts with are spread over this many blocks, from block 100 on.
const HISTORY_BLOCKS: usize = 500;
const SESSION_LIFETIME: Duration = Duration::from_secs(90 * 24 * 60 * 60);

/// The keys and addresses that follow from a seed.
pub struct Cast {
    seed: u64,
    pub payer: PrivateKeySigner,
    pub session_key: PrivateKeySigner,
    /// Another payer, whose sets are none of slotkeeper's business.
    pub stranger: Address,
}

impl Cast {
    pub fn new(seed: u64) -> Self {
        let key = |role| {
            PrivateKeySigner::from_bytes(&derive(seed, role))
                .expect("all but 2⁻¹²⁷ of hashes are keys")
        };
        let stranger = Address::from_word(derive(seed, "stranger"));
        Self {
            seed,
            payer: key("payer"),
            session_key: key("session key"),
            stranger,
        }
    }

    pub fn registration(&self, id: ProviderId, url: &Url) -> Registration {
        let address = |role| Address::from_word(derive(self.seed, &format!("{role} {id}")));
        let capabilities: [(&str, &[u8]); 9] = [
            ("serviceURL", url.as_str().trim_end_matches('/').as_bytes()),
            ("minPieceSizeInBytes", &[127]),
            ("maxPieceSizeInBytes", &MAX_PIECE_BYTES.to_be_bytes()),
            ("storagePricePerTibPerDay", &[1]),
            ("minProvingPeriodInEpochs", &[30]),
            ("location", b"C=US"),
            ("paymentTokenAddress", addresses::USDFC.as_slice()),
            ("ipniPiece", &[1]),
            ("ipniIpfs", &[1]),
        ];
        Registration {
            address: address("provider"),
            payee: address("payee"),
            name: format!("sandbox-{id}"),
            description: "A simulated provider".to_owned(),
            capabilities: capabilities
                .map(|(key, value)| (key.to_owned(), value.to_vec().into()))
                .into(),
            active: true,
        }
    }
}

fn derive(seed: u64, role: &str) -> B256 {
    keccak256(format!("slotkeeper sandbox {seed} {role}"))
}

/// What dealbot's set for a slot carries, in the order that the Synapse SDK sends it.
pub fn slot_metadata(version: Option<&str>, slot: u32) -> Metadata {
    let index = (slot > 0).then(|| slot.to_string());
    let pairs = [
        ("dealbotDataSetVersion", version),
        ("dealbotDS", index.as_deref()),
        ("source", Some("dealbot")),
        ("withIPFSIndexing", Some("")),
    ];
    pairs
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)))
        .collect()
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
    /// `urls` are the service URLs of providers 1, 2 and so on.
    pub fn new(options: &Options, cast: &Cast, urls: Vec<Url>, now: Duration) -> Self {
        let mut state = State::deployed(options.fwss, options.proving_period);
        let payer = cast.payer.address();
        let plenty = Unit::ETHER.wei()
            * U256::from(10_000 + u64::from(options.providers) * u64::from(options.slots));
        for owner in [payer, cast.stranger] {
            let account = state.account_mut(owner);
            (account.funds, account.approval) = (plenty, Approval::MAX);
        }
        let wallet = state.wallet_mut(payer);
        (wallet.fil, wallet.usdfc) = (plenty, plenty);
        let expiry = U256::from((now + SESSION_LIFETIME).as_secs());
        state.authorize(
            payer,
            cast.session_key.address(),
            &Permission::ALL.map(Permission::type_hash),
            expiry,
        );

        let mut curios = BTreeMap::new();
        for (id, url) in (1..).map(ProviderId).zip(urls) {
            let registration = cast.registration(id, &url);
            curios.insert(id, Curio::new(id, registration.address, url));
            state.register(id, registration);
            state.approved.push_back(id);
        }

        let mut world = Self {
            chain: Chain::new(
                state,
                options.block_time,
                now,
                fastrand::Rng::with_seed(options.seed),
            ),
            node: Node::default(),
            gateway: Gateway::new(options.seed),
            indexer: Indexer::new(options.block_time),
            curios,
            store: Store::default(),
            now,
            proving: options.proving,
            agenda: BTreeSet::new(),
        };
        world.write_history(options, payer);
        world.chain.idle_until(START_HEIGHT);
        world.review_proving();
        world
    }

    /// The ended sets come first, so that a reader has to page past them.
    fn write_history(&mut self, options: &Options, payer: Address) {
        let providers: Vec<_> = self.curios.keys().copied().collect();
        let ended = (0..u64::from(options.ended))
            .zip(providers.iter().cycle())
            .map(|(index, &provider)| {
                let metadata = [(
                    "dealbotLifecycleCheck",
                    (1_780_000_000_000 + index).to_string(),
                )]
                .into_iter()
                .collect();
                Planting {
                    payer,
                    provider,
                    metadata,
                    pieces: 0,
                    ended: true,
                }
            });
        let slots = (0..options.slots).flat_map(|slot| {
            let metadata = slot_metadata(options.dataset_version.as_deref(), slot);
            providers.iter().map(move |&provider| Planting {
                payer,
                provider,
                metadata: metadata.clone(),
                pieces: 1,
                ended: false,
            })
        });
        let transactions: Vec<_> = ended
            .chain(slots)
            .map(|planting| self.plant(planting))
            .collect();
        for (height, block) in
            (100..).zip(transactions.chunks(transactions.len().div_ceil(HISTORY_BLOCKS).max(1)))
        {
            self.chain.replay(height, block.to_vec());
        }
    }

    /// Gives the provider the seed piece, and returns the transaction that makes the set.
    pub fn plant(
        &mut self,
        Planting {
            payer,
            provider,
            metadata,
            pieces,
            ended,
        }: Planting,
    ) -> Transaction {
        static SEED_CAR: LazyLock<Bytes> = LazyLock::new(|| Bytes::from_static(&Seed::get().car));
        let creation = Creation {
            payer,
            client_id: self.chain.random_word().into(),
            metadata,
            consent: Consent::Assumed,
        };
        let curio = self
            .curios
            .get_mut(&provider)
            .unwrap_or_else(|| no_such_provider(provider));
        curio.expect(SetKey(payer, creation.client_id));
        let addition = (pieces > 0).then(|| {
            let Seed {
                piece_cid,
                root_cid,
                ..
            } = Seed::get();
            self.store.insert(piece_cid, &SEED_CAR);
            curio.claim(piece_cid.clone());
            let piece = (
                piece_cid.clone(),
                [("ipfsRootCID", root_cid)].into_iter().collect(),
            );
            Addition {
                nonce: self.chain.random_word().into(),
                pieces: vec![piece; pieces],
                consent: Consent::Assumed,
            }
        });
        self.chain.transaction(curio.address, move |vm| {
            let id = vm.create(creation.clone())?;
            if let Some(addition) = &addition {
                vm.add_pieces(id, addition.clone())?;
            }
            if ended {
                vm.terminate(id, Some(Consent::Assumed))
            } else {
                Ok(())
            }
        })
    }
}
