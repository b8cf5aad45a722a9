//! Whether the payer can afford an action, at the prices on chain.

use std::{collections::BTreeMap, time::Duration};

use alloy_primitives::{Address, U256};
use serde::{Deserialize, Serialize};

use super::Usdfc;
use crate::time::{self, Timestamp};

/// The epochs in the contracts' month.
const EPOCHS_PER_MONTH: U256 = U256::from_limbs([86_400, 0, 0, 0]);
/// Funds drain between a check and its transaction, so a check leaves this many epochs of payments over.
const MARGIN_EPOCHS: U256 = U256::from_limbs([120, 0, 0, 0]);

/// The payer's standing with Filecoin Pay, and FWSS's prices, at one block.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    /// What is deposited and not locked.
    pub available: Usdfc,
    /// What the payer's sets cost each epoch.
    pub rate: Usdfc,
    /// For how many more epochs the deposit pays, unless nothing is being paid.
    pub funded_epochs: Option<u64>,
    /// What the payer lets FWSS do.
    pub approval: Approval,
    /// FWSS's prices.
    pub prices: Prices,
}

/// The payer's approval of FWSS as an operator.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    /// Whether there is one.
    pub approved: bool,
    /// By how much the rate may still rise.
    pub rate_left: Usdfc,
    /// How much more may be locked.
    pub lockup_left: Usdfc,
    /// For how many epochs funds may be locked.
    pub max_lockup_period: u64,
}

/// FWSS's price list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prices {
    /// Storage, per TiB and month.
    pub storage_per_tib_month: Usdfc,
    /// A set that holds a piece, per month.
    pub set_per_month: Usdfc,
    /// Creating a set.
    pub create: Usdfc,
    /// Adding one piece.
    pub add_piece: Usdfc,
    /// One call that schedules removals.
    pub remove_pieces: Usdfc,
    /// A termination that the provider relays.
    pub terminate: Usdfc,
    /// What is locked for each set to pay its fees from.
    pub reserve: Usdfc,
    /// How many epochs of a set's payments are locked.
    pub lockup_period: u64,
}

impl Prices {
    /// What a set of this many leaves costs each epoch. The contract rounds each of the two parts down.
    pub fn rate(&self, leaves: u64) -> Usdfc {
        if leaves == 0 {
            return Usdfc::default();
        }
        Usdfc(self.storage_rate(bytes_in(leaves)) + self.set_per_month.0 / EPOCHS_PER_MONTH)
    }

    /// What a set of this many leaves costs each month.
    pub fn monthly(&self, leaves: u64) -> Usdfc {
        per_month(self.rate(leaves))
    }

    /// What must be available to create a set with a piece of this many leaves.
    pub fn to_create(&self, leaves: u64) -> Need {
        let rate = self.rate(leaves);
        // The contract's own check does not round the set's fee to whole units per epoch.
        let lockup = (rate.0 + U256::ONE) * U256::from(self.lockup_period) + self.reserve.0;
        Need {
            funds: Usdfc(lockup),
            rate,
        }
    }

    /// What must be available to add a piece of `added` leaves to a set of `leaves`.
    pub fn to_add(&self, leaves: u64, added: u64) -> Need {
        let rate = self.rate(leaves + added).0 - self.rate(leaves).0;
        Need {
            funds: Usdfc(rate * U256::from(self.lockup_period) + self.add_piece.0),
            rate: Usdfc(rate),
        }
    }

    fn storage_rate(&self, bytes: u64) -> U256 {
        U256::from(bytes).saturating_mul(self.storage_per_tib_month.0) / (EPOCHS_PER_MONTH << 40)
    }
}

/// The bytes of data that this many leaves hold, as FWSS bills them.
pub fn bytes_in(leaves: u64) -> u64 {
    (u128::from(leaves) * 32 * 127 / 128)
        .try_into()
        .unwrap_or(u64::MAX)
}

/// A rate per epoch as an amount per month.
pub fn per_month(rate: Usdfc) -> Usdfc {
    Usdfc(rate.0.saturating_mul(EPOCHS_PER_MONTH))
}

/// What an action takes from the payer's account.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Need {
    /// Funds that it locks or spends.
    pub funds: Usdfc,
    /// What it adds to the rate.
    pub rate: Usdfc,
}

/// Why the payer cannot pay for an action.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Shortfall {
    /// Too little is deposited.
    #[error(
        "the payer is underfunded by {missing}: {available} is available and {needed} is needed"
    )]
    Funds {
        /// The difference.
        missing: Usdfc,
        /// What is deposited and not locked.
        available: Usdfc,
        /// What the action needs, with a margin.
        needed: Usdfc,
    },
    /// FWSS may not spend the deposit.
    #[error("the payer has not approved FWSS as an operator")]
    NotApproved,
    /// The approval is too narrow in this respect.
    #[error("the {0} of the payer's approval of FWSS is too low")]
    Allowance(&'static str),
}

