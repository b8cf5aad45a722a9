//! The answers to slotkeeper's commands, and the HTML pages made from them.
//!
//! The console fills these types in, and the CLI shows them. Their JSON is what a script sees, so
//! renaming a field is a breaking change. Nothing here reads or writes anything outside memory.

mod answer;
pub mod doctor;
pub mod holds;
pub mod lists;
pub mod page;
pub mod paging;
pub mod plan;
pub mod runs;
pub mod status;

pub use self::answer::{Answer, FromAnswer};
