//! The indexer: follows the contracts' logs for the payer's sets.
//!
//! A pass may die at any point or overlap another. Each of its writes is conditional on the cursor that it read, so
//! of two passes one goes on and the other stops.

mod follow;
mod rewind;
mod seal;

use lambda_runtime::LambdaEvent;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use slotkeeper_aws::table::{Write, Written};
use slotkeeper_domain::{
    ids::Epoch,
    index::{Cursor, Position},
    run::{Failure, Reason},
    time::Timestamp,
};
use slotkeeper_filecoin::{
    chain::{At, Chain},
    history::Head,
    node::NodeError,
};
use tracing::error;

use crate::{
    App,
    lambda::{self, Response},
};

/// What one pass did.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Indexed {
    /// How it ended.
    pub outcome: Outcome,
    /// The node's head.
    pub head: Epoch,
    /// How many events it stored.
    pub stored: usize,
    /// The first block that it took back, if it met a reorg or the rows of a pass that died.
    pub rewound_to: Option<Epoch>,
    /// Where it left the index.
    pub indexer: Position,
}

/// How a pass ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The index has reached the head.
    CaughtUp,
    /// The time ran out, and the next pass goes on.
    OutOfTime,
    /// Another pass is at work.
    Overtaken,
    /// The node's head is below the index. That is no evidence of a reorg, so nothing was changed.
    NodeBehind,
}

struct Pass<'a> {
    app: &'a App,
    deadline: Timestamp,
    chain: Chain,
    head: Head,
    /// As it is stored.
    cursor: Cursor,
    stored: usize,
    rewound_to: Option<Epoch>,
}

/// Why a pass stops short.
enum Stop {
    Overtaken,
    Failed(Failure),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<NodeError> for Stop {
    fn from(error: NodeError) -> Self {
        Self::Failed(error.into())
    }
}

/// Takes any event as "index now".
pub async fn handle(app: &App, event: LambdaEvent<Value>) -> Response {
    let indexed = Box::pin(index(app, lambda::deadline(&event.context))).await;
    let logged = indexed.inspect_err(|failure| error!(event = "indexer_failed", fault = %failure.fault(), "{failure}"));
    lambda::answer(&logged.map_err(lambda::diagnostic)?)
}

/// Brings the index up to the node's head, or as near as `deadline` allows.
pub(crate) async fn index(app: &App, deadline: Timestamp) -> Result<Indexed, Failure> {
    let silent = || Err(Failure::new(Reason::NodeTimedOut, "the node gave no head in time"));
    let mut pass = app.until(deadline, Pass::begin(app, deadline)).await.unwrap_or_else(silent)?;
    let outcome = match app.until(deadline, pass.run()).await {
        Some(Ok(outcome)) => outcome,
        Some(Err(Stop::Overtaken)) => Outcome::Overtaken,
        Some(Err(Stop::Failed(failure))) if failure.timed_out => Outcome::OutOfTime,
        Some(Err(Stop::Failed(failure))) => return Err(failure),
        None => Outcome::OutOfTime,
    };
    let Pass { head, cursor, stored, rewound_to, .. } = pass;
    Ok(Indexed { outcome, head: head.block.number, stored, rewound_to, indexer: cursor.position() })
}

impl<'a> Pass<'a> {
    async fn begin(app: &'a App, deadline: Timestamp) -> Result<Self, Failure> {
        let cursor = match app.table.single::<Cursor>().await? {
            Some(cursor) => cursor,
            None => {
                let chain = app.discover(deadline).await?;
                Cursor::new(chain.contracts(), chain.read(At::Head, chain.proving_rules()).await?.1)
            }
        };
        let (indexed, configured) = (cursor.contracts.fwss, app.settings.network.fwss);
        if indexed != configured {
            let why =
                format!("the table indexes the FWSS at {indexed}; the one at {configured} needs a table of its own");
            return Err(Failure::new(Reason::Settings, why));
        }
        let chain = app.chain(cursor.contracts, deadline).await?;
        Ok(Self { app, deadline, head: chain.latest_block().await?, chain, cursor, stored: 0, rewound_to: None })
    }

    async fn run(&mut self) -> Result<Outcome, Stop> {
        if self.head.block.number < self.cursor.next().minus(1) {
            return Ok(Outcome::NodeBehind);
        }
        let from = self.rewind().await?.read_from();
        self.follow(from).await?;
        self.seal_if_due().await?;
        Ok(Outcome::CaughtUp)
    }

    /// Makes `writes` and the cursor `next` visible together.
    async fn commit(&mut self, writes: &[Write], next: Cursor) -> Result<(), Stop> {
        match self.app.table.move_cursor(&mut self.cursor, writes, next).await? {
            Written::All => Ok(()),
            Written::Refused(_) => Err(Stop::Overtaken),
        }
    }
}
