//! The record of each finished run, listed by when it ended.
//!
//! A record also tells a late copy of the run's message that the work is done, so it is kept for
//! longer than any message.

use alloy_primitives::Address;
use slotkeeper_domain::{
    failure::Failure,
    ids::RunId,
    natural_key::Scope,
    runs::record::RunRecord,
    time::{DAY, Timestamp},
};

use crate::table::{Key, ListPosition, Page, Row, Select, Table};

const RUNS: &str = "runs";
/// Far longer than the 14 days that SQS can keep a message.
const KEPT_DAYS: u32 = 90;

/// Where a run's record is.
pub fn run_key(id: RunId) -> Key {
    Key::new(RUNS, id)
}

impl Row for RunRecord {
    fn key(&self, _: Scope) -> Key {
        run_key(self.id)
    }

    fn list_position(&self) -> Option<ListPosition> {
        Some(ListPosition {
            name: RUNS,
            provider: Some(self.sp_address),
            at: self.finished_at,
        })
    }

    fn expires(&self) -> Option<Timestamp> {
        Some(self.finished_at + DAY * KEPT_DAYS)
    }
}

impl Table {
    /// Past runs, newest first.
    pub async fn runs(
        &self,
        provider: Option<Address>,
        limit: usize,
        after: Option<String>,
    ) -> Result<Page<RunRecord>, Failure> {
        let newest_first = Select::list(RUNS, provider).backwards();
        self.page(newest_first.resume(after).limit(limit)).await
    }
}
