//! The entry points, driven as Lambda drives them, and judged by the chain and the table.

mod blame;
mod console;
mod deals;
mod duplicates;
mod guards;
mod ids;
mod import;
mod indexer;
mod ipni;
mod node;
mod page;
mod piece_cleanup;
mod providers;
mod queue;
mod repair;
mod requests;
mod retrievals;
mod slots;
mod stored;
mod template;
mod untrusted;
