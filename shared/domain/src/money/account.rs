//! Whether the payer can afford an action, at the prices on chain.
//!
//! The payer deposits USDFC with the Filecoin Pay contract, and approves FWSS to spend it within
//! limits. Both are checked before anything is signed, so that a payer's lack of funds is never
//! taken for a provider's failure.

use std::time::Duration;

use alloy_primitives::{U256, utils::Unit};
use serde::{Deserialize, Serialize};

use super::amount::Usdfc;
use crate::time;

pub use super::{
    prices::{Need, Prices, bytes_in, leaves_for, per_month},
    session::{Permission, Session},
};

/// How many months of payments a suggested deposit covers.
const SUGGESTED_MONTHS: usize = 3;
/// Funds drain between a check and its transaction, so a check leaves this many epochs of payments
/// over.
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
        self.has_funds(need)?;
        self.has_approval(need)
    }

    /// Checks that the deposit covers `need`, with a margin.
    pub fn has_funds(&self, need: Need) -> Result<(), Shortfall> {
        let margin = self.rate.0.saturating_mul(MARGIN_EPOCHS);
        let needed = Usdfc(need.funds.0.saturating_add(margin));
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
        let approval = &self.approval;
        if !approval.approved {
            return Err(Shortfall::NotApproved);
        }
        if approval.rate_left < need.rate {
            return Err(Shortfall::Allowance("rate allowance"));
        }
        if approval.lockup_left < need.funds {
            return Err(Shortfall::Allowance("lockup allowance"));
        }
        if approval.max_lockup_period < self.prices.lockup_period {
            return Err(Shortfall::Allowance("maximum lockup period"));
        }
        Ok(())
    }

    /// What to deposit so that there can be `wanted` sets of this many leaves, and all sets are
    /// paid for three months.
    pub fn deposit_for(&self, wanted: usize, leaves: u64) -> Usdfc {
        let rate_per_set = self.prices.rate(leaves);
        // The account does not say how many sets there are, so that is estimated from what they
        // cost.
        let existing_sets = self.rate.0.checked_div(rate_per_set.0).unwrap_or_default();
        let new_sets = wanted.saturating_sub(existing_sets.saturating_to()).max(1);

        let lockup = self.prices.to_create(leaves).funds * new_sets;
        let monthly = per_month(self.rate + rate_per_set * new_sets);
        let total = lockup + monthly * SUGGESTED_MONTHS;
        let missing = total.0.saturating_sub(self.available.0);

        let one_token = Unit::ETHER.wei();
        let whole_tokens = missing.div_ceil(one_token).max(U256::ONE);
        Usdfc(whole_tokens * one_token)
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn usdfc(text: &str) -> Usdfc {
        serde_json::from_value(text.into()).unwrap()
    }

    fn account(available: &str) -> Account {
        Account {
            available: usdfc(available),
            rate: usdfc("0"),
            funded_epochs: None,
            approval: Approval {
                approved: true,
                rate_left: usdfc("1"),
                lockup_left: usdfc("1"),
                max_lockup_period: 86_400,
            },
            prices: Prices {
                storage_per_tib_month: usdfc("2.5"),
                set_per_month: usdfc("0.024"),
                create: usdfc("0.025"),
                add_piece: usdfc("0.001"),
                remove_pieces: usdfc("0.002"),
                terminate: usdfc("0.001"),
                reserve: usdfc("0.1"),
                lockup_period: 86_400,
            },
        }
    }

    #[test]
    fn a_set_costs_its_fee_and_its_storage_and_an_empty_one_costs_nothing() {
        let prices = account("0").prices;
        let leaves_of_a_tib = 34_630_287_489;
        assert_eq!(prices.monthly(leaves_of_a_tib).to_string(), "2.524 USDFC");
        assert_eq!(prices.monthly(0), usdfc("0"));
    }

    #[test]
    fn a_creation_locks_a_month_of_payments_and_the_reserve() {
        let need = account("0").prices.to_create(4);
        assert_eq!(need.funds.to_string(), "0.124 USDFC");
        assert!(need.funds >= usdfc("0.124"));
    }

    #[test]
    fn the_deposit_must_also_cover_120_epochs_of_the_existing_payments() {
        let need = Need {
            funds: usdfc("1"),
            ..Need::default()
        };
        let paying = |available| Account {
            rate: usdfc("0.001"),
            ..account(available)
        };
        assert_eq!(paying("1.12").afford(need), Ok(()));
        let shortfall = Shortfall::Funds {
            missing: usdfc("0.02"),
            available: usdfc("1.1"),
            needed: usdfc("1.12"),
        };
        assert_eq!(paying("1.1").afford(need), Err(shortfall));
    }

    #[test]
    fn each_limit_of_the_approval_may_be_reached_and_is_named_when_passed() {
        let need = Need {
            funds: usdfc("1"),
            rate: usdfc("1"),
        };
        let mut account = account("9");
        assert_eq!(account.afford(need), Ok(()));
        account.approval.max_lockup_period -= 1;
        assert_eq!(
            account.afford(need),
            Err(Shortfall::Allowance("maximum lockup period"))
        );
        account.approval.lockup_left = usdfc("0.9");
        assert_eq!(
            account.afford(need),
            Err(Shortfall::Allowance("lockup allowance"))
        );
        account.approval.rate_left = usdfc("0.9");
        assert_eq!(
            account.afford(need),
            Err(Shortfall::Allowance("rate allowance"))
        );
        account.approval.approved = false;
        assert_eq!(account.afford(need), Err(Shortfall::NotApproved));
    }

    #[test]
    fn the_suggested_deposit_is_whole_tokens_for_the_lockups_and_three_months() {
        // Each set locks 0.124 and costs 0.024 a month, so a hundred take 19.6.
        assert_eq!(account("0").deposit_for(100, 4), usdfc("20"));
        assert_eq!(account("10").deposit_for(100, 4), usdfc("10"));
        assert_eq!(account("99").deposit_for(100, 4), usdfc("1"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn pieces_added_one_by_one_cost_what_the_whole_set_does(
            pieces in prop::collection::vec(1..1_u64 << 25, 1..9),
        ) {
            let prices = account("0").prices;
            let mut leaves = 0;
            let mut rate = Usdfc::default();
            for added in pieces {
                rate = rate + prices.to_add(leaves, added).rate;
                leaves += added;
            }
            prop_assert_eq!(rate, prices.rate(leaves));
        }
    }
}
