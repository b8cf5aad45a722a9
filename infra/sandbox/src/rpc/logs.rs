//! `eth_getLogs`, in three steps: check the range, apply the limits of Lotus or Forest, and apply
//! the faults that the node is set to have.
//!
//! Lotus lists the oldest block first, and Forest the newest.

use std::cmp::Reverse;

use alloy::{
    eips::BlockNumberOrTag,
    rpc::types::{Filter, FilterBlockOption, Log},
};
use serde_json::json;

use super::{
    context::Rpc,
    error::{Answer, Error},
    node::Software,
};
use crate::chain::Receipt;

/// Forest sends only the outermost part of an error, so these stand for every cause.
const FOREST_BAD_FILTER: &str = "failed to parse events for filter";
const FOREST_NO_EVENTS: &str = "failed to get events for filter";

impl Rpc<'_> {
    pub(super) fn logs(&mut self, filter: &Filter) -> Answer {
        let (from, to) = self.range(filter)?;
        if let Some(blocks) = self.node.slow_log_range
            && to - from >= blocks
        {
            self.hangs = true;
        }

        let all = self
            .chain
            .receipts(from..=to)
            .flat_map(|receipt| self.logs_of(receipt));
        let matching = all.filter(|log| filter.matches(&log.inner)).collect();
        let logs = match self.software {
            Software::Lotus => self.as_lotus(matching, from)?,
            Software::Forest => self.as_forest(matching, from)?,
        };
        Ok(json!(self.apply_faults(logs)))
    }

    pub(super) fn logs_of(&self, receipt: &Receipt) -> impl Iterator<Item = Log> {
        let block_hash = self.chain.hash(receipt.block);
        receipt
            .logs
            .iter()
            .zip(receipt.first_log as u64..)
            .map(move |(log, index)| Log {
                inner: log.clone(),
                block_hash: Some(block_hash),
                block_number: Some(receipt.block),
                transaction_hash: Some(receipt.transaction.hash),
                transaction_index: Some(receipt.index as u64),
                log_index: Some(index),
                ..Log::default()
            })
    }

    /// The first and the last block of the filter, if the node serves that range.
    fn range(&self, filter: &Filter) -> Answer<(u64, u64)> {
        let (from, to) = self.bounds(filter)?;
        let Some(range) = to.checked_sub(from) else {
            return Err(self.bad_filter(format!(
                "invalid epoch range: to block ({to}) must be after from block ({from})"
            )));
        };
        let limit = self.node.max_log_range;
        if range > limit {
            return Err(Error::new(
                -32005,
                format!("block range exceeds maximum of {limit} (got {range})"),
            ));
        }
        if to > self.latest() {
            return Err(Error::other(
                "events for the requested block are not yet available",
            ));
        }
        self.check_lookback(from)?;
        Ok((from, to))
    }

    fn bounds(&self, filter: &Filter) -> Answer<(u64, u64)> {
        match filter.block_option {
            FilterBlockOption::AtBlockHash(hash) => {
                let height = self.resolve(hash.into())?;
                Ok((height, height))
            }
            FilterBlockOption::Range {
                from_block,
                to_block,
            } => Ok((self.bound(from_block)?, self.bound(to_block)?)),
        }
    }

    fn bound(&self, tag: Option<BlockNumberOrTag>) -> Answer<u64> {
        match tag.unwrap_or_default() {
            BlockNumberOrTag::Number(height) => Ok(height),
            BlockNumberOrTag::Latest => Ok(self.latest()),
            BlockNumberOrTag::Earliest => Ok(0),
            other => {
                Err(self.bad_filter(format!("invalid block height: {other} is not a hex number")))
            }
        }
    }

    fn bad_filter(&self, cause: String) -> Error {
        match self.software {
            Software::Lotus => Error::other(cause),
            Software::Forest => Error::other(FOREST_BAD_FILTER),
        }
    }

    fn as_lotus(&self, mut logs: Vec<Log>, from: u64) -> Answer<Vec<Log>> {
        let first = self.node.first_indexed;
        let last = self.latest().saturating_sub(self.node.indexes_late.into());
        // Lotus looks at what its index covers only when it has found nothing.
        if logs.iter().any(|log| is_within(log, first, last)) {
            logs.retain(|log| is_within(log, first, last));
        } else if from < first {
            return Err(Error::other(format!(
                "tipset at height {from} not found in index"
            )));
        }
        if logs.len() > self.node.max_logs {
            return Err(Error::other(
                "filter matches too many events, try a more restricted filter",
            ));
        }
        Ok(logs)
    }

    /// Forest has no index. It walks back from the newest block, and lets a single block exceed the
    /// limit.
    fn as_forest(&self, mut logs: Vec<Log>, from: u64) -> Answer<Vec<Log>> {
        let pruned = from < self.node.first_indexed || self.is_beyond_lookback(from);
        let several_blocks = logs
            .iter()
            .any(|log| log.block_number != logs[0].block_number);
        if pruned || (several_blocks && logs.len() > self.node.max_logs) {
            return Err(Error::other(FOREST_NO_EVENTS));
        }
        logs.sort_by_key(|log| Reverse(log.block_number));
        Ok(logs)
    }

    /// What a faulty node does to an answer without saying so.
    fn apply_faults(&self, mut logs: Vec<Log>) -> Vec<Log> {
        if let Some((first, last)) = self.node.omits_logs {
            logs.retain(|log| !is_within(log, first, last));
        }
        if self.node.repeats_logs {
            logs = logs
                .into_iter()
                .flat_map(|log| [log.clone(), log])
                .collect();
        }
        if let Some(cap) = self.node.silent_log_cap {
            logs.truncate(cap);
        }
        logs
    }
}

fn is_within(log: &Log, first: u64, last: u64) -> bool {
    log.block_number
        .is_some_and(|block| (first..=last).contains(&block))
}
