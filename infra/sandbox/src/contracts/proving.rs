//! Proving periods, proofs and faults.
//!
//! A provider opens each period with a transaction, and must prove the set in the period's last
//! epochs, the challenge window. A period without a proof is recorded as a fault when the next one
//! opens. A proof is taken on trust: only its timing is checked.

use slotkeeper_domain::ids::DataSetId;
use slotkeeper_filecoin::contracts::{Fwss, PdpVerifier};

use super::{
    addresses::{FWSS, VERIFIER},
    data_set::DataSet,
    failure::{
        ChallengeWindowTooEarly, NextProvingPeriodAlreadyCalled, Outcome, ProofAlreadySubmitted,
        ProvingNotStarted, ProvingPeriodPassed, require,
    },
    solidity::word,
    state::State,
    vm::Vm,
};

pub const CHALLENGES_PER_PROOF: u64 = 5;

impl State {
    /// The last epochs of a period, in which its proof is accepted. The ratio is calibration's.
    pub fn challenge_window(&self) -> u64 {
        (self.proving_period / 12).max(1)
    }
}

impl Vm {
    pub fn prove(&mut self, id: DataSetId) -> Outcome {
        let mut set = self.state.require_live(id)?.clone();
        self.check_not_beyond_end(&set)?;
        let number = word(id.0);
        let now = word(self.block);
        let error = ProofAlreadySubmitted { dataSetId: number };
        require(!set.proving.proven_this_period, error)?;
        let not_started = || ProvingNotStarted { dataSetId: number };
        let activation = set.proving.activation.ok_or_else(not_started)?;
        let deadline = set.proving.deadline.ok_or_else(not_started)?;
        let opens = deadline - self.state.challenge_window();
        let error = ProvingPeriodPassed::from((number, word(deadline), now));
        require(self.block <= deadline, error)?;
        let error = ChallengeWindowTooEarly::from((number, word(opens), now));
        require(self.block >= opens, error)?;

        let challenges = challenges(&set, self.block);
        let period = (self.block - activation - 1) / self.state.proving_period;
        set.proving.proven_this_period = true;
        set.proving.proven_periods.insert(period);
        set.proving.last_proven = self.block;
        let event = PdpVerifier::PossessionProven {
            setId: number,
            challenges,
        };
        self.emit(VERIFIER, &event);
        self.state.save(set);
        Ok(())
    }

    /// Removes the queued pieces, records the faults since the last call, and opens the next
    /// period.
    pub fn next_proving_period(&mut self, id: DataSetId) -> Outcome {
        let number = word(id.0);
        let period = self.state.proving_period;
        let mut set = self.state.require_live(id)?.clone();
        self.check_not_beyond_end(&set)?;
        let shrank = self.remove_queued(&mut set);
        if set.leaves == 0 {
            self.emit(VERIFIER, &PdpVerifier::DataSetEmpty { setId: number });
        }

        let activation = *set.proving.activation.get_or_insert(self.block);
        let next_deadline = match set.proving.deadline {
            Some(deadline) => self.close_period(&set, deadline)?,
            // Deadlines are whole periods after the activation, and at least one period away.
            None => activation + (self.block - activation + period).div_ceil(period) * period,
        };
        set.proving.deadline = (set.leaves > 0).then_some(next_deadline);
        set.proving.proven_this_period = false;
        if shrank || !set.pending_fees.is_zero() {
            self.replenish(&mut set)?;
            self.charge(&mut set)?;
        }

        let challenge = word(next_deadline - self.state.challenge_window());
        let opened = PdpVerifier::NextProvingPeriod {
            setId: number,
            challengeEpoch: challenge,
            leafCount: word(set.leaves),
        };
        self.emit(VERIFIER, &opened);
        self.state.save(set);
        Ok(())
    }

    /// Records the faults of the open period and of any skipped since. Returns the next deadline.
    fn close_period(&mut self, set: &DataSet, deadline: u64) -> Outcome<u64> {
        let number = word(set.id.0);
        let period = self.state.proving_period;
        let previous = deadline - period;
        let error =
            NextProvingPeriodAlreadyCalled::from((number, word(previous), word(self.block)));
        require(self.block > previous, error)?;

        let skipped = self.block.saturating_sub(deadline + 1) / period;
        let faults = skipped + u64::from(!set.proving.proven_this_period);
        if faults > 0 {
            let record = Fwss::FaultRecord {
                dataSetId: number,
                periodsFaulted: word(faults),
                deadline: word(deadline),
            };
            self.emit(FWSS, &record);
        }
        Ok(deadline + (skipped + 1) * period)
    }
}

/// The leaves that a proof claims to cover. They depend only on the set and the block.
fn challenges(set: &DataSet, block: u64) -> Vec<PdpVerifier::PieceIdAndOffset> {
    let mut random = fastrand::Rng::with_seed(set.id.0 << 32 ^ block);
    let mut challenges = Vec::new();
    for _ in 0..CHALLENGES_PER_PROOF {
        if let Some((id, piece)) = random.choice(&set.pieces) {
            let offset = random.u64(..piece.cid.leaves());
            challenges.push(PdpVerifier::PieceIdAndOffset {
                pieceId: word(id.0),
                offset: word(offset),
            });
        }
    }
    challenges
}
