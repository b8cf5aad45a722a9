//! The register of job types.

use futures::future::BoxFuture;
use slotkeeper_domain::{job::JobType, runs::record::Report};

use crate::{
    checks, retire,
    run::{Flow, Run},
    slots,
};

type Work = for<'a> fn(&'a mut Run<'_>) -> BoxFuture<'a, Flow<Report>>;

/// What a run of `job_type` does.
pub fn definition(job_type: JobType) -> Work {
    match job_type {
        JobType::DataSetCreation => |run| Box::pin(slots::run(run)),
        JobType::Retire => |run| Box::pin(retire::run(run)),
        JobType::Deal => |run| Box::pin(checks::deal::run(run)),
        JobType::Retrieval => |run| Box::pin(checks::retrieval::run(run)),
        JobType::PieceCleanup => |run| Box::pin(checks::cleanup::run(run)),
    }
}
