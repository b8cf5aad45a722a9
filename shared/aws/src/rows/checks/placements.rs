//! Placements: the data set that each deal was sent to.
//!
//! A placement outlives its run. It is *watched*, and listed under its provider, for as long as the
//! chain can still change the deal's row. After that it only tells a late copy of the run's message
//! that the deal has begun, and then it expires.

use alloy_primitives::Address;
use slotkeeper_domain::{
    checks::deal::Placement,
    failure::Failure,
    ids::DealId,
    natural_key::Scope,
    time::{DAY, Timestamp},
};

use crate::table::{Key, ListPosition, Row, Select, Table, Write};

const PLACEMENTS: &str = "placements";
/// SQS keeps a message for at most 14 days, and as long again as a dead letter.
const KEPT_DAYS: u32 = 30;

fn placement_key(deal: DealId) -> Key {
    Key::new(PLACEMENTS, deal)
}

impl Row for Placement {
    fn key(&self, _: Scope) -> Key {
        placement_key(self.deal_id)
    }

    fn list_position(&self) -> Option<ListPosition> {
        self.watched.then_some(ListPosition {
            name: PLACEMENTS,
            provider: Some(self.sp_address),
            at: self.since,
        })
    }

    fn expires(&self) -> Option<Timestamp> {
        if self.watched {
            return None;
        }
        Some(self.since + DAY * KEPT_DAYS)
    }
}

impl Table {
    /// Where a deal was sent, if it has begun.
    pub async fn placement(&self, deal: DealId) -> Result<Option<Placement>, Failure> {
        self.get(&placement_key(deal)).await
    }

    /// A write that stops watching `placement`. It is refused if the row has changed since it was
    /// listed, which a lagging list does not show.
    pub fn stop_watching(&self, placement: Placement) -> Write {
        let listed_since = placement.since;
        let unwatched = Placement {
            watched: false,
            ..placement
        };
        self.put(&unwatched)
            .when("since = :since")
            .with(":since", listed_since)
    }

    /// Up to `limit` of a provider's watched placements, oldest first. The list lags the table.
    pub async fn watched_placements(
        &self,
        provider: Address,
        limit: usize,
    ) -> Result<Vec<Placement>, Failure> {
        let select = Select::list(PLACEMENTS, Some(provider)).limit(limit);
        self.rows(select).await
    }
}
