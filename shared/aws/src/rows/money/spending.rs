//! The fleet's daily counts of paid actions: one row for each day and kind of action.
//!
//! A count rises only under the condition that it is below the cap, so runs at different providers
//! cannot pass a cap together.

use serde::Deserialize;
use slotkeeper_domain::{
    failure::Failure,
    money::caps::{Capped, Spending, utc_day},
    time::{DAY, Timestamp},
};

use crate::table::{Key, Table, Write};

/// Only today's counts decide anything. The others are kept this long for an operator to read.
const KEPT_DAYS: u32 = 30;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Count {
    action_count: u32,
}

fn count_key(kind: Capped, now: Timestamp) -> Key {
    Key::new("spending", format_args!("{}#{kind}", utc_day(now)))
}

impl Table {
    /// Today's counts of every kind, in one request.
    pub async fn fleet_spending(&self) -> Result<Spending, Failure> {
        let now = self.clock.now();
        let keys: Vec<_> = Capped::all().map(|kind| count_key(kind, now)).collect();
        let mut rows = self.fetch(&keys).await?;
        let mut spending = Spending::default();
        for (kind, key) in Capped::all().zip(&keys) {
            if let Some(count) = rows.take::<Count>(key)? {
                spending.add(kind, count.action_count, now);
            }
        }
        Ok(spending)
    }

    /// A write that counts one action today, and is refused once a `cap` of at least 1 is reached.
    ///
    /// It belongs in the transaction that records the action's intent, which makes it count once.
    pub fn count_against_fleet(&self, kind: Capped, cap: u32) -> Write {
        let now = self.clock.now();
        let expiry = now + DAY * KEPT_DAYS;
        let update = "SET expiresAt = :expiry ADD actionCount :one";
        Write::update(count_key(kind, now), update)
            .when("attribute_not_exists(actionCount) OR actionCount < :cap")
            .with(":expiry", expiry.as_second())
            .with(":one", 1)
            .with(":cap", cap)
    }
}
