//! Each kind of row: its key, and the reads and writes that keep its guarantees.

mod deals;
mod ended_sets;
mod index;
mod leases;
mod placements;
mod providers;
mod record_end;
mod runs;
mod schedules;
mod spending;
mod stored_pieces;
mod wallet;

use slotkeeper_domain::{
    checks::discovery::IpniHealth,
    fleet::{Fleet, controls::Controls},
    money::outbox::Outbox,
    runs::health::Health,
};

use crate::table::Single;

pub use self::{
    ended_sets::SetWithDeals,
    index::EventsOf,
    leases::{Acquired, Lease, LeaseOwner},
    providers::provider_key,
    runs::run_key,
};

impl Single for Fleet {
    const NAME: &str = "fleet";
}

impl Single for Health {
    const NAME: &str = "health";
}

impl Single for Controls {
    const NAME: &str = "controls";
}

impl Single for IpniHealth {
    const NAME: &str = "ipni";
}

impl Single for Outbox {
    const NAME: &str = "outbox";
}
