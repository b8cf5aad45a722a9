//! Each kind of row: its key, and the reads and writes that keep its guarantees.

mod deals;
mod holdings;
mod index;
mod leases;
mod placements;
mod providers;
mod runs;
mod schedules;
mod spending;
mod wallet;

use slotkeeper_domain::{
    controls::Controls,
    discovery::IpniHealth,
    fleet::{Fleet, Health},
    outbox::Outbox,
};

pub use self::{
    deals::SetWithDeals,
    index::EventsOf,
    leases::{Acquired, Holder, Lease},
    providers::provider_key,
    runs::run_key,
};
use crate::table::Single;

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
