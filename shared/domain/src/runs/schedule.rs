//! When each provider's jobs fall due.

use std::time::Duration;

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};

use crate::{
    ids::RunId,
    job::{Job, JobType},
    natural_key::Scope,
    time::Timestamp,
};

/// A job and the time of its next run. It repeats when the job has an interval, and is otherwise a single wake-up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    /// What to enqueue.
    pub job: Job,
    /// When.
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
        RunId(
            scope
                .key("run")
                .part(self.id(scope))
                .part(self.due.as_millisecond())
                .uuid(),
        )
    }

    /// The schedule once its due run is enqueued at `now`, or `None` for a wake-up.
    ///
    /// Each schedule has a grid of its own, one interval apart, which spreads providers over the interval. The next
    /// run is the first grid point at least half an interval away, so missed runs merge into one.
    pub fn advanced(&self, scope: Scope, now: Timestamp) -> Option<Self> {
        let interval = self.job.interval_seconds?.max(1);
        let offset = self.id(scope).as_u64_pair().1 % interval;
        let earliest = now.as_second().unsigned_abs() + interval.div_ceil(2);
        let due = (earliest - offset).next_multiple_of(interval) + offset;
        Some(Self {
            job: self.job.clone(),
            due: Timestamp::UNIX_EPOCH + Duration::from_secs(due),
        })
    }
}
