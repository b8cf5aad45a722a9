//! The settings that make one node differ from another: its software, its limits and its faults.
//!
//! A test can change them at any time. The control API shows and takes the same fields as JSON.

use serde::{Deserialize, Serialize};

use crate::contracts::BLOCK_GAS_LIMIT;

/// How the node behaves. The defaults are those of a Lotus archive node that is in sync and has no
/// rate limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    /// Its software.
    pub kind: NodeKind,
    /// Whether it closes connections without answering. The control API still answers.
    pub down: bool,
    /// How many requests it takes in any 60 seconds of the sandbox's clock. The others get HTTP
    /// 429.
    pub requests_per_minute: Option<u32>,
    /// How many epochs its `latest` is behind the chain.
    pub lag: u64,
    /// How many epochs back it serves state, blocks and logs.
    pub lookback: Option<u64>,
    /// The gas of one `eth_call`. A call costs 4 million, plus 200,000 for each word that it
    /// returns.
    pub call_gas: u64,
    /// The greatest `toBlock - fromBlock` of `eth_getLogs`.
    pub max_log_range: u64,
    /// The most results of `eth_getLogs`.
    pub max_logs: usize,
    /// The oldest block whose logs it has not pruned.
    pub first_indexed: u64,
    /// Whether Lotus has yet to index the latest block's logs whenever it is asked.
    pub indexes_late: bool,
    /// An `eth_getLogs` over more blocks than this, both ends counted, is never answered.
    pub slow_log_range: Option<u64>,
    /// It cuts the result of `eth_getLogs` to this many logs, with no error.
    pub silent_log_cap: Option<usize>,
    /// Whether `eth_getLogs` lists each log twice.
    pub repeats_logs: bool,
    /// The first and the last of the blocks whose logs `eth_getLogs` leaves out, with no error.
    pub omits_logs: Option<(u64, u64)>,
}

impl Default for Node {
    fn default() -> Self {
        Self {
            kind: NodeKind::default(),
            down: false,
            requests_per_minute: None,
            lag: 0,
            lookback: None,
            call_gas: BLOCK_GAS_LIMIT,
            max_log_range: 2880,
            max_logs: 10_000,
            first_indexed: 0,
            indexes_late: false,
            slow_log_range: None,
            silent_log_cap: None,
            repeats_logs: false,
            omits_logs: None,
        }
    }
}

/// What answers at the node's URL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NodeKind {
    /// Lotus.
    #[default]
    Lotus,
    /// Forest. It runs a call with `block.number` one above the block asked for, on that block's
    /// state and time.
    Forest,
    /// A pool, in which each request goes to one of the two. The seed decides which.
    Mixed,
}

/// What serves one request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Software {
    Lotus,
    Forest,
}
