//! Reads of the payer's funds, approval and session keys.

use alloy::{
    primitives::{Address, B256, U256, keccak256},
    sol_types::SolStruct,
};
use slotkeeper_domain::{
    money::{
        Usdfc,
        account::{Account, Approval, Permission, Prices, Session},
    },
    time::Timestamp,
};
use strum::VariantArray;

use super::{Chain, Query};
use crate::{
    contracts::{Multicall3, Pay, SessionKeyRegistry, View},
    signing,
};

impl Chain {
    /// The payer's deposit and approval, and the prices.
    pub fn account(&self) -> Query<Account> {
        let (contracts, payer, token) = (self.contracts, self.payer, self.contracts.token);
        let approval = Pay::operatorApprovalsCall {
            token,
            client: payer,
            operator: contracts.fwss,
        };
        Query::call(self.network.multicall, &Multicall3::getBlockNumberCall)
            .and(Query::call(
                contracts.pay,
                &Pay::getAccountInfoIfSettledCall {
                    token,
                    owner: payer,
                },
            ))
            .and(Query::call(contracts.pay, &approval))
            .and(Query::call(contracts.view, &View::getPriceListCall))
            .map(|(((epoch, funds), approval), prices)| Account {
                available: Usdfc(funds.availableFunds),
                rate: Usdfc(funds.currentLockupRate),
                funded_epochs: (!funds.currentLockupRate.is_zero())
                    .then(|| funds.fundedUntilEpoch.saturating_sub(epoch).saturating_to()),
                approval: Approval {
                    approved: approval.isApproved,
                    rate_left: Usdfc(approval.rateAllowance.saturating_sub(approval.rateUsage)),
                    lockup_left: Usdfc(
                        approval
                            .lockupAllowance
                            .saturating_sub(approval.lockupUsage),
                    ),
                    max_lockup_period: approval.maxLockupPeriod.saturating_to(),
                },
                prices: read_prices(&prices),
            })
    }

    /// Whether payments have outrun the deposit. Unlike [`Self::account`], this needs no price list.
    pub fn in_debt(&self) -> Query<bool> {
        let call = Pay::getAccountInfoIfSettledCall {
            token: self.contracts.token,
            owner: self.payer,
        };
        Query::call(self.network.multicall, &Multicall3::getBlockNumberCall)
            .and(Query::call(self.contracts.pay, &call))
            .map(|(epoch, funds)| {
                !funds.currentLockupRate.is_zero() && funds.fundedUntilEpoch <= epoch
            })
    }

    /// What the payer allows the session key at `signer`, if there is one.
    pub fn session(&self, signer: Option<Address>) -> Query<Option<Session>> {
        let Some(signer) = signer else {
            return Query::ready(None);
        };
        let expiry = |&permission: &Permission| {
            let permission_hash = type_hash(permission);
            let call = SessionKeyRegistry::authorizationExpiryCall {
                user: self.payer,
                signer,
                permission: permission_hash,
            };
            Query::call(self.contracts.session_keys, &call).map(move |seconds: U256| {
                let expiry =
                    Timestamp::from_second(seconds.saturating_to()).unwrap_or(Timestamp::MAX);
                (!seconds.is_zero()).then_some((permission, expiry))
            })
        };
        Query::all(Permission::VARIANTS.iter().map(expiry)).map(move |expiries| {
            Some(Session {
                signer,
                expiries: expiries.into_iter().flatten().collect(),
            })
        })
    }
}

/// The name that the session key registry knows a permission by: the type hash of the message that it allows.
pub(super) fn type_hash(permission: Permission) -> B256 {
    keccak256(&*match permission {
        Permission::CreateDataSet => signing::CreateDataSet::eip712_encode_type(),
        Permission::AddPieces => signing::AddPieces::eip712_encode_type(),
        Permission::SchedulePieceRemovals => signing::SchedulePieceRemovals::eip712_encode_type(),
        Permission::TerminateService => signing::TerminateService::eip712_encode_type(),
    })
}

fn read_prices(
    View::PriceList {
        rates,
        fees,
        lockups,
        ..
    }: &View::PriceList,
) -> Prices {
    Prices {
        storage_per_tib_month: Usdfc(rates.storagePerTibPerMonth),
        set_per_month: Usdfc(rates.datasetFeePerMonth),
        create: Usdfc(fees.createDataSetFee),
        add_piece: Usdfc(fees.addPiecesBaseFee + fees.addPiecesPerPieceFee),
        remove_pieces: Usdfc(fees.schedulePieceRemovalsFee),
        terminate: Usdfc(fees.terminateFee),
        reserve: Usdfc(lockups.lifecycleReserveTarget),
        lockup_period: lockups.defaultLockupPeriod.saturating_to(),
    }
}
