//! Each kind of row: its key, and the reads and writes that keep its guarantees.
//!
//! The rows' types are the domain's, and the folders here are named like its folders:
//!
//! | Folder | Rows |
//! |---|---|
//! | `slots` | the inventory of the payer's data sets |
//! | `checks` | deals, their pieces and placements, ended sets, and IPNI's health |
//! | `money` | the daily counts against the caps, and the outbox of transactions |
//! | `fleet` | providers, the last refresh of the registry, and operators' pauses and blocks |
//! | `runs` | schedules, leases with providers' states, run records, and the stack's health |
//! | `index` | the indexer's cursor, events, followed sets and ledgers |
//!
//! # Adding a kind of row
//!
//! 1. Define its type in the domain, with `Serialize` and `Deserialize`. Its fields become
//!    attributes, so none may have a name from [`schema`](crate::table::schema).
//! 2. Add a file to the folder of its subject, with a constant for a partition name that no other
//!    row uses. `fleet/providers.rs` is a short one to copy.
//! 3. Implement [`Row`](crate::table::Row). Build the key from what the row is about, so that
//!    writing it twice leaves one row, and pass numbers through [`ordered`](crate::table::ordered)
//!    if they must sort. Add `list_position` to read it by time, and `expires` if it may be
//!    deleted. If there is only one such row, implement [`Single`](crate::table::Single) in the
//!    folder's `mod.rs` instead.
//! 4. Add its reads and conditional writes as methods of [`Table`](crate::table::Table), so that no
//!    DynamoDB expression is written outside this crate. A method that returns a
//!    [`Write`](crate::table::Write) lets its caller put that in a transaction with others.
//! 5. Check in `template.yaml` that the role of each function that uses it allows those requests.
//!    The roles differ in which actions and which indexes they allow.
//!
//! The table's definition does not change. Partition names, keys and field names are stored, so
//! changing one later leaves the old rows behind.

mod checks;
mod fleet;
mod index;
mod money;
mod runs;
mod slots;

pub use self::{
    checks::SetWithDeals,
    fleet::provider_key,
    index::EventsOf,
    runs::{Acquired, Lease, LeaseOwner, run_key},
};
