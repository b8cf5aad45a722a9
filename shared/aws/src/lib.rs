//! slotkeeper's clients for AWS: the DynamoDB table, the SQS queue, Secrets Manager, CloudWatch
//! metrics and Lambda.
//!
//! [`table`] knows how to read and write any row, and [`rows`] says which rows there are. There is
//! one implementation of each client. Away from AWS, the same clients talk to emulators.

mod error;
pub mod functions;
pub mod metrics;
pub mod queue;
pub mod rows;
pub mod secrets;
pub mod table;
