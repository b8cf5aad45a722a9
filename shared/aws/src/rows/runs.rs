//! The record of each run, which also tells a late copy of its message that the work is done.

use alloy_primitives::Address;
use slotkeeper_domain::{
    failure::Failure,
    ids::RunId,
    natural_key::Scope,
    runs::record::RunRecord,
    time::{DAY, Timestamp},
};

use crate::table::{Key, ListPosition, Page, Row, Select, Table};

const LIST: &str = "runs";
/// Far longer than the 14 days that SQS can keep a message.
const KEPT_DAYS: u32 = 90;

/// Where a run's record is.
pub fn run_key(id: RunId) -> Key {
    Key::new(LIST, id)
}

impl Row for RunRecord {
    fn key(&self, _: Scope) -> Key {
        run_key(self.id)
    }

    fn listing(&self) -> Option<ListPosition> {
        Some(ListPosition {
            name: LIST,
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
        self.page(
            Select::list(LIST, provider)
                .backwards()
                .resume(after)
                .limit(limit),
        )
        .await
    }
}
