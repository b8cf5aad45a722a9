//! Reads of what the payer can pay and sign for: its deposit in Filecoin Pay, its approval of FWSS,
//! the prices, and its session keys.
//!
//! A session key is one that the payer has allowed to sign certain messages for it until some time.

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

use super::{Chain, query::Query};
use crate::{
    contracts::{Multicall3, Pay, SessionKeyRegistry, View},
    signing,
};

/// The payer's deposit, as if its payments were settled up to now.
struct Funds {
    available: Usdfc,
    rate: Usdfc,
    /// How long the deposit lasts, unless nothing is being paid.
    funded_epochs: Option<u64>,
}

impl Chain {
    /// The payer's deposit and approval, and the prices.
    pub fn account(&self) -> Query<Account> {
        let call = Pay::operatorApprovalsCall {
            token: self.contracts.token,
            client: self.payer,
            operator: self.contracts.fwss,
        };
        let approval = Query::call(self.contracts.pay, &call).map(read_approval);
        let prices = Query::call(self.contracts.view, &View::getPriceListCall).map(read_prices);
        let reads = self.funds().and(approval).and(prices);
        reads.map(|((funds, approval), prices)| Account {
            available: funds.available,
            rate: funds.rate,
            funded_epochs: funds.funded_epochs,
            approval,
            prices,
        })
    }

    /// Whether payments have outrun the deposit. Unlike [`Self::account`], this needs no price
    /// list.
    pub fn in_debt(&self) -> Query<bool> {
        self.funds().map(|funds| funds.funded_epochs == Some(0))
    }

    /// What the payer allows the session key at `signer`, if there is one.
    pub fn session(&self, signer: Option<Address>) -> Query<Option<Session>> {
        let Some(signer) = signer else {
            return Query::ready(None);
        };
        let mut expiries = Vec::new();
        for &permission in Permission::VARIANTS {
            expiries.push(self.expiry(signer, permission));
        }
        Query::all(expiries).map(move |expiries| {
            let expiries = expiries.into_iter().flatten().collect();
            Some(Session { signer, expiries })
        })
    }

    /// When `signer` loses `permission`, if it was ever given it.
    fn expiry(
        &self,
        signer: Address,
        permission: Permission,
    ) -> Query<Option<(Permission, Timestamp)>> {
        let call = SessionKeyRegistry::authorizationExpiryCall {
            user: self.payer,
            signer,
            permission: type_hash(permission),
        };
        Query::call(self.contracts.session_keys, &call).map(move |seconds: U256| {
            if seconds.is_zero() {
                return None;
            }
            let expiry = Timestamp::from_second(seconds.saturating_to()).unwrap_or(Timestamp::MAX);
            Some((permission, expiry))
        })
    }

    fn funds(&self) -> Query<Funds> {
        let epoch = Query::call(self.network.multicall, &Multicall3::getBlockNumberCall);
        let call = Pay::getAccountInfoIfSettledCall {
            token: self.contracts.token,
            owner: self.payer,
        };
        let account = Query::call(self.contracts.pay, &call);
        epoch.and(account).map(|(epoch, account)| {
            let is_paying = !account.currentLockupRate.is_zero();
            let epochs_left = account.fundedUntilEpoch.saturating_sub(epoch);
            Funds {
                available: Usdfc(account.availableFunds),
                rate: Usdfc(account.currentLockupRate),
                funded_epochs: is_paying.then_some(epochs_left.saturating_to()),
            }
        })
    }
}

/// The name that the session key registry knows a permission by: the type hash of the message that
/// it allows.
pub(super) fn type_hash(permission: Permission) -> B256 {
    let message_type = match permission {
        Permission::CreateDataSet => signing::CreateDataSet::eip712_encode_type(),
        Permission::AddPieces => signing::AddPieces::eip712_encode_type(),
        Permission::SchedulePieceRemovals => signing::SchedulePieceRemovals::eip712_encode_type(),
        Permission::TerminateService => signing::TerminateService::eip712_encode_type(),
    };
    keccak256(message_type.as_bytes())
}

fn read_approval(approval: Pay::operatorApprovalsReturn) -> Approval {
    let rate_left = approval.rateAllowance.saturating_sub(approval.rateUsage);
    let lockup_left = approval
        .lockupAllowance
        .saturating_sub(approval.lockupUsage);
    Approval {
        approved: approval.isApproved,
        rate_left: Usdfc(rate_left),
        lockup_left: Usdfc(lockup_left),
        max_lockup_period: approval.maxLockupPeriod.saturating_to(),
    }
}

fn read_prices(list: View::PriceList) -> Prices {
    let View::PriceList {
        rates,
        fees,
        lockups,
        ..
    } = list;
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
