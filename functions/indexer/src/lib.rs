//! The indexer: stores the contracts' events for the payer's data sets, and checks them against the
//! contracts' state.
//!
//! One invocation is a *pass*. The *cursor* is the one row that says how far the index has come. A
//! pass takes these steps:
//!
//! 1. `rewind` deletes the rows of blocks that a reorg has replaced.
//! 2. `follow` reads the logs up to the head and stores the payer's events. If the node has dropped
//!    the next block, `retention` finds the oldest that it still has, and `adopt` reads the payer's
//!    sets there.
//! 3. `check` compares the stored events with the contracts' state. Where they differ,
//!    `corrections` records the difference and `mend` reads the logs again.
//! 4. `seal` adds the events of final, checked blocks to each provider's totals.
//!
//! A pass may die at any point or overlap another. Each of its writes is conditional on the cursor
//! that it read, so of two passes one goes on and the other stops. Work that takes many requests
//! keeps its place in the cursor, so passes that each get only a few still finish it. A pass that
//! is behind and gets nowhere fails.

mod adopt;
mod check;
mod corrections;
mod events;
mod follow;
mod mend;
mod pass;
mod ranges;
mod retention;
mod retry;
mod rewind;
mod seal;
mod window;

use std::time::Duration;

use lambda_runtime::LambdaEvent;
use serde_json::Value;
use slotkeeper_domain::{
    failure::{Failure, Reason},
    time::Timestamp,
};
use slotkeeper_filecoin::node::NodeError;
use slotkeeper_runtime::{
    App,
    lambda::{self, Response},
};
use tracing::error;

pub use slotkeeper_domain::index::{Indexed, PassOutcome};

use self::pass::{Pass, Stop};

/// How long a pass may outlive its requests to the node, so that it learns which of them the
/// deadline cut off.
const GRACE: Duration = Duration::from_secs(2);

/// Takes any event as "index now".
pub async fn handle(app: &App, event: LambdaEvent<Value>) -> Response {
    let deadline = lambda::deadline(&event.context);
    match Box::pin(index(app, deadline)).await {
        Ok(indexed) => lambda::answer(&indexed),
        Err(failure) => {
            error!(event = "indexer_failed", fault = %failure.fault(), "{failure}");
            Err(lambda::diagnostic(failure))
        }
    }
}

/// Brings the index up to the node's head, or as near as `deadline` allows.
pub async fn index(app: &App, deadline: Timestamp) -> Result<Indexed, Failure> {
    let cutoff = deadline + GRACE;
    let Some(begun) = app.until(cutoff, Pass::begin(app, deadline)).await else {
        return Err(Failure::new(
            Reason::NodeTimedOut,
            "the node gave no head in time",
        ));
    };
    let mut pass = begun?;

    let ended = app.until(cutoff, Box::pin(run(&mut pass))).await;
    let ended = ended.unwrap_or_else(|| Err(NodeError::Deadline.into()));
    // A pass that failed has still learned something, and its failure is the one to report.
    let saved = pass.save_cursor().await;
    let outcome = match ended {
        Ok(outcome) => outcome,
        Err(Stop::Overtaken) => PassOutcome::Overtaken,
        Err(Stop::Failed(failure)) => outcome_despite(failure, &pass)?,
    };
    saved?;

    Ok(Indexed {
        outcome,
        head: pass.head.block.number,
        stored: pass.events_stored,
        mended: pass.events_mended,
        rewound_to: pass.rewound_to,
        indexer: pass.saved_cursor.position(app.now()),
    })
}

async fn run(pass: &mut Pass<'_>) -> Result<PassOutcome, Stop> {
    if pass.head.block.number < pass.last_indexed() {
        return Ok(PassOutcome::NodeBehind);
    }
    let rewind = pass.rewind().await?;
    pass.follow(rewind.read_from()).await?;
    pass.check_and_seal().await?;
    Ok(PassOutcome::CaughtUp)
}

/// Running out of time or into a rate limit is a failure only for a pass that is behind and has got
/// nowhere.
fn outcome_despite(failure: Failure, pass: &Pass<'_>) -> Result<PassOutcome, Failure> {
    let interruption = match failure.reason {
        Reason::NodeThrottled => PassOutcome::Throttled,
        _ if failure.timed_out => PassOutcome::OutOfTime,
        _ => return Err(failure),
    };
    if pass.newest_checkpoint() == Some(pass.head.block) {
        return Ok(PassOutcome::CaughtUp);
    }
    if pass.has_progressed {
        return Ok(interruption);
    }
    let last = pass.last_indexed();
    let message = format!("the index got no further than block {last}: {failure}");
    Err(failure.reworded(message))
}
