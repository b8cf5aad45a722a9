//! Making writes, all or none.
//!
//! Every write is a transaction, even a single one. The SDK gives each a token, so when it retries
//! after a lost answer, a conditional write does not fail against its own first attempt. A
//! condition that does not hold is an outcome, [`Written::Refused`], and no error.

use aws_sdk_dynamodb::{
    operation::transact_write_items::TransactWriteItemsError, types::CancellationReason,
};
use slotkeeper_domain::failure::Failure;

use super::{Table, write::Write};
use crate::error::table_failure;

/// The most writes that one transaction holds. No two may be to the same row.
pub const MAX_WRITES: usize = 100;

/// DynamoDB's code for a write whose condition did not hold.
const REFUSED: [&str; 1] = ["ConditionalCheckFailed"];
/// Its codes for a write that may go through a moment later. The SDK does not retry these within a
/// transaction.
const CONTENDED: [&str; 3] = [
    "TransactionConflict",
    "ThrottlingError",
    "ProvisionedThroughputExceeded",
];

/// What came of a transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Written {
    /// Every write was made.
    All,
    /// None was, because the conditions of the writes at these positions did not hold.
    Refused(Vec<usize>),
}

impl Table {
    /// Makes up to [`MAX_WRITES`] writes, all or none.
    pub async fn transact(&self, writes: &[Write]) -> Result<Written, Failure> {
        self.despite_contention(|| self.try_transact(writes)).await
    }

    /// Makes any number of writes, in order, and leaves out each whose condition does not hold.
    pub async fn write_each(&self, writes: Vec<Write>) -> Result<(), Failure> {
        for chunk in writes.chunks(MAX_WRITES) {
            let mut pending = chunk.to_vec();
            while !pending.is_empty() {
                let Written::Refused(refused) = self.transact(&pending).await? else {
                    break;
                };
                // From the back, so that the other positions stay right.
                for position in refused.into_iter().rev() {
                    drop(pending.remove(position));
                }
            }
        }
        Ok(())
    }

    /// Gives `None` if the transaction collided with another, or was throttled.
    async fn try_transact(&self, writes: &[Write]) -> Result<Option<Written>, Failure> {
        let mut items = Vec::new();
        for write in writes {
            items.push(self.transact_item(write.clone()));
        }
        let request = self.client.transact_write_items();
        let Err(error) = request.set_transact_items(Some(items)).send().await else {
            return Ok(Some(Written::All));
        };

        let reasons = match error.as_service_error() {
            Some(TransactWriteItemsError::TransactionCanceledException(cancellation)) => {
                cancellation.cancellation_reasons()
            }
            _ => &[],
        };
        let refused = positions_with(&REFUSED, reasons);
        if !refused.is_empty() {
            return Ok(Some(Written::Refused(refused)));
        }
        if !positions_with(&CONTENDED, reasons).is_empty() {
            return Ok(None);
        }
        Err(table_failure("write to the table", error))
    }
}

/// The positions of the writes that were cancelled with one of `codes`.
fn positions_with(codes: &[&str], reasons: &[CancellationReason]) -> Vec<usize> {
    let mut positions = Vec::new();
    for (position, reason) in reasons.iter().enumerate() {
        if reason.code().is_some_and(|code| codes.contains(&code)) {
            positions.push(position);
        }
    }
    positions
}
