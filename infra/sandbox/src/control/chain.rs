//! Control of the chain, the node and the contracts' releases: mining, reorgs, the pool and
//! upgrades.

use alloy::primitives::{Address, Log};
use slotkeeper_domain::ids::Epoch;
use slotkeeper_filecoin::contracts::View::PriceList;

use crate::{
    chain::Transaction,
    contracts::{Metadata, Verifier},
    planting::Planting,
    rpc::Node,
    sandbox::Sandbox,
    world::World,
};

/// What a reorg does with the transactions of the blocks that it replaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reorg {
    /// They are gone for good.
    Drop,
    /// Each is mined again at its old height.
    Remine,
    /// All are mined again in the new head.
    Postpone,
    /// Each is mined again at its old height, after another payer has taken the next set id.
    Renumber,
}

impl Sandbox {
    /// The last block.
    pub fn head(&self) -> Epoch {
        Epoch(self.world().chain.head())
    }

    /// Mines blocks now, without the clock moving.
    pub fn mine(&self, blocks: u64) {
        let mut world = self.world();
        for _ in 0..blocks {
            world.mine_now(Vec::new());
        }
    }

    /// Replaces the last `depth` blocks with a fork that is one block longer.
    pub fn reorg(&self, depth: u64, reorg: Reorg) {
        let mut world = self.world();
        let mut undone = world.chain.undo(depth);
        let mut postponed = Vec::new();
        match reorg {
            Reorg::Drop => undone.clear(),
            Reorg::Remine => {}
            Reorg::Postpone => {
                postponed.extend(std::mem::take(&mut undone).into_values().flatten())
            }
            Reorg::Renumber => {
                if let Some(first_block) = undone.values_mut().next()
                    && let Some(creation) = self.foreign_creation(&mut world)
                {
                    first_block.insert(0, creation);
                }
            }
        }
        for (height, transactions) in undone {
            world.chain.replay(height, transactions);
        }
        world.proving_schedule.clear();
        world.mine_now(postponed);
        world.reschedule_proving();
    }

    /// A transaction in which another payer creates an empty set, if any provider is active.
    fn foreign_creation(&self, world: &mut World) -> Option<Transaction> {
        let registrations = &world.chain.state().registrations;
        let (&provider, _) = registrations.iter().find(|(_, entry)| entry.active)?;
        let planting = Planting {
            payer: self.shared.identities.other_payer,
            provider,
            metadata: Metadata::default(),
            pieces: 0,
            ended: false,
        };
        Some(world.plant(planting))
    }

    /// Makes the next `count` epochs null rounds.
    pub fn null_rounds(&self, count: u64) {
        self.world().chain.skip_rounds(count);
    }

    /// Keeps the transactions of clients and providers out of blocks, or lets them in again. Proofs
    /// still go through.
    pub fn hold_mempool(&self, held: bool) {
        self.world().chain.pool.held = held;
    }

    /// How many transactions wait in the pool.
    pub fn mempool_size(&self) -> usize {
        self.world().chain.pool.transactions.len()
    }

    /// Forgets the transactions that wait in the pool.
    pub fn clear_mempool(&self) {
        self.world().chain.pool.transactions.clear();
    }

    /// Sets the base fee, which starts at 100 attoFIL. A signed transaction with a lower fee cap
    /// waits in the pool.
    pub fn set_base_fee(&self, atto_fil: u128) {
        self.edit(move |vm| vm.state.base_fee = atto_fil);
    }

    /// Changes how the node behaves.
    pub fn configure_node<T>(&self, change: impl FnOnce(&mut Node) -> T) -> T {
        change(&mut self.world().node)
    }

    /// Upgrades FWSS to changed prices, and returns its new view. The old view keeps answering,
    /// with the old prices.
    pub fn upgrade(&self, change: impl FnOnce(&mut PriceList)) -> Address {
        let mut world = self.world();
        let mut prices = PriceList::clone(&world.chain.state().prices());
        change(&mut prices);
        let view = Address::from_word(world.chain.random_word());
        world.edit(move |vm| vm.upgrade(view, prices.clone()));
        view
    }

    /// Upgrades the contract that has this function to one without it. From that block on, a call
    /// reverts with no data.
    pub fn remove_function(&self, selector: [u8; 4]) {
        self.edit(move |vm| _ = vm.state.removed_functions.insert(selector));
    }

    /// Brings back every function that was removed.
    pub fn restore_functions(&self) {
        self.edit(|vm| vm.state.removed_functions.clear());
    }

    /// Chooses the form of PDPVerifier's events from here on.
    pub fn set_verifier(&self, verifier: Verifier) {
        self.edit(move |vm| vm.state.verifier = verifier);
    }

    /// Starts or stops proving at all providers.
    pub fn set_proving(&self, proving: bool) {
        let mut world = self.world();
        world.proving = proving;
        world.reschedule_proving();
    }

    /// Mines a transaction that emits `logs`, whether or not any contract would.
    pub fn emit(&self, logs: Vec<Log>) {
        self.edit(move |vm| vm.logs.extend(logs.clone()));
    }
}
