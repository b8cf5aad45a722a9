//! The answer to `plan`: the work that would make every slot live, and its cost.

use serde::{Deserialize, Serialize};
use slotkeeper_domain::{ids::ProviderId, money::Usdfc};

use crate::status::Funds;

/// What it would take to make every slot live.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    /// The work at all providers together.
    #[serde(flatten)]
    pub total: Work,
    /// The work at each.
    pub providers: Vec<ProviderWork>,
    /// How many sets fill no slot.
    pub surplus: usize,
    /// What the work costs once, if providers relay the terminations.
    pub fees: Usdfc,
    /// What the new and seeded sets cost each month.
    pub monthly_cost: Usdfc,
    /// What must be available, since each set locks a reserve that pays its fees.
    pub funds_needed: Usdfc,
    /// The payer's deposit.
    pub funds: Funds,
    /// What would keep the work from being done.
    pub warnings: Vec<String>,
}

/// The work at one provider.
#[derive(Debug, Serialize, Deserialize)]
pub struct ProviderWork {
    /// Its id.
    pub id: ProviderId,
    /// What it calls itself.
    pub name: String,
    /// The work.
    #[serde(flatten)]
    pub work: Work,
}

/// Counts of slots, by what is to be done.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    derive_more::Add,
    derive_more::Sum,
    Serialize,
    Deserialize,
)]
pub struct Work {
    /// Slots whose set is kept, whoever made it.
    pub adopt: usize,
    /// Of those, the sets that need the seed piece.
    pub seed: usize,
    /// Sets to create, the replacements for repaired ones among them.
    pub create: usize,
    /// Dead sets to repair.
    pub repair: usize,
    /// Of those, the sets that have yet to be ended.
    pub terminate: usize,
    /// Of those, the sets that only look dead. A run asks the provider first, and keeps a set
    /// that turns out to be live.
    pub suspected: usize,
}
