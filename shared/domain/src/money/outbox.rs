//! The order and price of the transactions that the payer's wallet sends itself.
//!
//! Any number of runs share one outbox through the table. Each that waits on a transaction also pushes along those
//! with lower nonces, so a run that dies leaves no nonce stuck.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    ids::DataSetId,
    time::{MINUTE, Timestamp},
};

/// How often a transaction's tip is raised, which bounds it at about six times the first.
const MAX_RAISES: u32 = 8;

/// Longer than any run, so a transaction that nobody has asked for in this time has been given up.
const ABANDONED_AFTER: Duration = MINUTE.saturating_mul(15);

/// The wallet's transactions that are not known to be mined, lowest nonce first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outbox {
    /// The transactions.
    pub pending: Vec<Termination>,
}

/// A call of `terminateService`. Signing is deterministic, so these fields fix its bytes and its hash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Termination {
    /// The wallet's nonce.
    pub nonce: u64,
    /// The set to end.
    pub set: DataSetId,
    /// The gas limit.
    pub gas: u64,
    /// What it offers.
    pub fees: GasFees,
    /// When a run last asked for it.
    pub wanted_at: Timestamp,
    /// When it was last priced.
    pub priced_at: Timestamp,
    /// How often its price was raised.
    pub raises: u32,
}

/// An EIP-1559 offer, in attoFIL per unit of gas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GasFees {
    /// The most that it pays in all.
    pub max: u64,
    /// What goes to the block's producer.
    pub tip: u64,
}

/// What the node says of the wallet and the fee market.
#[derive(Clone, Copy, Debug)]
pub struct FeeMarket {
    /// The lowest nonce that is not mined.
    pub mined: u64,
    /// The lowest nonce that is neither mined nor waiting at the node, whoever sent it.
    pub next: u64,
    /// A fair offer now.
    pub fees: GasFees,
}

impl Outbox {
    /// Makes sure that a termination of `set` is on its way, and re-prices what has waited longer than `patience`.
    ///
    /// `gas` is `None` when a new termination would revert, as it does once the node holds one that will end the set.
    pub fn push(
        &mut self,
        set: DataSetId,
        gas: Option<u64>,
        market: FeeMarket,
        patience: Duration,
        now: Timestamp,
    ) {
        let mut pending: BTreeMap<_, _> = self
            .pending
            .drain(..)
            .map(|sent| (sent.nonce, sent))
            .collect();
        pending
            .values_mut()
            .filter(|sent| sent.set == set)
            .for_each(|ours| ours.wanted_at = now);
        // One that was given up before the node had it must not be sent now: its set may be wanted again.
        pending.retain(|&nonce, sent| {
            nonce >= market.mined && (nonce < market.next || now < sent.wanted_at + ABANDONED_AFTER)
        });

        // The first free nonce is taken for a new termination, and also when it is a gap that holds ours back.
        let free = (market.next.max(market.mined)..)
            .find(|nonce| !pending.contains_key(nonce))
            .unwrap_or_default();
        let ours = pending.values().find(|sent| sent.set == set);
        if let Some(gas) = gas.or(ours.map(|sent| sent.gas))
            && ours.is_none_or(|sent| sent.nonce > free)
        {
            let fees = market.fees;
            pending.insert(
                free,
                Termination {
                    nonce: free,
                    set,
                    gas,
                    fees,
                    wanted_at: now,
                    priced_at: now,
                    raises: 0,
                },
            );
        }
        for sent in pending
            .values_mut()
            .filter(|sent| sent.priced_at + patience <= now)
        {
            sent.reprice(market.fees, now);
        }
        self.pending = pending.into_values().collect();
    }

    /// What must be mined for `set` to end: its termination, and everything before it.
    pub fn up_to(&self, set: DataSetId) -> &[Termination] {
        self.pending
            .iter()
            .position(|sent| sent.set == set)
            .map_or(&[], |last| &self.pending[..=last])
    }
}

impl Termination {
    /// Lotus replaces a transaction for 110% of its tip by default, and a node may be set to ask for 125%.
    fn reprice(&mut self, fair: GasFees, now: Timestamp) {
        if self.raises >= MAX_RAISES && self.fees.max >= fair.max {
            return;
        }
        let raise = |offer: u64, fair: u64| fair.max(offer.saturating_add(offer / 4 + 1));
        self.fees = GasFees {
            max: raise(self.fees.max, fair.max),
            tip: raise(self.fees.tip, fair.tip),
        };
        (self.priced_at, self.raises) = (now, self.raises + 1);
    }
}
