//! Shows that the product recovers from faults, in two ways. The fault matrix repeats a piece of
//! work with each of its requests failed, unanswered or fatal in turn. The simulations run days of
//! mixed faults, chosen from a seed. `docs/guarantees.md` lists the guarantees that they test.

mod blame_days;
mod check_days;
mod check_scenarios;
mod indexer;
mod matrix;
mod real_network;
mod simulation;
mod slot_days;
mod slot_scenarios;
