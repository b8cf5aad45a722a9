//! The chain and the providers together, and how time moves them.
//!
//! Nothing runs in the background. Whoever looks at the world first brings it up to the clock.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use slotkeeper_domain::ids::{DataSetId, ProviderId};
use slotkeeper_filecoin::contracts::Fwss;

use crate::{
    chain::{Chain, Transaction},
    contracts::DataSet,
    curio::{Curio, Daemon, Proofs, Store},
    ipni::Indexer,
    rpc::{Gateway, Node},
};

pub struct World {
    pub chain: Chain,
    pub node: Node,
    pub gateway: Gateway,
    pub indexer: Indexer,
    pub curios: BTreeMap<ProviderId, Curio>,
    pub store: Store,
    /// The Unix time that the world has reached.
    pub now: Duration,
    pub proving: bool,
    /// The epochs at which a provider next looks at the proving of a set.
    pub agenda: BTreeSet<(u64, DataSetId)>,
}

impl World {
    /// Panics if there is no such provider.
    pub fn known(&mut self, id: ProviderId) -> Daemon<'_> {
        Daemon {
            curio: self
                .curios
                .get_mut(&id)
                .unwrap_or_else(|| no_such_provider(id)),
            chain: &mut self.chain,
            store: &mut self.store,
            indexer: &mut self.indexer,
            now: self.now,
            proving: self.proving,
        }
    }

    pub fn visit_daemons(&mut self, mut visit: impl FnMut(&mut Daemon)) {
        let ids: Vec<_> = self.curios.keys().copied().collect();
        ids.into_iter().for_each(|id| visit(&mut self.known(id)));
    }

    /// Mines what is due by `now`, visiting only the epochs in which something can happen.
    pub fn catch_up(&mut self, now: Duration) {
        self.now = self.now.max(now);
        self.run_until(self.chain.due(self.now));
    }

    /// Mines a block ahead of its time, with `transactions` first in it.
    pub fn mine_now(&mut self, transactions: Vec<Transaction>) {
        let height = self.chain.next_height();
        self.chain.hasten(height, self.now);
        self.mine(height, transactions);
    }

    /// Has the providers look at every set in the next block, after a change that the agenda could not foresee.
    pub fn review_proving(&mut self) {
        let sets = self.chain.state().sets.keys().take_while(|_| self.proving);
        self.agenda = sets.map(|&id| (self.chain.epoch() + 1, id)).collect();
    }

    fn run_until(&mut self, due: u64) {
        // Whatever in the pool can be mined at all is in the first block.
        let mut next = Some(self.chain.next_height());
        while let Some(height) = next.filter(|&height| height <= due) {
            self.mine(height, Vec::new());
            next = self
                .agenda
                .first()
                .map(|&(epoch, _)| self.chain.first_block_from(epoch));
        }
        self.chain.idle_until(due);
    }

    fn mine(&mut self, height: u64, mut transactions: Vec<Transaction>) {
        let mut looked_at = BTreeSet::new();
        while let Some(&(_, id)) = self.agenda.first().filter(|(epoch, _)| *epoch <= height) {
            self.agenda.pop_first();
            looked_at.insert(id);
        }
        transactions.extend(looked_at.iter().filter_map(|&id| self.duty(id, height)));
        self.chain.mine(height, transactions);
        if !self.proving {
            return;
        }
        let next_looks: Vec<_> = looked_at
            .into_iter()
            .filter_map(|id| Some((self.next_look(id, height)?, id)))
            .collect();
        self.agenda.extend(next_looks);
        let additions = self
            .chain
            .receipts(height..=height)
            .flat_map(|receipt| receipt.events::<Fwss::PieceAdded>());
        self.agenda.extend(
            additions.map(|added| (height + 1, DataSetId(added.dataSetId.saturating_to()))),
        );
    }

    /// The set, if its provider still attends to it at `height`, and how.
    fn attended(&self, id: DataSetId, height: u64) -> Option<(&DataSet, Proofs)> {
        let set = self.chain.state().live_set(id)?;
        let curio = self.curios.get(&set.provider)?;
        let has_work = set.leaves > 0 && set.rail.end_epoch.is_none_or(|end| height < end);
        let willing = curio.keeps(set)
            && !curio.has_given_up(set)
            && curio.behaviour.proofs != Proofs::Silent;
        (has_work && willing).then_some((set, curio.behaviour.proofs))
    }

    fn duty(&mut self, id: DataSetId, height: u64) -> Option<Transaction> {
        let (set, proofs) = self.attended(id, height)?;
        if !self.curios[&set.provider].knows(set, height) {
            return None;
        }
        let sender = set.service_provider;
        let Some(deadline) = set.proving.deadline.filter(|&deadline| height <= deadline) else {
            return Some(
                self.chain
                    .transaction(sender, move |vm| vm.next_proving_period(id)),
            );
        };
        let in_window = height + self.chain.state().challenge_window() >= deadline;
        let proves = in_window && proofs == Proofs::Honest && !set.proving.proven_this_period;
        proves.then(|| self.chain.transaction(sender, move |vm| vm.prove(id)))
    }

    fn next_look(&self, id: DataSetId, height: u64) -> Option<u64> {
        let (set, _) = self.attended(id, height)?;
        let learns_at = self.curios[&set.provider].learns_at(set);
        if height < learns_at {
            return Some(learns_at);
        }
        let state = self.chain.state();
        let moments = set
            .proving
            .deadline
            .into_iter()
            .flat_map(|end| [end - state.challenge_window(), end + 1]);
        // With no moment ahead, the attempt to open a period has just reverted.
        Some(
            moments
                .filter(|&epoch| epoch > height)
                .min()
                .unwrap_or(height + state.proving_period),
        )
    }
}

pub fn no_such_provider(id: ProviderId) -> ! {
    panic!("the sandbox has no provider {id}")
}
