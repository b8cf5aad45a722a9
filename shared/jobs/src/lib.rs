//! What each of slotkeeper's functions does: observe, plan, act, record.
//!
//! [`scheduler::handle`], [`handler::handle`], [`indexer::handle`] and [`console::handle`] are the entry points. Lambda
//! and the CLI call the same ones, with an [`App`] whose clients point at AWS or at emulators.

mod app;
mod checks;
pub mod console;
mod fleet;
pub mod handler;
pub mod indexer;
mod inventory;
pub mod lambda;
pub mod logging;
mod observe;
mod register;
mod retire;
mod run;
pub mod scheduler;
mod slots;
mod submit;
mod terminate;
mod wait;

pub use self::app::{App, KeySource, Services, SystemClock};