impl Account {
    /// Checks that the deposit and the approval both cover `need`.
    pub fn afford(&self, need: Need) -> Result<(), Shortfall> {
        self.has_funds(need).and_then(|()| self.has_approval(need))
    }

    /// Checks that the deposit covers `need`, with a margin.
    pub fn has_funds(&self, need: Need) -> Result<(), Shortfall> {
        let needed = Usdfc(
            need.funds
                .0
                .saturating_add(self.rate.0.saturating_mul(MARGIN_EPOCHS)),
        );
        if self.available >= needed {
            return Ok(());
        }
        Err(Shortfall::Funds {
            missing: Usdfc(needed.0 - self.available.0),
            available: self.available,
            needed,
        })
    }

    /// Checks that the approval covers `need`.
    pub fn has_approval(&self, need: Need) -> Result<(), Shortfall> {
        let Approval {
            approved,
            rate_left,
            lockup_left,
            max_lockup_period,
        } = self.approval;
        let checks = [
            (approved, Shortfall::NotApproved),
            (
                rate_left >= need.rate,
                Shortfall::Allowance("rate allowance"),
            ),
            (
                lockup_left >= need.funds,
                Shortfall::Allowance("lockup allowance"),
            ),
            (
                max_lockup_period >= self.prices.lockup_period,
                Shortfall::Allowance("maximum lockup period"),
            ),
        ];
        checks
            .into_iter()
            .find(|(holds, _)| !holds)
            .map_or(Ok(()), |(_, shortfall)| Err(shortfall))
    }

    /// What to deposit so that there can be `wanted` sets of this many leaves, and all sets are paid for three months.
    pub fn deposit_for(&self, wanted: usize, leaves: u64) -> Usdfc {
        let existing: usize = self
            .rate
            .0
            .checked_div(self.prices.rate(leaves).0)
            .unwrap_or_default()
            .saturating_to();
        let new = wanted.saturating_sub(existing).max(1);
        let total = self.prices.to_create(leaves).funds * new
            + per_month(self.rate + self.prices.rate(leaves) * new) * 3;
        let whole = alloy_primitives::utils::Unit::ETHER.wei();
        Usdfc(
            total
                .0
                .saturating_sub(self.available.0)
                .div_ceil(whole)
                .max(U256::ONE)
                * whole,
        )
    }

    /// Whether payments have outrun the deposit. A provider cannot relay a termination then.
    pub fn in_debt(&self) -> bool {
        self.funded_epochs == Some(0)
    }

    /// For how many days the deposit pays, unless nothing is being paid.
    pub fn runway_days(&self, epoch: Duration) -> Option<f64> {
        self.funded_epochs
            .map(|epochs| epochs as f64 * epoch.div_duration_f64(time::DAY))
    }
}

/// Something that a payer can allow a session key to sign.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    strum::VariantArray,
    Serialize,
    Deserialize,
)]
pub enum Permission {
    /// Creating a set.
    CreateDataSet,
    /// Adding pieces.
    AddPieces,
    /// Removing pieces.
    SchedulePieceRemovals,
    /// Ending a set.
    TerminateService,
}

/// What the payer has allowed one session key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    /// The key's address.
    pub signer: Address,
    /// When each permission lapses. One that was never granted, or was revoked, is absent.
    pub expiries: BTreeMap<Permission, Timestamp>,
}

impl Session {
    /// When the first of `permissions` lapses, which for one that is not granted is long ago.
    pub fn lapses(&self, permissions: &[Permission]) -> Timestamp {
        let expiry = |permission| self.expiries.get(permission).copied().unwrap_or_default();
        permissions
            .iter()
            .map(expiry)
            .min()
            .unwrap_or(Timestamp::MAX)
    }

    /// Checks that the key holds each of `permissions` until `time`, and otherwise says what it lacks.
    pub fn allows(&self, permissions: &[Permission], time: Timestamp) -> Result<(), String> {
        let lacks = |permission: &Permission| match self.expiries.get(permission) {
            None => Some(format!("{permission} (not granted)")),
            Some(&expiry) => (expiry < time)
                .then(|| format!("{permission} (expires {})", time::in_words(expiry))),
        };
        let lacking: Vec<_> = permissions.iter().filter_map(lacks).collect();
        if lacking.is_empty() {
            return Ok(());
        }
        Err(format!(
            "the session key {:#x} lacks the permission {}",
            self.signer,
            lacking.join(", ")
        ))
    }
}
