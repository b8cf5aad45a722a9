//! What the indexer keeps, and what it decides: events, the sets that it follows, proving totals, how far it has come,
//! how much it asks a node for, and whether the answers agree with the contracts' state.

mod checks;
mod compare;
mod cursor;
mod event;
mod ledger;
mod mend;
mod pass;
mod position;
mod ranges;
mod reach;

pub use self::{
    checks::{Checks, Rereading, StateCheck},
    compare::{Before, Comparison, Correction, Difference, SetState},
    cursor::{Block, Cursor, FINALITY, Rewind},
    event::{Event, Fact, FollowedSet, LoggedFact, attribute},
    ledger::{Ledger, Ledgers, ProvingRules},
    mend::{Reread, mended},
    pass::{Indexed, PassOutcome},
    position::{Gap, GapCause, Position},
    ranges::Ranges,
    reach::{Refusal, Search},
};
