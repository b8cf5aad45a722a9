//! What the indexer keeps and decides while it reads the contracts' logs about the payer's sets.
//!
//! Logs become [`Event`]s, and the [`Cursor`] says which blocks have been read. Nodes can leave
//! logs out, so each run of blocks is compared with the contracts' state, and read again if it
//! differs. Once blocks are final and compared they are *sealed*: their proofs and faults are added
//! to each provider's [`Ledger`], and no rollback touches them again.

mod attribute;
mod block;
mod checks;
mod compare;
mod correction;
mod cursor;
mod event;
mod ledger;
mod mend;
mod pass;
mod position;
mod ranges;
mod retention;

pub use self::{
    attribute::{LoggedFact, attribute},
    block::{Block, FINALITY},
    checks::{Checks, Rereading, StateCheck},
    compare::{Before, Comparison, SetState},
    correction::{Correction, Difference},
    cursor::{Cursor, Rewind},
    event::{Event, Fact, FollowedSet},
    ledger::{Ledger, Ledgers, ProvingRules},
    mend::{Reread, mended},
    pass::{Indexed, PassOutcome},
    position::{Gap, GapCause, Position},
    ranges::Ranges,
    retention::{Refusal, Search},
};
