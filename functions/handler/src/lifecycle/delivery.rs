//! One arrival of a job. SQS and Lambda may both deliver the same job more than once.

use slotkeeper_domain::{ids::RunId, job::Job, time::Timestamp};

/// One arrival of a job.
pub struct Delivery {
    /// The same for every delivery of one occurrence of the job.
    pub id: RunId,
    pub job: Job,
    /// When it was queued, if it was.
    pub sent_at: Option<Timestamp>,
    /// When the invocation must stop working.
    pub limit: Timestamp,
}
