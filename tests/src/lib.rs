//! The harness of the system tests, the fault tests and the simulations.
//!
//! A test describes what it needs in a [`Setup`], and gets a [`World`]: the real entry points of
//! the four functions, running against the sandbox (a simulated chain and providers) and emulators
//! of DynamoDB and SQS. Time is a [`TestClock`], so waiting costs nothing. Every request can be
//! seen as a [`Call`], and made to go wrong with an [`Injection`].

mod clock;
mod invariants;
mod logs;
mod tap;
mod world;

pub use self::{
    clock::TestClock,
    tap::{Call, Injection, Service},
    world::{Ending, Invocation, Setup, Workers, World},
};
