//! Schedules, which repeat, and wake-ups, which run once. Both are listed by when they are due.
//!
//! The scheduler reads only those that are due. Moving one on is conditional on its due time, so of
//! two overlapping ticks only one does it.

use std::time::Duration;

use slotkeeper_domain::{
    failure::Failure, natural_key::Scope, runs::schedule::Schedule, time::Timestamp,
};

use crate::table::{Key, ListPosition, Range, Row, Select, Table, Write, ordered_time};

const SCHEDULES: &str = "schedules";

impl Row for Schedule {
    fn key(&self, scope: Scope) -> Key {
        Key::new(SCHEDULES, self.id(scope))
    }

    fn list_position(&self) -> Option<ListPosition> {
        Some(ListPosition {
            name: SCHEDULES,
            provider: None,
            at: self.due,
        })
    }
}

impl Table {
    /// Every schedule and wake-up.
    pub async fn schedules(&self) -> Result<Vec<Schedule>, Failure> {
        self.rows(Select::partition(SCHEDULES)).await
    }

    /// Those that are due at `now`, and no others are read. One that was just advanced may still be
    /// among them.
    pub async fn due_schedules(&self, now: Timestamp) -> Result<Vec<Schedule>, Failure> {
        // Positions have milliseconds, and the bound itself is excluded.
        let bound = ordered_time(now + Duration::from_millis(1));
        let due = Select::list(SCHEDULES, None).within(Range::Before(bound));
        self.rows(due).await
    }

    /// A write that removes `schedule`.
    pub fn unschedule(&self, schedule: &Schedule) -> Write {
        Write::delete(schedule.key(self.scope))
    }

    /// A write that replaces `schedule` by `next`, or removes it, unless its due time has changed
    /// since it was read.
    pub fn reschedule(&self, schedule: &Schedule, next: Option<&Schedule>) -> Write {
        let write = match next {
            Some(next) => self.put(next),
            None => self.unschedule(schedule),
        };
        write.when("due = :due").with(":due", schedule.due)
    }
}
