//! Deleting a data set, which releases what its rail has locked and hides it from the contracts.
//!
//! Its provider may delete it once its payments have ended, or if proving never began. Anyone may
//! delete a set that is abandoned, which means long without a proof, unless its termination is
//! still running out.

use alloy::primitives::U256;
use slotkeeper_domain::ids::DataSetId;
use slotkeeper_filecoin::contracts::{Errors, Fwss, PdpVerifier};

use super::{
    addresses::{FWSS, VERIFIER},
    data_set::DataSet,
    failure::{OnlyStorageProvider, Outcome, require},
    solidity::{swap_and_pop, word},
    vm::Vm,
};

/// How many epochs without a proof make a set abandoned.
const INACTIVITY_WINDOW: u64 = 86_400;

impl Vm {
    /// Reverts unless the sender may delete the set at this block.
    pub(super) fn check_deletion(&self, id: DataSetId) -> Outcome {
        let set = self.state.require_live(id)?;
        let active_until = set.proving.last_proven + INACTIVITY_WINDOW;
        let abandoned = self.block > active_until;
        let error = OnlyStorageProvider {};
        require(abandoned || self.sender == set.service_provider, error)?;
        match set.rail.end_epoch {
            Some(end) => {
                let error = Errors::PaymentRailsNotFinalized::from((word(id.0), word(end)));
                require(self.block >= end, error)
            }
            None => {
                let fields = (word(id.0), word(active_until), word(self.block));
                let error = Errors::DataSetNotAbandoned::from(fields);
                require(abandoned || set.proving.activation.is_none(), error)
            }
        }
    }

    /// Deletes a set, whether or not its time has come.
    pub fn delete(&mut self, id: DataSetId) -> Outcome {
        let number = word(id.0);
        let mut set = self.state.require_live(id)?.clone();
        let end_epoch = match set.rail.end_epoch {
            Some(end_epoch) => end_epoch,
            None => self.abandon(&mut set)?,
        };
        self.close_rail(&set, end_epoch)?;
        let listed = self.state.sets_by_payer.entry(set.payer).or_default();
        if let Some(position) = listed.index_of(&id) {
            swap_and_pop(listed, position);
        }
        let event = PdpVerifier::DataSetDeleted {
            setId: number,
            deletedLeafCount: word(set.leaves),
        };
        self.emit(VERIFIER, &event);
        set.deleted = true;
        self.state.save(set);
        Ok(())
    }

    /// Ends the payments of a set that was never terminated, and returns their end epoch.
    fn abandon(&mut self, set: &mut DataSet) -> Outcome<u64> {
        // A payer in debt cannot shorten the lockup period.
        let account = self.state.account(set.payer).settled(self.block);
        if account.settled_at == self.block {
            self.modify_lockup(set, U256::ZERO, U256::ZERO)?;
        }
        let end_epoch = self.end_payment(set)?;
        let abandoned = Fwss::DataSetAbandoned {
            dataSetId: word(set.id.0),
            pdpRailId: word(set.id.0),
            cacheMissRailId: U256::ZERO,
            cdnRailId: U256::ZERO,
        };
        self.emit(FWSS, &abandoned);
        Ok(end_epoch)
    }
}
