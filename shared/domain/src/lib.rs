//! Ids, slots, settings, schedule arithmetic and the planner of slotkeeper.
//!
//! Nothing here does I/O, reads a clock or knows AWS: callers pass in what they saw and get back what to do.

pub mod account;
pub mod approval;
pub mod controls;
pub mod deal;
pub mod derive;
pub mod discovery;
pub mod failure;
pub mod fleet;
pub mod gauges;
pub mod ids;
pub mod import;
pub mod index;
pub mod job;
pub mod limits;
pub mod maintenance;
pub mod money;
pub mod outbox;
pub mod pace;
pub mod plan;
pub mod polling;
pub mod provider;
pub mod run;
pub mod schedule;
pub mod settings;
pub mod slot;
pub mod state;
pub mod surplus;
pub mod text;
pub mod time;
pub mod trim;
