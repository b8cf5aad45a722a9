//! The calls of FWSS itself: its version, the addresses of the other contracts, and termination.

use alloy::primitives::{Address, Bytes};
use slotkeeper_filecoin::contracts::Fwss::FwssCalls;

use crate::contracts::{
    addresses::{PAY, REGISTRY, SESSION_KEYS, USDFC, VERIFIER},
    authorization::Consent,
    failure::Outcome,
    solidity::{encode, set_id},
    vm::Vm,
};

impl Vm {
    pub(super) fn call_fwss(&mut self, call: FwssCalls) -> Outcome<Bytes> {
        Ok(match call {
            FwssCalls::VERSION(_) => encode(self.state.fwss.name()),
            FwssCalls::viewContractAddress(_) => encode(self.state.view),
            FwssCalls::pdpVerifierAddress(_) => encode(VERIFIER),
            FwssCalls::paymentsContractAddress(_) => encode(PAY),
            FwssCalls::serviceProviderRegistry(_) => encode(REGISTRY),
            FwssCalls::sessionKeyRegistry(_) => encode(SESSION_KEYS),
            FwssCalls::usdfcTokenAddress(_) => encode(USDFC),
            FwssCalls::filBeamBeneficiaryAddress(_) => encode(Address::with_last_byte(0xfb)),
            FwssCalls::terminateService_0(call) => {
                self.terminate(set_id(call.dataSetId), None)?;
                Bytes::new()
            }
            FwssCalls::terminateService_1(call) => {
                let consent = if call.extraData.is_empty() {
                    None
                } else {
                    Some(Consent::decode(&call.extraData, self.state.fwss)?)
                };
                self.terminate(set_id(call.dataSetId), consent)?;
                Bytes::new()
            }
        })
    }
}
