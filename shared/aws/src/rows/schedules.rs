//! Schedules and wake-ups, listed by when they are due.

use std::time::Duration;

use slotkeeper_domain::{
    failure::Failure, natural_key::Scope, runs::schedule::Schedule, time::Timestamp,
};

use crate::table::{Key, ListPosition, Range, Row, Select, Table, Write, ordered_time};

const LIST: &str = "schedules";

impl Row for Schedule {
    fn key(&self, scope: Scope) -> Key {
        Key::new(LIST, self.id(scope))
    }

    fn listing(&self) -> Option<ListPosition> {
        Some(ListPosition {
            name: LIST,
            provider: None,
            at: self.due,
        })
    }
}

impl Table {
    /// Every schedule and wake-up.
    pub async fn schedules(&self) -> Result<Vec<Schedule>, Failure> {
        self.rows(Select::partition(LIST)).await
    }

    /// Those that are due at `now`, and no others are read. One that was just advanced may still be among them.
    pub async fn due_schedules(&self, now: Timestamp) -> Result<Vec<Schedule>, Failure> {
        self.rows(
            Select::list(LIST, None)
                .within(Range::Before(ordered_time(now + Duration::from_millis(1)))),
        )
        .await
    }

    /// A write that removes `schedule`.
    pub fn unschedule(&self, schedule: &Schedule) -> Write {
        Write::delete(schedule.key(self.scope))
    }

    /// A write that replaces `schedule` by `next`, or removes it, unless its due time has changed since it was read.
    pub fn reschedule(&self, schedule: &Schedule, next: Option<&Schedule>) -> Write {
        let write = next.map_or_else(|| self.unschedule(schedule), |next| self.put(next));
        write.when("due = :due").with(":due", schedule.due)
    }
}
