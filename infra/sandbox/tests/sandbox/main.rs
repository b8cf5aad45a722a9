//! Shows, over real HTTP, that the sandbox is as strict as what it stands in for.

mod admin;
mod client;
mod contracts;
mod control;
mod forest;
mod ipni;
mod logs;
mod node;
mod prices;
mod providers;
mod proving;
mod rate_limit;
mod retrieval;
mod troubles;
mod vectors;
