//! How a data set is created, terminated and deleted.

use std::sync::Arc;

use alloy::{
    primitives::{Address, Bytes, U256},
    sol_types::SolValue,
};
use imbl::OrdMap;
use slotkeeper_domain::ids::DataSetId;
use slotkeeper_filecoin::{
    contracts::{Errors, Fwss, PdpVerifier},
    signing::{CreateDataSet, TerminateService},
};

use super::{
    Consent, DataSet, Ender, Failure, FwssVersion, Metadata, OnlyStorageProvider, Outcome,
    Permission, Vm,
    addresses::{FWSS, VERIFIER},
    authorization::check_extra_data,
    pay::Rail,
    proving::Proving,
    require, swap_and_pop, word,
};

const MAX_KEYS: usize = 10;
/// How many epochs without a proof make a set abandoned.
const INACTIVITY_WINDOW: u64 = 86_400;

/// A payer's request for a data set.
#[derive(Clone)]
pub struct Creation {
    pub payer: Address,
    pub client_id: U256,
    pub metadata: Metadata,
    pub consent: Consent,
}

impl Creation {
    pub fn decode(extra_data: &[u8], fwss: FwssVersion) -> Outcome<Self> {
        check_extra_data(extra_data, fwss.max_creation_bytes())?;
        let (payer, client_id, keys, values, signature) =
            <(Address, U256, Vec<String>, Vec<String>, Bytes)>::abi_decode_params(extra_data)
                .map_err(|_| Failure::SILENT)?;
        Ok(Self {
            payer,
            client_id,
            metadata: Metadata { keys, values },
            consent: Consent::Signature(signature),
        })
    }
}

impl Consent {
    /// Reads the `extraData` of a removal or a termination.
    pub fn decode(extra_data: &[u8], fwss: FwssVersion) -> Outcome<Self> {
        check_extra_data(extra_data, fwss.max_consent_bytes())?;
        Bytes::abi_decode(extra_data)
            .map(Self::Signature)
            .map_err(|_| Failure::SILENT)
    }
}

impl Vm {
    /// Creates an empty set at the provider that is the sender.
    pub fn create(&mut self, creation: Creation) -> Outcome<DataSetId> {
        let Creation {
            payer,
            client_id,
            metadata,
            consent,
        } = creation;
        let id = DataSetId(self.state.sets.len() as u64 + 1);
        let service_provider = self.sender;
        let provider = *self.state.provider_ids.get(&service_provider).ok_or(
            Errors::ProviderNotRegistered {
                provider: service_provider,
            },
        )?;
        let payee = self.state.registrations[&provider].payee;
        let prices = self.state.prices();

        self.burn_nonce(payer, client_id, word(id.0))?;
        let message = CreateDataSet {
            clientDataSetId: client_id,
            payee,
            metadata: metadata.entries(),
        };
        self.verify(payer, &consent, Permission::Create, &message)?;
        metadata.check(id, MAX_KEYS)?;
        self.check_payer(payer, &prices)?;

        let mut set = DataSet {
            id,
            payer,
            payee,
            provider,
            service_provider,
            client_id,
            metadata: Arc::new(metadata),
            created: self.block,
            pieces: OrdMap::new(),
            next_piece: 0,
            leaves: 0,
            removals: Vec::new(),
            rail: Rail::default(),
            pending_fees: prices.fees.createDataSetFee,
            proving: Proving {
                last_proven: self.block,
                ..Proving::default()
            },
            ended_by: None,
            deleted: false,
        };
        self.modify_lockup(
            &mut set,
            prices.lockups.defaultLockupPeriod,
            prices.lockups.lifecycleReserveTarget,
        )?;
        let created = Fwss::DataSetCreated {
            dataSetId: word(id.0),
            providerId: word(provider.0),
            pdpRailId: word(id.0),
            cacheMissRailId: U256::ZERO,
            cdnRailId: U256::ZERO,
            payer,
            serviceProvider: service_provider,
            payee,
            metadataKeys: set.metadata.keys.clone(),
            metadataValues: set.metadata.values.clone(),
        };
        self.emit(FWSS, &created);
        self.emit(
            VERIFIER,
            &PdpVerifier::DataSetCreated {
                setId: word(id.0),
                storageProvider: service_provider,
            },
        );
        self.state
            .sets_by_payer
            .entry(payer)
            .or_default()
            .push_back(id);
        self.state
            .sets_by_provider
            .entry(provider)
            .or_default()
            .push_back(id);
        self.state.save(set);
        Ok(id)
    }

