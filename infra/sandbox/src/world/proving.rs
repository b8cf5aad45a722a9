//! When providers prove their sets, and which transaction they send.
//!
//! The schedule lists the next epoch at which each set needs its provider: when its challenge
//! window opens, or just after its deadline. All other epochs can be skipped, so a long jump of the
//! clock is cheap.

use std::collections::BTreeSet;

use slotkeeper_domain::ids::DataSetId;
use slotkeeper_filecoin::contracts::Fwss;

use super::World;
use crate::{
    chain::Transaction,
    contracts::{DataSet, Vm},
    curio::Proofs,
};

impl World {
    /// Makes every set due in the next block. Call it after any change that can affect proving.
    pub fn reschedule_proving(&mut self) {
        self.proving_schedule.clear();
        if !self.proving {
            return;
        }
        let next_epoch = self.chain.epoch() + 1;
        for &id in self.chain.state().sets.keys() {
            self.proving_schedule.insert((next_epoch, id));
        }
    }

    /// Removes from the schedule the sets that are due by `height`, and returns them.
    pub(super) fn take_due_sets(&mut self, height: u64) -> BTreeSet<DataSetId> {
        let mut due_sets = BTreeSet::new();
        while let Some(&(epoch, id)) = self.proving_schedule.first()
            && epoch <= height
        {
            self.proving_schedule.pop_first();
            due_sets.insert(id);
        }
        due_sets
    }

    /// Schedules the sets that were due in the block at `height`, and those that gained a piece.
    pub(super) fn schedule_after_block(&mut self, due_sets: BTreeSet<DataSetId>, height: u64) {
        for id in due_sets {
            if let Some(epoch) = self.next_due_epoch(id, height) {
                self.proving_schedule.insert((epoch, id));
            }
        }
        for receipt in self.chain.receipts(height..=height) {
            for added in receipt.events::<Fwss::PieceAdded>() {
                let id = DataSetId(added.dataSetId.saturating_to());
                self.proving_schedule.insert((height + 1, id));
            }
        }
    }

    /// What the set's provider sends at `height`: the start of a period, a proof, or nothing.
    pub(super) fn proving_transaction(
        &mut self,
        id: DataSetId,
        height: u64,
    ) -> Option<Transaction> {
        let set = self.set_to_prove(id, height)?;
        let curio = &self.curios[&set.provider];
        if !curio.knows(set, height) {
            return None;
        }
        let sender = set.service_provider;
        let Some(deadline) = set.proving.deadline.filter(|&deadline| height <= deadline) else {
            let open_period = move |vm: &mut Vm| vm.next_proving_period(id);
            return Some(self.chain.transaction(sender, open_period));
        };
        let in_window = height + self.chain.state().challenge_window() >= deadline;
        let honest = curio.behaviour.proofs == Proofs::Honest;
        if !in_window || !honest || set.proving.proven_this_period {
            return None;
        }
        Some(self.chain.transaction(sender, move |vm| vm.prove(id)))
    }

    /// The set, if at `height` it needs proofs and its provider still sends transactions for it.
    fn set_to_prove(&self, id: DataSetId, height: u64) -> Option<&DataSet> {
        let set = self.chain.state().live_set(id)?;
        let curio = self.curios.get(&set.provider)?;
        let needs_proofs = set.leaves > 0 && set.rail.end_epoch.is_none_or(|end| height < end);
        let provider_sends = curio.is_responsible_for(set)
            && !curio.has_given_up(set)
            && curio.behaviour.proofs != Proofs::Silent;
        (needs_proofs && provider_sends).then_some(set)
    }

    fn next_due_epoch(&self, id: DataSetId, height: u64) -> Option<u64> {
        let set = self.set_to_prove(id, height)?;
        let learns_at = self.curios[&set.provider].learns_at(set);
        if height < learns_at {
            return Some(learns_at);
        }
        let state = self.chain.state();
        if let Some(deadline) = set.proving.deadline {
            let window_opens = deadline - state.challenge_window();
            if height < window_opens {
                return Some(window_opens);
            }
            if height <= deadline {
                return Some(deadline + 1);
            }
        }
        // With no deadline ahead, the attempt to open a period has just reverted.
        Some(height + state.proving_period)
    }
}
