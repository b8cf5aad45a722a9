//! The answers to `history`, `events`, `retired` and `deals list`: one page of rows each.

use serde::{Deserialize, Serialize};
use slotkeeper_domain::{
    checks::deal::{Deal, EndedSet},
    index::{Event, Position},
    runs::record::RunRecord,
};

use crate::paging::Paged;

/// A page of past runs.
#[derive(Debug, Serialize, Deserialize)]
pub struct History {
    /// Newest first.
    pub runs: Vec<RunRecord>,
    /// The `after` of the next page, if there may be one.
    pub next: Option<String>,
}

/// A page of chain events.
#[derive(Debug, Serialize, Deserialize)]
pub struct Events {
    /// Newest first.
    pub events: Vec<Event>,
    /// Which blocks they cover.
    pub indexer: Position,
    /// The `after` of the next page, if there may be one.
    pub next: Option<String>,
}

/// A page of retired sets.
#[derive(Debug, Serialize, Deserialize)]
pub struct Retired {
    /// In id order.
    pub retired: Vec<EndedSet>,
    /// The `after` of the next page, if there may be one.
    pub next: Option<String>,
}

/// A page of Deal rows.
#[derive(Debug, Serialize, Deserialize)]
pub struct Deals {
    /// Newest first.
    pub deals: Vec<Deal>,
    /// The `after` of the next page, if there may be one.
    pub next: Option<String>,
}

impl Paged for Events {
    type After = String;

    fn next(&self) -> Option<String> {
        self.next.clone()
    }

    fn append(&mut self, page: Self) {
        self.events.extend(page.events);
        self.next = page.next;
    }
}

impl Paged for Retired {
    type After = String;

    fn next(&self) -> Option<String> {
        self.next.clone()
    }

    fn append(&mut self, page: Self) {
        self.retired.extend(page.retired);
        self.next = page.next;
    }
}

impl Paged for Deals {
    type After = String;

    fn next(&self) -> Option<String> {
        self.next.clone()
    }

    fn append(&mut self, page: Self) {
        self.deals.extend(page.deals);
        self.next = page.next;
    }
}
