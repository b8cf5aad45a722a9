//! Each provider's ledger: its proving totals over the blocks that are final.
//!
//! Current totals are the stored ledgers plus the events since, so reading them costs the same
//! however long the history is.

use slotkeeper_domain::{
    failure::Failure,
    index::{Cursor, Ledger, Ledgers},
    natural_key::Scope,
};

use crate::table::{Key, Range, Row, Select, Table};

const LEDGERS: &str = "ledgers";

impl Row for Ledger {
    fn key(&self, _: Scope) -> Key {
        Key::new(LEDGERS, format_args!("{:#x}", self.sp_address))
    }
}

impl Table {
    /// The stored ledgers of the providers whose addresses are in `range`.
    pub async fn ledgers(&self, range: Range) -> Result<Vec<Ledger>, Failure> {
        self.rows(Select::partition(LEDGERS).within(range)).await
    }

    /// The cursor, and the ledgers in `range` brought up to it. This reads no event that they
    /// already include.
    pub async fn current_ledgers(&self, range: Range) -> Result<(Cursor, Ledgers), Failure> {
        let read = |cursor| self.ledgers_at(cursor, range.clone());
        self.read_below_cursor(read).await
    }

    async fn ledgers_at(&self, cursor: Cursor, range: Range) -> Result<Ledgers, Failure> {
        let (stored, events) = tokio::try_join!(
            self.ledgers(range),
            self.unsealed_events(&cursor, cursor.next())
        )?;
        Ok(Ledgers::new(&stored, &events))
    }
}
