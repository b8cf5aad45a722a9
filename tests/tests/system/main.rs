//! Tests of the whole product. Each invokes the functions' entry points as Lambda does, and checks
//! the result on the chain and in the table.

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
