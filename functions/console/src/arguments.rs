//! Parsers for the arguments that several commands take.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use slotkeeper_domain::job::JobType;

/// Lists the job types in the help, and in the error for any other word.
pub fn job_type() -> impl TypedValueParser<Value = JobType> {
    let names = JobType::SCHEDULED.iter().map(<&str>::from);
    PossibleValuesParser::new(names).try_map(|name| name.parse::<JobType>())
}
