//! Turning an error of the AWS SDK into a [`Failure`] that says what was being done and why it
//! failed.

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use slotkeeper_domain::{
    failure::{Failure, Reason, Step},
    text,
};

/// An SDK error in one line. By itself it would display as no more than "service error".
pub fn sdk_failure<E, R>(doing: &str, error: SdkError<E, R>) -> Failure
where
    E: std::error::Error + ProvideErrorMetadata + Send + Sync + 'static,
    R: std::fmt::Debug + Send + Sync + 'static,
{
    let cause = match error.code() {
        Some(code) => format!("{code}: {}", error.message().unwrap_or_default()),
        None => text::root_cause(&error),
    };
    Failure::new(Reason::Aws, format!("could not {doing}: {cause}")).with_source(error)
}

/// An error of DynamoDB, which counts as a failure to record the work.
pub fn table_failure<E, R>(doing: &str, error: SdkError<E, R>) -> Failure
where
    E: std::error::Error + ProvideErrorMetadata + Send + Sync + 'static,
    R: std::fmt::Debug + Send + Sync + 'static,
{
    let mut failure = sdk_failure(doing, error).at(Step::Record);
    failure.reason = Reason::Table;
    failure
}
