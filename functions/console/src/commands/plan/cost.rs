//! What planned work costs the payer.

use slotkeeper_domain::{
    failure::Failure,
    ids::{DataSetId, Epoch},
    money::{
        Usdfc,
        account::{Need, Prices},
    },
};
use slotkeeper_filecoin::{car::Seed, chain::Chain};
use slotkeeper_reports::plan::Work;

pub struct Cost {
    /// Paid once.
    pub fees: Usdfc,
    /// Paid each month for the new and seeded sets.
    pub monthly: Usdfc,
    /// What the account must have before the work can be done.
    pub need: Need,
}

impl Cost {
    pub fn of(work: Work, prices: &Prices) -> Self {
        let leaves = Seed::get().piece_cid.leaves();
        // A set is created with the seed piece in it.
        let pieces = work.create + work.seed;
        let fees = prices.create * work.create
            + prices.add_piece * pieces
            + prices.terminate * work.terminate;
        let funds_to_create = prices.to_create(leaves).funds * work.create;
        let funds_to_seed = prices.to_add(0, leaves).funds * work.seed;
        Self {
            fees,
            monthly: prices.monthly(leaves) * pieces,
            need: Need {
                funds: funds_to_create + funds_to_seed,
                rate: prices.rate(leaves) * pieces,
            },
        }
    }
}

/// The fees that `sets` have already run up, and that are charged when they next change.
pub async fn fees_owed(chain: &Chain, head: Epoch, sets: Vec<DataSetId>) -> Result<Usdfc, Failure> {
    let queries = sets.into_iter().map(|set| chain.data_set(set)).collect();
    let found = chain.read_each(head, queries).await?;
    Ok(found.iter().flatten().map(|set| set.fees_owed).sum())
}
