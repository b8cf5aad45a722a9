//! Answers as text for a terminal.
//!
//! Each function takes a typed answer and returns a string. Text that a provider or an operator
//! wrote is made printable first, so it cannot control the terminal.

mod approval;
mod doctor;
mod funds;
mod grid;
mod holds;
mod index;
mod lists;
mod plan;
mod runs;
mod status;
mod surplus;
mod text;

pub use self::{
    doctor::diagnosis,
    grid::grid,
    holds::holds,
    index::{events, indexed},
    lists::{deals, imported, retired},
    plan::forecast,
    runs::{history, outcomes, queued, run_line},
    status::status,
    surplus::retiring,
    text::printable,
};
