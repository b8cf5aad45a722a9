//! The order and price of the transactions that the payer's wallet sends itself.
//!
//! A wallet's transactions are mined in the order of their nonces, so one that is lost or too cheap
//! holds back all later ones. The *outbox* is the list of those that are not yet mined, and all
//! runs share it through the table. A run that waits on a transaction also resends and re-prices
//! those with lower nonces, so a run that dies leaves no nonce stuck.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    ids::DataSetId,
    time::{MINUTE, Timestamp},
};

/// How often an offer is raised while it is at or above the market's price, which takes it to about
/// six times the first. Beyond that, only a market that has overtaken it raises it.
const MAX_RAISES: u32 = 8;

/// Longer than any run, so a transaction that nobody has asked for in this time has been given up.
const ABANDONED_AFTER: Duration = MINUTE.saturating_mul(15);

/// The wallet's transactions that are not known to be mined, lowest nonce first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outbox {
    /// The transactions.
    pub pending: Vec<Termination>,
}

/// A call of `terminateService`. Signing is deterministic, so these fields fix its bytes and its
/// hash.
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
    /// Makes sure that a termination of `set` is on its way, and re-prices what has waited longer
    /// than `patience`.
    ///
    /// `gas` is `None` when a new termination would revert, as it does once the node holds one that
    /// will end the set.
    pub fn push(
        &mut self,
        set: DataSetId,
        gas: Option<u64>,
        market: FeeMarket,
        patience: Duration,
        now: Timestamp,
    ) {
        for sent in &mut self.pending {
            if sent.set == set {
                sent.wanted_at = now;
            }
        }
        self.pending.retain(|sent| sent.is_outstanding(market, now));
        self.add_if_needed(set, gas, market, now);
        for sent in &mut self.pending {
            if sent.priced_at + patience <= now {
                sent.reprice(market.fees, now);
            }
        }
    }

    /// Gives the first free nonce to a termination of `set`, if it has none or that nonce is a gap
    /// that holds it back.
    fn add_if_needed(
        &mut self,
        set: DataSetId,
        gas: Option<u64>,
        market: FeeMarket,
        now: Timestamp,
    ) {
        let nonce = self.first_free_nonce(market);
        let existing = self.pending.iter().find(|sent| sent.set == set);
        if existing.is_some_and(|sent| sent.nonce < nonce) {
            return;
        }
        let Some(gas) = gas.or(existing.map(|sent| sent.gas)) else {
            return;
        };
        self.pending.push(Termination {
            nonce,
            set,
            gas,
            fees: market.fees,
            wanted_at: now,
            priced_at: now,
            raises: 0,
        });
        self.pending.sort_by_key(|sent| sent.nonce);
    }

    fn first_free_nonce(&self, market: FeeMarket) -> u64 {
        let mut nonce = market.next.max(market.mined);
        while self.pending.iter().any(|sent| sent.nonce == nonce) {
            nonce += 1;
        }
        nonce
    }

    /// What must be mined for `set` to end: its termination, and everything before it.
    pub fn up_to(&self, set: DataSetId) -> &[Termination] {
        match self.pending.iter().position(|sent| sent.set == set) {
            Some(last) => &self.pending[..=last],
            None => &[],
        }
    }
}

impl Termination {
    /// Whether it is still to be mined. One that was given up before the node had it must not be
    /// sent now: its set may be wanted again.
    fn is_outstanding(&self, market: FeeMarket, now: Timestamp) -> bool {
        let is_mined = self.nonce < market.mined;
        let is_at_the_node = self.nonce < market.next;
        let is_wanted = now < self.wanted_at + ABANDONED_AFTER;
        !is_mined && (is_at_the_node || is_wanted)
    }

    /// Raises the offer. After [`MAX_RAISES`], that is done only to keep up with the market.
    fn reprice(&mut self, fair: GasFees, now: Timestamp) {
        if self.raises >= MAX_RAISES && self.fees.max >= fair.max {
            return;
        }
        self.fees.max = outbid(self.fees.max).max(fair.max);
        self.fees.tip = outbid(self.fees.tip).max(fair.tip);
        self.priced_at = now;
        self.raises += 1;
    }
}

/// An offer that replaces `offer`. Lotus asks for 110% by default, and may be set to ask for 125%.
fn outbid(offer: u64) -> u64 {
    offer.saturating_add(offer / 4 + 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{at, seeded};

    const FAIR: GasFees = GasFees {
        max: 9_000,
        tip: 1_000,
    };

    /// Asks for the end of `set`, at a node that has mined the nonces below `held` and holds those.
    fn push(outbox: &mut Outbox, set: u64, held: std::ops::Range<u64>, minute: i64) {
        let market = FeeMarket {
            mined: held.start,
            next: held.end,
            fees: FAIR,
        };
        outbox.push(DataSetId(set), Some(1), market, MINUTE, at(minute * 60));
    }

    fn nonces_and_sets(sent: &[Termination]) -> Vec<(u64, u64)> {
        sent.iter().map(|sent| (sent.nonce, sent.set.0)).collect()
    }

    #[test]
    fn asking_twice_sends_once_and_a_set_waits_only_on_lower_nonces() {
        let mut outbox = Outbox::default();
        for set in [1, 2, 1, 3] {
            push(&mut outbox, set, 5..5, 0);
        }
        assert_eq!(nonces_and_sets(&outbox.pending), [(5, 1), (6, 2), (7, 3)]);
        assert_eq!(
            nonces_and_sets(outbox.up_to(DataSetId(2))),
            [(5, 1), (6, 2)]
        );
    }

    #[test]
    fn an_abandoned_termination_is_dropped_unless_the_node_holds_it_and_its_gap_is_filled() {
        let mut outbox = Outbox::default();
        for set in [1, 2, 3] {
            push(&mut outbox, set, 0..0, 0);
        }
        push(&mut outbox, 3, 0..1, 15);
        assert_eq!(nonces_and_sets(&outbox.pending), [(0, 1), (1, 3), (2, 3)]);
    }

    #[test]
    fn each_raise_beats_125_percent_and_a_calm_market_bounds_the_tip_at_six_times() {
        let mut outbox = Outbox::default();
        let mut tips = Vec::new();
        for minute in 0..30 {
            push(&mut outbox, 1, 0..0, minute);
            tips.push(outbox.pending[0].fees.tip);
        }
        tips.dedup();
        assert!(tips.windows(2).all(|pair| pair[1] * 100 > pair[0] * 125));
        assert!((5_500..=6_000).contains(tips.last().unwrap()));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_nonce_is_used_twice_and_no_gap_lies_before_the_set_that_was_asked_for(
            steps in prop::collection::vec((0..5_u64, 0..2_u64, 0..3_u64, 0..9_i64), 1..30),
        ) {
            let mut outbox = Outbox::default();
            let mut mined = 0;
            let mut minute = 0;
            for (set, newly_mined, held, waited) in steps {
                mined += newly_mined;
                minute += waited;
                let next = mined + held;
                push(&mut outbox, set, mined..next, minute);

                prop_assert!(outbox.pending.is_sorted_by(|a, b| a.nonce < b.nonce));
                let needed = outbox.up_to(DataSetId(set));
                prop_assert!(needed[0].nonce >= mined);
                for nonce in next..needed.last().unwrap().nonce {
                    prop_assert!(needed.iter().any(|sent| sent.nonce == nonce));
                }
            }
        }
    }
}
