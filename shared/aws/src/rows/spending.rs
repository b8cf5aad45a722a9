//! The fleet's daily counts against its caps.

use serde::Deserialize;
use slotkeeper_domain::{
    failure::Failure,
    money::caps::{Capped, Spending, utc_day},
    time::{DAY, Timestamp},
};

use crate::table::{Key, Table, Write};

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
    /// Today's counts.
    pub async fn fleet_spending(&self) -> Result<Spending, Failure> {
        let now = self.clock.now();
        let keys = [Capped::Creations, Capped::Terminations].map(|kind| count_key(kind, now));
        let mut rows = self.fetch(&keys).await?;
        let mut count = |key| {
            rows.take::<Count>(key)
                .map(|row| row.map_or(0, |row| row.action_count))
        };
        Ok(Spending::on(
            utc_day(now),
            count(&keys[0])?,
            count(&keys[1])?,
        ))
    }

    /// A write that counts one action today, and is refused once a `cap` of at least 1 is reached.
    ///
    /// It belongs in the transaction that records the action's intent, which is what makes it count once.
    pub fn count_against_fleet(&self, kind: Capped, cap: u32) -> Write {
        let now = self.clock.now();
        Write::update(
            count_key(kind, now),
            "SET expiresAt = :expiry ADD actionCount :one",
        )
        .when("attribute_not_exists(actionCount) OR actionCount < :cap")
        .with(":expiry", (now + DAY * KEPT_DAYS).as_second())
        .with(":one", 1)
        .with(":cap", cap)
    }
}
