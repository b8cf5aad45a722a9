//! Proving periods, proofs and faults. A proof is taken on trust: only its timing is real.

use imbl::OrdSet;
use slotkeeper_domain::ids::DataSetId;
use slotkeeper_filecoin::contracts::{Fwss, PdpVerifier};

use super::{
    ChallengeWindowTooEarly, NextProvingPeriodAlreadyCalled, Outcome, ProofAlreadySubmitted,
    ProvingNotStarted, ProvingPeriodPassed, State, Vm,
    addresses::{FWSS, VERIFIER},
    require, word,
};

pub const CHALLENGES_PER_PROOF: u64 = 5;

/// Where a set is in its schedule of proofs.
#[derive(Clone, Default)]
pub struct Proving {
    pub activation: Option<u64>,
    /// The last epoch of the open period.
    pub deadline: Option<u64>,
    pub proven_this_period: bool,
    pub proven_periods: OrdSet<u64>,
    /// The epoch of the last proof, or of the creation.
    pub last_proven: u64,
}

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
        let (number, now) = (word(id.0), word(self.block));
        require(
            !set.proving.proven_this_period,
            ProofAlreadySubmitted { dataSetId: number },
        )?;
        let (activation, deadline) = set
            .proving
            .activation
            .zip(set.proving.deadline)
            .ok_or(ProvingNotStarted { dataSetId: number })?;
        let opens = deadline - self.state.challenge_window();
        require(
            self.block <= deadline,
            ProvingPeriodPassed::from((number, word(deadline), now)),
        )?;
        require(
            self.block >= opens,
            ChallengeWindowTooEarly::from((number, word(opens), now)),
        )?;

        let mut random = fastrand::Rng::with_seed(id.0 << 32 ^ self.block);
        let challenges = (0..CHALLENGES_PER_PROOF)
            .filter_map(|_| {
                let (piece_id, piece) = random.choice(&set.pieces)?;
                let offset = random.u64(..piece.cid.leaves());
                Some(PdpVerifier::PieceIdAndOffset {
                    pieceId: word(piece_id.0),
                    offset: word(offset),
                })
            })
            .collect();
        set.proving.proven_this_period = true;
        set.proving
            .proven_periods
            .insert((self.block - activation - 1) / self.state.proving_period);
        set.proving.last_proven = self.block;
        self.emit(
            VERIFIER,
            &PdpVerifier::PossessionProven {
                setId: number,
                challenges,
            },
        );
        self.state.save(set);
        Ok(())
    }

    /// Removes the queued pieces, records the faults since the last call, and opens the next period.
    pub fn next_proving_period(&mut self, id: DataSetId) -> Outcome {
        let (number, period) = (word(id.0), self.state.proving_period);
        let mut set = self.state.require_live(id)?.clone();
        self.check_not_beyond_end(&set)?;
        let shrank = self.remove_queued(&mut set);
        if set.leaves == 0 {
            self.emit(VERIFIER, &PdpVerifier::DataSetEmpty { setId: number });
        }

        let activation = *set.proving.activation.get_or_insert(self.block);
        let mut next_deadline =
            activation + (self.block - activation + period).div_ceil(period) * period;
        if let Some(deadline) = set.proving.deadline {
            let previous = deadline - period;
            require(
                self.block > previous,
                NextProvingPeriodAlreadyCalled::from((number, word(previous), word(self.block))),
            )?;
            let skipped = self.block.saturating_sub(deadline + 1) / period;
            next_deadline = deadline + (skipped + 1) * period;
            let faults = skipped + u64::from(!set.proving.proven_this_period);
            if faults > 0 {
                let record = Fwss::FaultRecord {
                    dataSetId: number,
                    periodsFaulted: word(faults),
                    deadline: word(deadline),
                };
                self.emit(FWSS, &record);
            }
        }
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
}
