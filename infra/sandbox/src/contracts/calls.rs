//! From calldata to contract code and back.
//!
//! The matches are exhaustive, so a function that slotkeeper declares cannot be left without an answer.

use alloy::{
    primitives::{Address, Bytes, U256},
    sol,
    sol_types::{SolCall, SolInterface, SolValue},
};
use imbl::Vector;
use slotkeeper_domain::ids::{DataSetId, PieceId, ProviderId};
use slotkeeper_filecoin::contracts::{
    Endorsements::EndorsementsCalls,
    Erc20::Erc20Calls,
    Fwss::FwssCalls,
    Multicall3::{self, Multicall3Calls},
    Pay::PayCalls,
    PdpVerifier::PdpVerifierCalls,
    Registry::RegistryCalls,
    SessionKeyRegistry::SessionKeyRegistryCalls,
    View::ViewCalls,
};

use super::{
    Account, Approval, CHAIN_ID, Consent, Failure, FwssVersion, Outcome, Vm, addresses::*,
    pieces::words, proving::CHALLENGES_PER_PROOF, require_that, word,
};

/// What Lotus gives every `eth_call`.
pub const BLOCK_GAS_LIMIT: u64 = 10_000_000_000;
// A model, fitted to one report: at 4,214 sets, listing their records runs out of gas and listing their ids does not.
const GAS_PER_CALL: u64 = 4_000_000;
const GAS_PER_WORD: u64 = 200_000;

sol! {
    struct Cid { bytes data; }
    /// PDPVerifier's, which slotkeeper has no use for. dealbot tests with it whether a set holds a piece.
    function getActivePieces(uint256 setId, uint256 offset, uint256 limit)
        returns (Cid[] pieces, uint256[] pieceIds, bool hasMore);
    /// The view's, from FWSS 1.4 on. No set in the sandbox has an authorizer.
    function getDataSetAuthorizer(uint256 dataSetId) returns (address);
}

/// What one call may still use, and what it has run.
pub struct Meter {
    gas: u64,
    /// An entry of a multicall that fails whatever gas is left.
    failing_entry: Option<usize>,
    /// The selector of each function, a multicall's entries included.
    pub called: Vec<[u8; 4]>,
}

impl Meter {
    pub fn new(gas: u64, failing_entry: Option<usize>) -> Self {
        Self {
            gas,
            failing_entry,
            called: Vec::new(),
        }
    }

    fn charge(&mut self, gas: u64) -> Outcome {
        let left = self.gas.checked_sub(gas);
        self.gas = left.unwrap_or(0);
        left.map(drop).ok_or(Failure::OutOfGas)
    }
}

impl Vm {
    pub fn call(&mut self, to: Address, data: &[u8], meter: &mut Meter) -> Outcome<Bytes> {
        meter.charge(GAS_PER_CALL)?;
        if let Some(selector) = data.first_chunk() {
            meter.called.push(*selector);
            if self.state.removed_functions.contains(selector) {
                return Err(Failure::SILENT);
            }
        }
        let output = match to {
            MULTICALL => return self.multicall(decode(data)?, meter),
            FWSS if self.state.views.contains_key(&FWSS) && ViewCalls::abi_decode(data).is_ok() => {
                self.view(to, decode(data)?)
            }
            FWSS => self.fwss(decode(data)?)?,
            VERIFIER => match getActivePiecesCall::abi_decode(data) {
                Ok(call) => self.active_pieces(&call)?,
                Err(_) => self.verifier(decode(data)?)?,
            },
            REGISTRY => self.registry(decode(data)?)?,
            PAY => self.pay(decode(data)?)?,
            USDFC => self.token(decode(data)?),
            SESSION_KEYS => self.session_keys(decode(data)?),
            ENDORSEMENTS => match decode(data)? {
                EndorsementsCalls::getProviderIds(_) => one(Vec::<U256>::new()),
            },
            _ if self.state.views.contains_key(&to) => {
                match getDataSetAuthorizerCall::abi_decode(data) {
                    Ok(_) if self.state.fwss != FwssVersion::V1_3 => one(Address::ZERO),
                    _ => self.view(to, decode(data)?),
                }
            }
            // An address without code accepts any call.
            _ => Bytes::new(),
        };
        meter.charge(output.len() as u64 / 32 * GAS_PER_WORD)?;
        Ok(output)
    }