    /// Ends a set: at once with the payer's `consent`, and otherwise after the lockup period.
    pub fn terminate(&mut self, id: DataSetId, consent: Option<Consent>) -> Outcome {
        let (number, sender) = (word(id.0), self.sender);
        let mut set = self
            .state
            .live_set(id)
            .ok_or(Errors::InvalidDataSetId { dataSetId: number })?
            .clone();
        require(
            set.rail.end_epoch.is_none(),
            Errors::DataSetPaymentAlreadyTerminated { dataSetId: number },
        )?;

        let mut approver = sender;
        if let Some(consent) = consent {
            require(
                sender == set.service_provider,
                Errors::CallerNotServiceProvider::from((number, set.service_provider, sender)),
            )?;
            approver = self.verify(
                set.payer,
                &consent,
                Permission::Terminate,
                &TerminateService { dataSetId: number },
            )?;
            let fees = set.pending_fees + self.state.prices().fees.terminateFee;
            set.pending_fees = fees;
            self.modify_lockup(&mut set, U256::ZERO, fees)?;
            self.charge(&mut set)?;
            set.ended_by = Some(Ender::Relay);
        } else {
            require(
                sender == set.payer || sender == set.service_provider,
                Errors::CallerNotPayerOrPayee::from((
                    number,
                    set.payer,
                    set.service_provider,
                    sender,
                )),
            )?;
            if !set.pending_fees.is_zero() {
                self.replenish(&mut set)?;
                self.charge(&mut set)?;
            }
            set.ended_by = Some(if sender == set.payer {
                Ender::Payer
            } else {
                Ender::Provider
            });
        }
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

    /// Who may delete a set, and from when.
    pub(super) fn check_deletion(&self, id: DataSetId) -> Outcome {
        let set = self.state.require_live(id)?;
        let active_until = set.proving.last_proven + INACTIVITY_WINDOW;
        let abandoned = self.block > active_until;
        require(
            abandoned || self.sender == set.service_provider,
            OnlyStorageProvider {},
        )?;
        match set.rail.end_epoch {
            Some(end) => require(
                self.block >= end,
                Errors::PaymentRailsNotFinalized::from((word(id.0), word(end))),
            ),
            None => require(
                abandoned || set.proving.activation.is_none(),
                Errors::DataSetNotAbandoned::from((
                    word(id.0),
                    word(active_until),
                    word(self.block),
                )),
            ),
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
        self.emit(
            VERIFIER,
            &PdpVerifier::DataSetDeleted {
                setId: number,
                deletedLeafCount: word(set.leaves),
            },
        );
        self.state.save(DataSet {
            deleted: true,
            ..set
        });
        Ok(())
    }

    fn abandon(&mut self, set: &mut DataSet) -> Outcome<u64> {
        // A payer in debt cannot shorten the lockup period.
        if self.state.account(set.payer).settled(self.block).settled_at == self.block {
            self.modify_lockup(set, U256::ZERO, U256::ZERO)?;
        }
        let end_epoch = self.end_payment(set)?;
        let (id, none) = (word(set.id.0), U256::ZERO);
        self.emit(
            FWSS,
            &Fwss::DataSetAbandoned {
                dataSetId: id,
                pdpRailId: id,
                cacheMissRailId: none,
                cdnRailId: none,
            },
        );
        Ok(end_epoch)
    }

    fn end_payment(&mut self, set: &mut DataSet) -> Outcome<u64> {
        let (id, end_epoch) = (word(set.id.0), self.terminate_rail(set)?);
        self.emit(
            FWSS,
            &Fwss::PDPPaymentTerminated {
                dataSetId: id,
                endEpoch: word(end_epoch),
                pdpRailId: id,
            },
        );
        Ok(end_epoch)
    }
}
