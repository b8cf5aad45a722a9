//! Each provider's totals of proofs and faults, added up from the stored events.
//!
//! A stored *ledger* covers final blocks only and knows which, so no rollback touches it and no
//! event counts twice. Readers add the younger events on top of it.

use std::{collections::BTreeMap, time::Duration};

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};

use super::{
    correction::Correction,
    event::{Event, Fact},
};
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

/// What one provider's events below a block add up to. Its size follows the unended sets, whatever
/// their age.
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
    /// `stored` with those of `events` added that they do not cover yet. The events must be in
    /// order.
    pub fn new(stored: &[Ledger], events: &[Event]) -> Self {
        let mut ledgers = Self::default();
        for ledger in stored {
            ledgers.0.insert(ledger.sp_address, ledger.clone());
        }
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
        for ledger in self.0.values_mut() {
            ledger.open.clear();
        }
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
        for ledger in self.0.values_mut() {
            ledger.before = ledger.before.max(before);
        }
        self.0.into_values().collect()
    }

    /// Each provider's samples, with the periods overdue at the block `at`, on a chain whose epochs
    /// last `epoch`.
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
        if event.block < self.before {
            return;
        }
        match &event.fact {
            Fact::Correction(correction) => self.correct(set, correction, earlier),
            Fact::PossessionProven { challenges } => self.answered += challenges,
            Fact::ProvingFault { periods, .. } => self.faulted_periods += periods,
            Fact::DataSetCreated { .. } => {
                self.open.insert(set, None);
            }
            Fact::ProvingPeriodOpened { challenge_epoch } => {
                if let Some(due) = self.open.get_mut(&set) {
                    *due = *challenge_epoch;
                }
            }
            fact if fact.ends_the_set() => {
                self.open.remove(&set);
            }
            _ => {}
        }
    }

    /// Counts only the difference from the set's `earlier` events in the window, so that nothing
    /// counts twice.
    fn correct(&mut self, set: DataSetId, correction: &Correction, earlier: &[&Event]) {
        let mut answered = 0;
        let mut faulted = 0;
        for event in earlier
            .iter()
            .filter(|event| event.block >= correction.since)
        {
            answered += event.fact.answered_challenges();
            faulted += event.fact.faulted_periods();
        }
        self.answered += correction.challenges.saturating_sub(answered);
        if let Some(periods) = correction.periods {
            let unfounded = faulted.saturating_sub(periods);
            self.faulted_periods = self.faulted_periods.saturating_sub(unfounded);
        }
        if correction.is_open {
            self.open.insert(set, correction.challenge_epoch);
        } else {
            self.open.remove(&set);
        }
    }

    fn proving(&self, rules: ProvingRules, at: Epoch, epoch: Duration) -> Proving {
        let faults = self.faulted_periods * rules.challenges;
        let challenges = self.answered + faults;
        let lacking = PROVING.samples.saturating_sub(challenges);
        Proving {
            challenges,
            faults,
            periods_overdue: self.periods_overdue(rules, at),
            days_until_enough: self.days_to_gather(lacking, rules, epoch),
        }
    }

    /// dealbot's estimate: the whole periods that have passed since each set's deadline.
    fn periods_overdue(&self, rules: ProvingRules, at: Epoch) -> u64 {
        let mut periods = 0;
        for challenge in self.open.values().flatten() {
            let first_late_epoch = challenge.0.saturating_add(rules.window + 1);
            periods += at.minus(first_late_epoch).0 / rules.period.max(1);
        }
        periods
    }

    /// How long the sets that are being proved take to bring this many challenges, if they ever do.
    fn days_to_gather(&self, challenges: u64, rules: ProvingRules, epoch: Duration) -> Option<f64> {
        if challenges == 0 {
            return Some(0.0);
        }
        let proved_sets = self.open.values().flatten().count() as u64;
        let per_period = (proved_sets * rules.challenges) as f64;
        let epochs_per_day = DAY.div_duration_f64(epoch);
        let per_day = per_period * epochs_per_day / rules.period.max(1) as f64;
        (per_day > 0.0).then(|| challenges as f64 / per_day)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select};

    use super::*;
    use crate::testing::seeded;

    const PROVIDER: Address = Address::repeat_byte(1);
    /// Calibration's: a proof of five challenges every two hours.
    const RULES: ProvingRules = ProvingRules {
        period: 240,
        window: 20,
        challenges: 5,
    };
    const PROOF: Fact = Fact::PossessionProven { challenges: 5 };
    const FAULT: Fact = Fact::ProvingFault {
        periods: 1,
        deadline: Epoch(0),
    };

    /// Events of one set, one to a block from block 0 on.
    fn events(facts: impl IntoIterator<Item = Fact>) -> Vec<Event> {
        let event = |(block, fact)| Event {
            id: Default::default(),
            fact,
            data_set_id: Some(DataSetId(1)),
            sp_address: Some(PROVIDER),
            block: Epoch(block),
            order: 0,
            tx_hash: Default::default(),
        };
        (0..).zip(facts).map(event).collect()
    }

    fn totals(ledgers: &Ledgers, at: u64) -> Proving {
        ledgers.proving(RULES, Epoch(at), Duration::from_secs(30))[&PROVIDER]
    }

    #[test]
    fn a_correction_adds_proofs_and_removes_faults_and_never_the_reverse() {
        let corrected = |challenges, periods| {
            let correction = Fact::Correction(Correction {
                since: Epoch(0),
                differences: Vec::new(),
                is_open: true,
                challenge_epoch: None,
                challenges,
                periods: Some(periods),
                metadata: None,
            });
            let proving = totals(&Ledgers::new(&[], &events([PROOF, FAULT, correction])), 0);
            (proving.challenges - proving.faults, proving.faults)
        };
        assert_eq!(corrected(10, 0), (10, 0));
        assert_eq!(corrected(0, 9), (5, 5));
    }

    #[test]
    fn a_silent_set_is_overdue_by_the_whole_periods_since_its_deadline() {
        let mut ledgers = Ledgers::default();
        ledgers.open(PROVIDER, DataSetId(1), Some(Epoch(980)));
        let overdue = |at| totals(&ledgers, at).periods_overdue;
        assert_eq!([1_000, 1_240, 1_241, 1_481].map(overdue), [0, 0, 1, 2]);
    }

    #[test]
    fn a_set_brings_sixty_challenges_a_day_until_it_ends() {
        let mut ledgers = Ledgers::new(&[], &events(vec![PROOF; 4]));
        ledgers.open(PROVIDER, DataSetId(1), Some(Epoch(980)));
        assert_eq!(totals(&ledgers, 0).days_until_enough, Some(8.0));
        let stored = ledgers.changes(&[], Epoch(0));
        let ended = Ledgers::new(&stored, &events([Fact::DataSetDeleted]));
        assert_eq!(totals(&ended, 0).days_until_enough, None);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_period_counts_once_wherever_the_seal_falls(
            facts in vec(select(vec![PROOF, FAULT]), 10..20),
            seal in 0..=10_usize,
        ) {
            let events = events(facts.clone());
            let stored = Ledgers::new(&[], &events[..seal]).changes(&[], Epoch(seal as u64));
            let proving = totals(&Ledgers::new(&stored, &events), 0);
            let faults = facts.iter().filter(|&fact| *fact == FAULT).count();
            prop_assert_eq!(proving.challenges, 5 * facts.len() as u64);
            prop_assert_eq!(proving.faults, 5 * faults as u64);
        }
    }
}