    fn multicall(&mut self, call: Multicall3Calls, meter: &mut Meter) -> Outcome<Bytes> {
        let entries = match call {
            Multicall3Calls::aggregate3(call) => call.calls,
            Multicall3Calls::getBlockNumber(_) => return Ok(one(self.block)),
            Multicall3Calls::getChainId(_) => return Ok(one(CHAIN_ID)),
            Multicall3Calls::getCurrentBlockTimestamp(_) => return Ok(one(self.timestamp)),
        };
        let mut results = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            let mut inner = Self {
                state: self.state.clone(),
                sender: MULTICALL,
                logs: Vec::new(),
                ..*self
            };
            let outcome = match meter.failing_entry {
                Some(failing) if failing == index => Err(Failure::OutOfGas),
                _ => inner.call(entry.target, &entry.callData, meter),
            };
            let success = outcome.is_ok();
            require_that(success || entry.allowFailure, "Multicall3: call failed")?;
            if success {
                self.state = inner.state;
                self.logs.extend(inner.logs);
            }
            results.push(Multicall3::Result {
                success,
                returnData: outcome.unwrap_or_else(|failure| failure.data()),
            });
        }
        Ok(one(results))
    }

    fn fwss(&mut self, call: FwssCalls) -> Outcome<Bytes> {
        Ok(match call {
            FwssCalls::VERSION(_) => one(self.state.fwss.name()),
            FwssCalls::viewContractAddress(_) => one(self.state.view),
            FwssCalls::pdpVerifierAddress(_) => one(VERIFIER),
            FwssCalls::paymentsContractAddress(_) => one(PAY),
            FwssCalls::serviceProviderRegistry(_) => one(REGISTRY),
            FwssCalls::sessionKeyRegistry(_) => one(SESSION_KEYS),
            FwssCalls::usdfcTokenAddress(_) => one(USDFC),
            FwssCalls::filBeamBeneficiaryAddress(_) => one(Address::with_last_byte(0xfb)),
            FwssCalls::terminateService_0(call) => {
                nothing(self.terminate(set_id(call.dataSetId), None))?
            }
            FwssCalls::terminateService_1(call) => {
                let consent = (!call.extraData.is_empty())
                    .then(|| Consent::decode(&call.extraData, self.state.fwss))
                    .transpose()?;
                nothing(self.terminate(set_id(call.dataSetId), consent))?
            }
        })
    }

    fn view(&self, view: Address, call: ViewCalls) -> Bytes {
        let state = &self.state;
        let listed = |payer| state.sets_by_payer.get(&payer).cloned().unwrap_or_default();
        let set = |id| state.live_set(set_id(id));
        let metadata = |id| set(id).map(|set| set.metadata.clone()).unwrap_or_default();
        let proving = |id| set(id).map(|set| set.proving.clone()).unwrap_or_default();
        match call {
            ViewCalls::getApprovedProviders(call) => {
                one(page(&state.approved, call.offset, call.limit, |id| id.0))
            }
            ViewCalls::isProviderApproved(call) => one(state
                .approved
                .contains(&ProviderId(call.providerId.saturating_to()))),
            ViewCalls::getClientDataSets(call) => {
                one(page(&listed(call.client), call.offset, call.limit, |id| {
                    state.info(word(id.0))
                }))
            }
            ViewCalls::clientDataSets(call) => {
                one(page(&listed(call.payer), call.offset, call.limit, |id| {
                    id.0
                }))
            }
            ViewCalls::getClientDataSetsLength(call) => one(U256::from(listed(call.payer).len())),
            ViewCalls::getDataSet(call) => one(state.info(call.dataSetId)),
            ViewCalls::getAllDataSetMetadata(call) => {
                let metadata = metadata(call.dataSetId);
                (metadata.keys.clone(), metadata.values.clone())
                    .abi_encode_params()
                    .into()
            }
            ViewCalls::getDataSetMetadata(call) => {
                let value = metadata(call.dataSetId).get(&call.key).map(str::to_owned);
                (value.is_some(), value.unwrap_or_default())
                    .abi_encode_params()
                    .into()
            }
            ViewCalls::clientNonces(call) => one(state
                .client_nonces
                .get(&(call.payer, call.nonce))
                .copied()
                .unwrap_or_default()),
            ViewCalls::getPriceList(_) => state.views[&view].abi_encode().into(),
            ViewCalls::provingActivationEpoch(call) => {
                one(proving(call.dataSetId).activation.unwrap_or(0))
            }
            ViewCalls::provingDeadline(call) => one(proving(call.dataSetId).deadline.unwrap_or(0)),
            ViewCalls::provenThisPeriod(call) => one(proving(call.dataSetId).proven_this_period),
            ViewCalls::provenPeriods(call) => one(proving(call.dataSetId)
                .proven_periods
                .contains(&call.periodId.saturating_to::<u64>())),
            ViewCalls::getPDPConfig(_) => {
                let (period, window) = (state.proving_period, state.challenge_window());
                one((
                    period,
                    window,
                    CHALLENGES_PER_PROOF,
                    self.block + period - window,
                ))
            }
        }
    }

    fn active_pieces(&self, call: &getActivePiecesCall) -> Outcome<Bytes> {
        let mut rest = self
            .state
            .require_live(set_id(call.setId))?
            .pieces
            .iter()
            .skip(call.offset.saturating_to());
        require_that(!call.limit.is_zero(), "Limit must be greater than 0")?;
        let page = rest.by_ref().take(call.limit.saturating_to());
        let (pieces, ids): (Vec<_>, Vec<_>) = page
            .map(|(id, piece)| {
                (
                    Cid {
                        data: piece.cid.to_bytes().into(),
                    },
                    U256::from(id.0),
                )
            })
            .unzip();
        Ok((pieces, ids, rest.next().is_some())
            .abi_encode_params()
            .into())
    }

    fn verifier(&mut self, call: PdpVerifierCalls) -> Outcome<Bytes> {
        let live = |id| self.state.require_live(set_id(id));
        Ok(match call {
            PdpVerifierCalls::dataSetLive(call) => one(live(call.setId).is_ok()),
            PdpVerifierCalls::getDataSetListener(call) => one(live(call.setId).map(|_| FWSS)?),
            PdpVerifierCalls::getDataSetLeafCount(call) => one(live(call.setId)?.leaves),
            PdpVerifierCalls::getDataSetLastProvenEpoch(call) => {
                one(live(call.setId)?.proving.last_proven)
            }
            PdpVerifierCalls::getScheduledRemovals(call) => one(words(&live(call.setId)?.removals)),
            PdpVerifierCalls::pieceLive(call) => one(live(call.setId).is_ok_and(|set| {
                set.pieces
                    .contains_key(&PieceId(call.pieceId.saturating_to()))
            })),
            PdpVerifierCalls::getPieceCid(call) => {
                let piece = live(call.setId)?
                    .pieces
                    .get(&PieceId(call.pieceId.saturating_to()));
                one(slotkeeper_filecoin::contracts::PdpVerifier::Cid {
                    data: piece
                        .map(|piece| piece.cid.to_bytes())
                        .unwrap_or_default()
                        .into(),
                })
            }
            PdpVerifierCalls::getNextPieceId(call) => one(live(call.setId)?.next_piece),
            PdpVerifierCalls::deleteDataSet(call) => {
                self.check_deletion(set_id(call.setId))?;
                nothing(self.delete(set_id(call.setId)))?
            }
        })
    }

    fn registry(&self, call: RegistryCalls) -> Outcome<Bytes> {
        let state = &self.state;
        Ok(match call {
            // PDP, which is 0, is the only product type.
            RegistryCalls::getProvidersByProductType(call) if call.productType != 0 => {
                return Err(Failure::SILENT);
            }
            RegistryCalls::getProviderWithProduct(call) if call.productType != 0 => {
                return Err(Failure::SILENT);
            }
            RegistryCalls::getProvidersByProductType(call) => {
                one(state.provider_page(call.offset.saturating_to(), call.limit.saturating_to()))
            }
            RegistryCalls::getProviderWithProduct(call) => {
                let id = ProviderId(call.providerId.saturating_to());
                require_that(
                    state.registrations.contains_key(&id),
                    "Provider does not exist",
                )?;
                one(state.registrations[&id].with_product(id))
            }
            RegistryCalls::getProviderCount(_) => one(U256::from(state.registrations.len())),
            RegistryCalls::getProviderIdByAddress(call) => one(state
                .provider_ids
                .get(&call.providerAddress)
                .map_or(0, |id| id.0)),
        })
    }

    fn pay(&mut self, call: PayCalls) -> Outcome<Bytes> {
        let account = |known: bool, owner| {
            if known {
                self.state.account(owner)
            } else {
                Account::default()
            }
        };
        Ok(match call {
            PayCalls::accounts(call) => {
                let account = account(call.token == USDFC, call.owner);
                one((
                    account.funds,
                    account.lockup,
                    account.rate,
                    account.settled_at,
                ))
            }
            PayCalls::getAccountInfoIfSettled(call) => {
                let account = account(call.token == USDFC, call.owner);
                one((
                    account.funded_until(),
                    account.funds,
                    account.settled(self.block).available(),
                    account.rate,
                ))
            }
            PayCalls::operatorApprovals(call) => {
                let Account {
                    approval,
                    rate_usage,
                    lockup_usage,
                    ..
                } = account(call.token == USDFC && call.operator == FWSS, call.client);
                let Approval {
                    approved,
                    rate_allowance,
                    lockup_allowance,
                    max_lockup_period,
                } = approval;
                one((
                    approved,
                    rate_allowance,
                    lockup_allowance,
                    rate_usage,
                    lockup_usage,
                    max_lockup_period,
                ))
            }
            PayCalls::setOperatorApproval(call) => {
                if call.token == USDFC && call.operator == FWSS {
                    self.state.account_mut(self.sender).approval = Approval {
                        approved: call.approved,
                        rate_allowance: call.rateAllowance,
                        lockup_allowance: call.lockupAllowance,
                        max_lockup_period: call.maxLockupPeriod,
                    };
                }
                Bytes::new()
            }
            PayCalls::deposit(call) if call.token == USDFC => {
                nothing(self.deposit(call.to, call.amount))?
            }
            // The sandbox has neither other tokens nor permits.
            PayCalls::deposit(_) | PayCalls::depositWithPermitAndApproveOperator(_) => {
                return Err(Failure::SILENT);
            }
        })
    }

    fn token(&mut self, call: Erc20Calls) -> Bytes {
        match call {
            Erc20Calls::approve(call) => {
                if call.spender == PAY {
                    self.state.wallet_mut(self.sender).allowance = call.amount;
                }
                one(true)
            }
        }
    }

    fn session_keys(&mut self, call: SessionKeyRegistryCalls) -> Bytes {
        let (signer, permissions, expiry) = match call {
            SessionKeyRegistryCalls::authorizationExpiry(call) => {
                return one(self.state.expiry(call.user, call.signer, call.permission));
            }
            SessionKeyRegistryCalls::login(call) => (call.signer, call.permissions, call.expiry),
            SessionKeyRegistryCalls::revoke(call) => (call.signer, call.permissions, U256::ZERO),
        };
        self.state
            .authorize(self.sender, signer, &permissions, expiry);
        Bytes::new()
    }
}

fn decode<Calls: SolInterface>(data: &[u8]) -> Outcome<Calls> {
    Calls::abi_decode_validate(data).map_err(|_| Failure::SILENT)
}

/// Encodes one return value, or several of fixed size.
fn one(value: impl SolValue) -> Bytes {
    value.abi_encode().into()
}

fn nothing(outcome: Outcome) -> Outcome<Bytes> {
    outcome.map(|()| Bytes::new())
}

fn set_id(id: U256) -> DataSetId {
    DataSetId(id.saturating_to())
}

/// A page of one of the view's lists, where a limit of 0 means no limit.
fn page<T: Clone, U>(
    list: &Vector<T>,
    offset: U256,
    limit: U256,
    read: impl Fn(&T) -> U,
) -> Vec<U> {
    let limit = if limit.is_zero() {
        usize::MAX
    } else {
        limit.saturating_to()
    };
    list.skip(offset.saturating_to::<usize>().min(list.len()))
        .iter()
        .take(limit)
        .map(read)
        .collect()
}
