//! When each provider's jobs fall due.
//!
//! A schedule either repeats or is a *wake-up*, which runs once. A run's id is derived from its
//! schedule and due time, so a scheduler that sends it twice causes one run. Runs that were missed
//! are not made up for: they merge into one.

use std::time::Duration;

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};

use crate::{
    ids::RunId,
    job::{Job, JobType},
    natural_key::Scope,
    time::Timestamp,
};

/// A job and the time of its next run. It repeats when the job has an interval, and is otherwise a
/// single wake-up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    /// What to enqueue.
    pub job: Job,
    /// When the next run is to be enqueued.
    pub due: Timestamp,
}

impl Schedule {
    /// A job that runs first at `due` and then about once per `interval`.
    pub fn repeating(
        job_type: JobType,
        provider: Address,
        interval: Duration,
        due: Timestamp,
    ) -> Self {
        Self {
            job: Job {
                interval_seconds: Some(interval.as_secs()),
                ..Job::once(job_type, provider)
            },
            due,
        }
    }

    /// One extra run of `job`. All wake-ups for one job share an id, so they merge.
    pub fn wake_up(job: &Job, due: Timestamp) -> Self {
        Self {
            job: Job {
                interval_seconds: None,
                ..job.clone()
            },
            due,
        }
    }

    /// Names the schedule, whatever its interval and due time.
    pub fn id(&self, scope: Scope) -> uuid::Uuid {
        let kind = if self.job.interval_seconds.is_some() {
            "schedule"
        } else {
            "wake-up"
        };
        scope
            .key(kind)
            .address(self.job.sp_address)
            .part(self.job.job_type)
            .optional(self.job.data_set_id)
            .uuid()
    }

    /// Names the run that is due. A scheduler that enqueues it twice names it the same both times.
    pub fn run_id(&self, scope: Scope) -> RunId {
        let key = scope
            .key("run")
            .part(self.id(scope))
            .part(self.due.as_millisecond());
        RunId(key.uuid())
    }

    /// The schedule once its due run is enqueued at `now`, or `None` for a wake-up.
    ///
    /// Each schedule has a grid of its own, one interval apart, which spreads providers over the
    /// interval. The next run is the first grid point at least half an interval away, so missed
    /// runs merge into one.
    pub fn advanced(&self, scope: Scope, now: Timestamp) -> Option<Self> {
        let interval = self.job.interval_seconds?.max(1);
        let (_, low_bits) = self.id(scope).as_u64_pair();
        let offset = low_bits % interval;
        let earliest = now.as_second().unsigned_abs() + interval.div_ceil(2);
        let due = (earliest - offset).next_multiple_of(interval) + offset;
        Some(Self {
            job: self.job.clone(),
            due: Timestamp::UNIX_EPOCH + Duration::from_secs(due),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{
        testing::{at, seeded},
        time::{HOUR, between},
    };

    const SCOPE: Scope = Scope::EXAMPLE;

    fn deals(provider: u8, interval: Duration) -> Schedule {
        Schedule::repeating(
            JobType::Deal,
            Address::repeat_byte(provider),
            interval,
            at(0),
        )
    }

    #[test]
    fn wake_ups_for_one_job_merge_run_once_and_leave_its_schedule_alone() {
        let schedule = deals(1, HOUR);
        let early = Schedule::wake_up(&schedule.job, at(0));
        let late = Schedule::wake_up(&schedule.job, at(1));
        assert_eq!(early.id(SCOPE), late.id(SCOPE));
        assert_ne!(early.run_id(SCOPE), late.run_id(SCOPE));
        assert_ne!(early.id(SCOPE), schedule.id(SCOPE));
        assert_eq!(early.advanced(SCOPE, at(0)), None);
    }

    #[test]
    fn providers_that_start_together_spread_over_the_interval() {
        let mut by_quarter = [0; 4];
        for provider in 0..200 {
            let next = deals(provider, HOUR).advanced(SCOPE, at(0)).unwrap();
            by_quarter[next.due.as_second() as usize / 900 % 4] += 1;
        }
        assert!(by_quarter.iter().all(|&count| count > 25), "{by_quarter:?}");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn however_late_a_run_is_the_next_is_about_an_interval_away_and_then_they_keep_time(
            provider: u8,
            seconds in 180..100_000_u64,
            late in 0..1_000_000_i64,
        ) {
            let interval = Duration::from_secs(seconds);
            let next = deals(provider, interval).advanced(SCOPE, at(late)).unwrap();
            let wait = between(at(late), next.due);
            prop_assert!(interval / 2 <= wait && wait < interval * 3 / 2);

            let following = next.advanced(SCOPE, next.due + interval / 3).unwrap();
            prop_assert_eq!(following.due, next.due + interval);
        }
    }
}
