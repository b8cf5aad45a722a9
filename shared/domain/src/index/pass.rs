//! The result of one pass of the indexer, which the indexer and the `index` command both return.

use serde::{Deserialize, Serialize};

use super::position::Position;
use crate::ids::Epoch;

/// What one pass did.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Indexed {
    /// How it ended.
    pub outcome: PassOutcome,
    /// The node's head.
    pub head: Epoch,
    /// How many events it stored.
    pub stored: usize,
    /// How many of those the node had left out of earlier answers.
    pub mended: usize,
    /// The first block that it took back, if it met a reorg or the rows of a pass that died.
    pub rewound_to: Option<Epoch>,
    /// Where it left the index.
    pub indexer: Position,
}

/// How a pass ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PassOutcome {
    /// The index has reached the head.
    CaughtUp,
    /// The time ran out after some progress, and the next pass goes on.
    OutOfTime,
    /// The node's rate limit stopped it after some progress, and the next pass goes on.
    Throttled,
    /// Another pass is at work.
    Overtaken,
    /// The node's head is below the index. That is no evidence of a reorg, so nothing was changed.
    NodeBehind,
}
