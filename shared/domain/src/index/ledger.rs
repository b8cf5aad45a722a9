//! Proving totals, as a fold over stored events.
//!
//! A ledger covers final blocks only and knows which, so no rollback touches it and no event counts twice.

use std::{collections::BTreeMap, time::Duration};

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};

use super::{Correction, Event, Fact};
use crate::{
    checks::approval::{PROVING, Proving},
    ids::{DataSetId, Epoch},
    time::DAY,
};

/// What FWSS asks of a provider for each set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProvingRules {
    /// The epochs from one deadline to the next.
    pub period: u64,
    /// The epochs before a deadline in which the proof is accepted.
    pub window: u64,
    /// The challenges in one proof.
    pub challenges: u64,
}

/// What one provider's events below a block add up to. Its size follows the unended sets, whatever their age.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    /// The provider.
    pub sp_address: Address,
    /// The first block that it does not cover.
    pub before: Epoch,
    /// The challenges that were answered.
    pub answered: u64,
    /// The periods that were faulted.
    pub faulted_periods: u64,
    /// The unended sets, and for those that are being proved the epoch of the next challenge.
    #[serde(with = "serde_with::As::<serde_with::Seq<(serde_with::Same, serde_with::Same)>>")]
    pub open: BTreeMap<DataSetId, Option<Epoch>>,
}

/// Some providers' ledgers.
#[derive(Clone, Debug, Default)]
pub struct Ledgers(BTreeMap<Address, Ledger>);

impl Ledgers {
    /// `stored` with those of `events` added that they do not cover yet. The events must be in order.
    pub fn new(stored: &[Ledger], events: &[Event]) -> Self {
        let mut ledgers = Self(
            stored
                .iter()
                .map(|ledger| (ledger.sp_address, ledger.clone()))
                .collect(),
        );
        let mut histories = BTreeMap::<_, Vec<&Event>>::new();
        for event in events {
            if let Some((provider, set)) = event.sp_address.zip(event.data_set_id) {
                let history = histories.entry(set).or_default();
                ledgers.of(provider).add(set, event, history);
                history.push(event);
            }
        }
        ledgers
    }

    /// Forgets the unended sets, after blocks that could not be read.
    pub fn forget_open_sets(&mut self) {
        self.0.values_mut().for_each(|ledger| ledger.open.clear());
    }

    /// Takes a set as unended, with the epoch of its next challenge.
    pub fn open(&mut self, provider: Address, set: DataSetId, challenge: Option<Epoch>) {
        self.of(provider).open.insert(set, challenge);
    }

    /// Every unended set, with the epoch of its next challenge.
    pub fn open_sets(&self) -> BTreeMap<DataSetId, Option<Epoch>> {
        self.0
            .values()
            .flat_map(|ledger| ledger.open.clone())
            .collect()
    }

    /// Those that differ from `stored`, as covering the blocks below `before`.
    pub fn changes(mut self, stored: &[Ledger], before: Epoch) -> Vec<Ledger> {
        for old in stored {
            if self.0.get(&old.sp_address) == Some(old) {
                self.0.remove(&old.sp_address);
            }
        }
        self.0
            .into_values()
            .map(|ledger| Ledger {
                before: before.max(ledger.before),
                ..ledger
            })
            .collect()
    }

    /// Each provider's samples, with the periods overdue at the block `at`, on a chain whose epochs last `epoch`.
    pub fn proving(
        &self,
        rules: ProvingRules,
        at: Epoch,
        epoch: Duration,
    ) -> BTreeMap<Address, Proving> {
        self.0
            .iter()
            .map(|(&provider, ledger)| (provider, ledger.proving(rules, at, epoch)))
            .collect()
    }

    fn of(&mut self, sp_address: Address) -> &mut Ledger {
        self.0.entry(sp_address).or_insert_with(|| Ledger {
            sp_address,
            ..Ledger::default()
        })
    }
}

impl Ledger {
    fn add(&mut self, set: DataSetId, event: &Event, earlier: &[&Event]) {
        match event.fact {
            _ if event.block < self.before => {}
            Fact::Correction(ref correction) => self.correct(set, correction, earlier),
            Fact::PossessionProven { challenges } => self.answered += challenges,
            Fact::ProvingFault { periods, .. } => self.faulted_periods += periods,
            Fact::DataSetCreated { .. } => drop(self.open.insert(set, None)),
            Fact::ProvingPeriodOpened { challenge_epoch } => {
                self.open
                    .entry(set)
                    .and_modify(|due| *due = challenge_epoch);
            }
            _ if event.fact.ends_the_set() => drop(self.open.remove(&set)),
            _ => {}
        }
    }

    /// Counts only the difference from the set's `earlier` events in the window, so that nothing counts twice.
    fn correct(&mut self, set: DataSetId, correction: &Correction, earlier: &[&Event]) {
        let logged = || {
            earlier
                .iter()
                .filter(|event| event.block >= correction.since)
                .map(|event| &event.fact)
        };
        let answered: u64 = logged().map(Fact::answered_challenges).sum();
        self.answered += correction.challenges.saturating_sub(answered);
        let faulted: u64 = logged().map(Fact::faulted_periods).sum();
        let unfounded = correction
            .periods
            .map_or(0, |periods| faulted.saturating_sub(periods));
        self.faulted_periods = self.faulted_periods.saturating_sub(unfounded);
        if correction.is_open {
            self.open.insert(set, correction.challenge_epoch);
        } else {
            self.open.remove(&set);
        }
    }

    fn proving(&self, rules: ProvingRules, at: Epoch, epoch: Duration) -> Proving {
        let (faults, period) = (self.faulted_periods * rules.challenges, rules.period.max(1));
        let challenges = self.answered + faults;
        let due = || self.open.values().flatten();
        // dealbot's estimate: the whole periods that have passed since the deadline.
        let overdue =
            |challenge: &Epoch| at.minus(challenge.0.saturating_add(rules.window + 1)).0 / period;
        let per_day = (due().count() as u64 * rules.challenges) as f64
            * DAY.div_duration_f64(epoch)
            / period as f64;
        let days_until_enough = match PROVING.samples.saturating_sub(challenges) {
            0 => Some(0.0),
            lacking => (per_day > 0.0).then(|| lacking as f64 / per_day),
        };
        Proving {
            challenges,
            faults,
            periods_overdue: due().map(overdue).sum(),
            days_until_enough,
        }
    }
}
