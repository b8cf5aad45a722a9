//! Every request failed, unanswered or fatal in turn, and days of mixed faults. `docs/guarantees.md` says what for.

mod blame_days;
mod check_days;
mod check_scenarios;
mod indexer;
mod matrix;
mod real_network;
mod simulation;
mod slot_days;
mod slot_scenarios;
