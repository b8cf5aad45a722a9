//! What several of slotkeeper's functions need: the app, Lambda's glue, and reading the provider
//! registry and the payer's sets.

mod app;
pub mod audit;
pub mod ended;
pub mod inventory;
pub mod lambda;
pub mod listings;
pub mod logging;
pub mod registry;
mod schedules;
pub mod sets;

pub use self::app::{App, KeyInquiry, KeySource, Services, SystemClock};
