//! How far a provider is from the three criteria for approval by FWSS: storage checks, retrieval
//! checks and proofs.
//!
//! No verdict is given on too few samples. All figures cover this payer's sets only.

use serde::{Deserialize, Serialize};

/// What a provider must show in one respect.
#[derive(Clone, Copy, Debug)]
pub struct Criterion {
    /// How many samples it takes to judge.
    pub samples: u64,
    /// How many in a thousand may fail.
    pub failures_per_mille: u64,
}

/// Storage checks, and likewise retrieval checks: at least 97% of 200 succeed.
pub const CHECKS: Criterion = Criterion {
    samples: 200,
    failures_per_mille: 30,
};
/// Proving: at most 0.2% of at least 500 challenges are faults.
pub const PROVING: Criterion = Criterion {
    samples: 500,
    failures_per_mille: 2,
};

/// A provider's samples in one respect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Score {
    /// How many there are.
    pub samples: u64,
    /// How many of them failed.
    pub failures: u64,
    /// What they amount to.
    pub verdict: Verdict,
}

/// How samples stand against a criterion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// There are too few to judge.
    Sampling,
    /// There are enough, and few enough failed.
    Met,
    /// There are enough, and too many failed.
    Missed,
}

impl Criterion {
    /// Judges `samples`, of which `failures` failed.
    pub fn score(self, samples: u64, failures: u64) -> Score {
        let verdict = if samples < self.samples {
            Verdict::Sampling
        } else if failures * 1_000 <= samples * self.failures_per_mille {
            Verdict::Met
        } else {
            Verdict::Missed
        };
        Score {
            samples,
            failures,
            verdict,
        }
    }
}

/// The results of a provider's latest checks of one kind, oldest first, as `+` and `-`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Results(String);

impl Results {
    /// Adds a result, and forgets what lies beyond the criterion's window.
    pub fn record(&mut self, passed: bool) {
        self.0.push(if passed { '+' } else { '-' });
        let excess = self.0.len().saturating_sub(CHECKS.samples as usize);
        self.0.drain(..excess);
    }

    /// How they stand against [`CHECKS`].
    pub fn score(&self) -> Score {
        let failures = self.0.matches('-').count();
        CHECKS.score(self.0.len() as u64, failures as u64)
    }
}

/// A provider's proofs, as the indexer has seen them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Proving {
    /// The challenges of every period that was proved or faulted.
    pub challenges: u64,
    /// Those of the faulted periods.
    pub faults: u64,
    /// Periods that have passed with no word from the provider. They become faults only when it
    /// speaks again.
    pub periods_overdue: u64,
    /// How long its sets will take to bring enough challenges, unless none is being proved.
    pub days_until_enough: Option<f64>,
}

/// A provider against all three criteria.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    /// Its latest storage checks.
    pub storage: Score,
    /// Its latest retrieval checks.
    pub retrieval: Score,
    /// Its challenges.
    pub proving: Score,
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};

    #[test]
    fn checks_need_97_percent_of_200() {
        assert_eq!(CHECKS.score(199, 0).verdict, Sampling);
        assert_eq!(CHECKS.score(200, 6).verdict, Met);
        assert_eq!(CHECKS.score(200, 7).verdict, Missed);
    }

    #[test]
    fn proving_allows_one_fault_in_500() {
        assert_eq!(PROVING.score(499, 499).verdict, Sampling);
        assert_eq!(PROVING.score(500, 1).verdict, Met);
        assert_eq!(PROVING.score(999, 2).verdict, Missed);
    }

    #[test]
    fn a_failure_counts_until_200_checks_have_followed_it() {
        let mut results = Results::default();
        results.record(false);
        for _ in 0..199 {
            results.record(true);
        }
        assert_eq!(results.score().failures, 1);
        results.record(true);
        assert_eq!(
            results.score(),
            Score {
                samples: 200,
                failures: 0,
                verdict: Met
            }
        );
    }
}
