//! Terminating a data set, which gives its payments an end epoch.
//!
//! If the provider relays the payer's signature, they end at once. If the payer or the provider
//! calls without one, they run on for the lockup period. The set stays live until it is deleted.

use alloy::primitives::{Address, U256};
use slotkeeper_domain::ids::DataSetId;
use slotkeeper_filecoin::{
    contracts::{Errors, Fwss},
    signing::TerminateService,
};

use super::{
    addresses::FWSS,
    authorization::{Consent, Permission},
    data_set::{DataSet, Ender},
    failure::{Outcome, require},
    solidity::word,
    vm::Vm,
};

impl Vm {
    /// Ends a set: at once with the payer's `consent`, and otherwise after the lockup period.
    pub fn terminate(&mut self, id: DataSetId, consent: Option<Consent>) -> Outcome {
        let number = word(id.0);
        let Some(mut set) = self.state.live_set(id).cloned() else {
            return Err(Errors::InvalidDataSetId { dataSetId: number }.into());
        };
        let error = Errors::DataSetPaymentAlreadyTerminated { dataSetId: number };
        require(set.rail.end_epoch.is_none(), error)?;

        let approver = match consent {
            Some(consent) => self.accept_relayed_termination(&mut set, &consent)?,
            None => self.accept_direct_termination(&mut set)?,
        };
        self.end_payment(&mut set)?;
        let terminated = Fwss::ServiceTerminated {
            approver,
            dataSetId: number,
            pdpRailId: number,
            cacheMissRailId: U256::ZERO,
            cdnRailId: U256::ZERO,
        };
        self.emit(FWSS, &terminated);
        self.state.save(set);
        Ok(())
    }

    /// Checks the signature, takes the fees and cuts the lockup period to 0. Returns the signer.
    fn accept_relayed_termination(
        &mut self,
        set: &mut DataSet,
        consent: &Consent,
    ) -> Outcome<Address> {
        let number = word(set.id.0);
        let sender = self.sender;
        let error = Errors::CallerNotServiceProvider::from((number, set.service_provider, sender));
        require(sender == set.service_provider, error)?;
        let message = TerminateService { dataSetId: number };
        let signer = self.verify(set.payer, consent, Permission::Terminate, &message)?;

        set.pending_fees += self.state.prices().fees.terminateFee;
        let reserve = set.pending_fees;
        self.modify_lockup(set, U256::ZERO, reserve)?;
        self.charge(set)?;
        set.ended_by = Some(Ender::Relay);
        Ok(signer)
    }

    /// Checks the sender and takes any pending fees. Returns the sender.
    fn accept_direct_termination(&mut self, set: &mut DataSet) -> Outcome<Address> {
        let sender = self.sender;
        let ender = if sender == set.payer {
            Ender::Payer
        } else if sender == set.service_provider {
            Ender::Provider
        } else {
            let fields = (word(set.id.0), set.payer, set.service_provider, sender);
            return Err(Errors::CallerNotPayerOrPayee::from(fields).into());
        };
        if !set.pending_fees.is_zero() {
            self.replenish(set)?;
            self.charge(set)?;
        }
        set.ended_by = Some(ender);
        Ok(sender)
    }

    /// Terminates the set's rail, and returns its end epoch.
    pub(super) fn end_payment(&mut self, set: &mut DataSet) -> Outcome<u64> {
        let id = word(set.id.0);
        let end_epoch = self.terminate_rail(set)?;
        let event = Fwss::PDPPaymentTerminated {
            dataSetId: id,
            endEpoch: word(end_epoch),
            pdpRailId: id,
        };
        self.emit(FWSS, &event);
        Ok(end_epoch)
    }

    /// Reverts if the set's payments have ended.
    pub(super) fn check_not_beyond_end(&self, set: &DataSet) -> Outcome {
        let end = set.rail.end_epoch.unwrap_or(u64::MAX);
        let error = Errors::DataSetPaymentBeyondEndEpoch::from((
            word(set.id.0),
            word(end),
            word(self.block),
        ));
        require(self.block <= end, error)
    }
}
