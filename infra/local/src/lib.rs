//! The AWS side of slotkeeper in one process: emulators of DynamoDB and SQS, and what Lambda does
//! around them.
//!
//! The functions reach the emulators through the real SDK clients, so they run the same code as
//! they do on AWS.

mod dynamodb;
mod emulators;
mod invocation;
mod message;
mod poller;
mod sqs;

pub use self::{
    emulators::Emulators,
    invocation::{deadline, event, request_id},
    message::Message,
    poller::Poller,
    sqs::MAX_RECEIVES,
};
