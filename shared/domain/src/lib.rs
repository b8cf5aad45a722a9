//! Ids, slots, settings, schedule arithmetic and the planner of slotkeeper.
//!
//! Nothing here does I/O, reads a clock or knows AWS: callers pass in what they saw and get back what to do.

pub mod checks;
pub mod failure;
pub mod fleet;
pub mod ids;
pub mod index;
pub mod job;
pub mod money;
pub mod natural_key;
pub mod runs;
pub mod settings;
pub mod slots;
pub mod text;
pub mod time;
