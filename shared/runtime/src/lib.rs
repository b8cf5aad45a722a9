//! What several of slotkeeper's functions need: the app, Lambda's glue, and reading the registry and the wallet.

mod app;
pub mod inventory;
pub mod lambda;
pub mod listings;
pub mod logging;
pub mod registry;
pub mod sets;

pub use self::app::{App, KeyInquiry, KeySource, Services, SystemClock};
