//! The console: every operator command, for the AWS console and the CLI alike.
//!
//! [`execute`] takes a typed [`Command`] and gives a typed answer or a [`CommandError`]. The CLI
//! calls it directly for its embedded stack. On AWS, [`handle`] wraps it in JSON.

mod arguments;
pub mod commands;
mod enqueue;
mod error;
mod lambda;
mod request;

pub use self::{
    commands::{Command, execute},
    error::CommandError,
    lambda::{BAD_REQUEST, handle, serve_lambda},
    request::Request,
};
