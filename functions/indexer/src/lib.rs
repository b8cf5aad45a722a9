//! The indexer: follows the contracts' logs for the payer's sets, and checks them against the contracts' state.
//!
//! A pass may die at any point or overlap another. Each of its writes is conditional on the cursor that it read, so
//! of two passes one goes on and the other stops. Work that takes many requests keeps its place in the cursor, so
//! passes that each get only a few still finish it. A pass that is behind and gets nowhere fails.

mod adopt;
mod check;
mod evidence;
mod follow;
mod mend;
mod ranges;
mod reach;
mod rewind;
mod seal;

use std::time::Duration;

use lambda_runtime::LambdaEvent;
use serde_json::Value;
use slotkeeper_aws::table::{Write, Written};
use slotkeeper_domain::{
    failure::{Failure, Reason},
    ids::Epoch,
    index::{Cursor, FINALITY},
    time::Timestamp,
};
use slotkeeper_filecoin::{
    chain::{At, Chain},
    history::ChainHead,
    node::NodeError,
};
use slotkeeper_runtime::{
    App,
    lambda::{self, Response},
};
use tracing::error;

pub use slotkeeper_domain::index::{Indexed, PassOutcome};

/// How long a pass may outlive its requests to the node, so that it learns which of them the deadline cut off.
const GRACE: Duration = Duration::from_secs(2);
/// How often an old block is asked for before it counts as refused. The nodes of a pool keep different amounts.
const TRIES: usize = 4;

struct Pass<'a> {
    app: &'a App,
    deadline: Timestamp,
    chain: Chain,
    head: ChainHead,
    /// As it is stored, with notes that no row depends on. Those go with the next write, or when the pass ends.
    cursor: Cursor,
    /// As it is stored.
    saved: Cursor,
    has_progressed: bool,
    stored: usize,
    mended: usize,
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
    let logged = indexed.inspect_err(
        |failure| error!(event = "indexer_failed", fault = %failure.fault(), "{failure}"),
    );
    lambda::answer(&logged.map_err(lambda::diagnostic)?)
}

/// Brings the index up to the node's head, or as near as `deadline` allows.
pub async fn index(app: &App, deadline: Timestamp) -> Result<Indexed, Failure> {
    let silent = || {
        Err(Failure::new(
            Reason::NodeTimedOut,
            "the node gave no head in time",
        ))
    };
    let mut pass = app
        .until(deadline + GRACE, Pass::begin(app, deadline))
        .await
        .unwrap_or_else(silent)?;
    let ended = app.until(deadline + GRACE, Box::pin(pass.run())).await;
    let ended = ended.unwrap_or_else(|| Err(NodeError::Deadline.into()));
    let noted = pass.save_notes().await;
    let outcome = pass.outcome(ended)?;
    noted?;
    Ok(Indexed {
        outcome,
        head: pass.head.block.number,
        stored: pass.stored,
        mended: pass.mended,
        rewound_to: pass.rewound_to,
        indexer: pass.saved.position(app.now()),
    })
}

/// Makes a read of old state again while the node refuses it.
async fn insist<T, F: Future<Output = Result<T, Failure>>>(
    read: impl Fn() -> F,
) -> Result<T, Failure> {
    for _ in 1..TRIES {
        match read().await {
            Err(failure) if failure.reason == Reason::NodeRefused => {}
            answer => return answer,
        }
    }
    read().await
}

impl<'a> Pass<'a> {
    async fn begin(app: &'a App, deadline: Timestamp) -> Result<Self, Failure> {
        let cursor = match app.table.single::<Cursor>().await? {
            Some(cursor) => cursor,
            None => {
                let chain = app.discover(deadline).await?;
                Cursor::new(
                    chain.contracts(),
                    chain.read(At::Head, chain.proving_rules()).await?.1,
                )
            }
        };
        let indexed = cursor.contracts.fwss;
        let configured = app.settings.network.fwss;
        if indexed != configured {
            let why = format!(
                "the table indexes the FWSS at {indexed}; the one at {configured} needs a table of its own"
            );
            return Err(Failure::new(Reason::Settings, why));
        }
        let chain = app.chain(cursor.contracts, deadline).await?;
        Ok(Self {
            app,
            deadline,
            head: chain.latest_block().await?,
            chain,
            saved: cursor.clone(),
            cursor,
            has_progressed: false,
            stored: 0,
            mended: 0,
            rewound_to: None,
        })
    }

    async fn run(&mut self) -> Result<PassOutcome, Stop> {
        if self.head.block.number < self.cursor.next().minus(1) {
            return Ok(PassOutcome::NodeBehind);
        }
        let from = self.rewind().await?.read_from();
        self.follow(from).await?;
        self.check_and_seal().await?;
        Ok(PassOutcome::CaughtUp)
    }

    /// Running out of time or into a rate limit is a failure only for a pass that is behind and has got nowhere.
    fn outcome(&self, ended: Result<PassOutcome, Stop>) -> Result<PassOutcome, Failure> {
        let failure = match ended {
            Ok(outcome) => return Ok(outcome),
            Err(Stop::Overtaken) => return Ok(PassOutcome::Overtaken),
            Err(Stop::Failed(failure)) => failure,
        };
        let interruption = match failure.reason {
            Reason::NodeThrottled => PassOutcome::Throttled,
            _ if failure.timed_out => PassOutcome::OutOfTime,
            _ => return Err(failure),
        };
        if self.cursor.checkpoints().next() == Some(self.head.block) {
            return Ok(PassOutcome::CaughtUp);
        }
        if self.has_progressed {
            return Ok(interruption);
        }
        let message = format!(
            "the index got no further than block {}: {failure}",
            self.cursor.next().minus(1)
        );
        Err(failure.reworded(message))
    }

    fn final_before(&self) -> Epoch {
        self.head.block.number.minus(FINALITY)
    }

    /// Makes `writes` and the cursor `next` visible together.
    async fn commit(&mut self, writes: &[Write], next: Cursor) -> Result<(), Stop> {
        match self
            .app
            .table
            .move_cursor(&mut self.saved, writes, next)
            .await?
        {
            Written::All => {
                self.cursor = self.saved.clone();
                Ok(())
            }
            Written::Refused(_) => Err(Stop::Overtaken),
        }
    }

    /// Keeps what the pass has learned since its last write, unless it has left a write half done or was overtaken.
    async fn save_notes(&mut self) -> Result<(), Failure> {
        if self.cursor == self.saved || self.cursor.revision != self.saved.revision {
            return Ok(());
        }
        match self.commit(&[], self.cursor.clone()).await {
            Ok(()) | Err(Stop::Overtaken) => Ok(()),
            Err(Stop::Failed(failure)) => Err(failure),
        }
    }
}
