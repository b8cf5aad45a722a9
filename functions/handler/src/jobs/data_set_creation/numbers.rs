//! Finding the next number in a derived series that the contract has not accepted yet.
//!
//! The contract accepts each of a payer's numbers once. A slot's numbers are derived from the slot
//! and a counter, so every run that finds the same chain signs under the same number, and at most
//! one of them takes effect. That is what keeps a slot to one set, with no table.

use alloy_primitives::U256;
use slotkeeper_domain::{
    failure::{Failure, Reason},
    ids::{DataSetId, Epoch},
};
use slotkeeper_filecoin::chain::{At, Query};

use crate::run::Run;

/// How many numbers the first read tries. Each later read goes twice as far.
const FIRST_READ: u64 = 16;
/// More sets than one slot can lose in a lifetime, under the pauses that follow losses.
const MAX_NUMBERS: u64 = 16_384;

/// The place in a series of its first unused number.
pub struct FirstUnused {
    pub counter: u64,
    /// The set that the number before it was used on.
    pub predecessor: Option<DataSetId>,
}

/// Finds the first counter for which `number` is unused at `block`.
pub async fn first_unused(
    run: &Run<'_>,
    block: Epoch,
    number: impl Fn(u64) -> U256,
) -> Result<FirstUnused, Failure> {
    let mut next = FirstUnused {
        counter: 0,
        predecessor: None,
    };
    while next.counter < MAX_NUMBERS {
        let counters = next.counter..(2 * next.counter).max(FIRST_READ);
        let reads = Query::all(counters.map(|counter| run.chain.used_number(number(counter))));
        let (_, answers) = run.chain.read(At::Block(block), reads).await?;
        for answer in answers {
            let Some(used) = answer else {
                return Ok(next);
            };
            next.counter += 1;
            next.predecessor = Some(used.set);
        }
    }
    let message = format!("the node calls {MAX_NUMBERS} of one slot's numbers spent");
    Err(Failure::new(Reason::NodeBadAnswer, message))
}
