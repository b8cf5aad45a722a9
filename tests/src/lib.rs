//! What the system tests stand on: the real entry points, on the sandbox and the emulators, under a virtual clock.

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
