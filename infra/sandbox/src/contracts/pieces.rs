//! How pieces enter and leave a data set.

use std::sync::Arc;

use alloy::{
    primitives::{B256, Bytes, U256},
    sol_types::SolValue,
};
use slotkeeper_domain::ids::{DataSetId, PieceId};
use slotkeeper_filecoin::{
    contracts::{Errors, Fwss, PdpVerifier},
    piece::PieceCid,
    signing::{self, AddPieces, PieceMetadata, SchedulePieceRemovals},
};

use super::{
    Consent, DataSet, Failure, Metadata, Outcome, Permission, Vm,
    addresses::{FWSS, VERIFIER},
    authorization::check_extra_data,
    data_set::Piece,
    require, require_that, word,
};

const MAX_KEYS: usize = 3;
const MAX_QUEUED_REMOVALS: usize = 2000;
const PIECES_PER_EVENT: usize = 100;

/// The release of PDPVerifier, which decides the form of its events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verifier {
    /// Before 3.5.0: `PiecesAdded`.
    Old,
    /// From 3.5.0 on: `PiecesAddedV2` and `PiecesScheduledForRemoval`.
    #[default]
    New,
}

/// A payer's request to add pieces.
#[derive(Clone)]
pub struct Addition {
    pub nonce: U256,
    pub pieces: Vec<(PieceCid, Metadata)>,
    pub consent: Consent,
}

impl Addition {
    pub fn decode(cids: &[PieceCid], extra_data: &[u8]) -> Outcome<Self> {
        check_extra_data(extra_data, usize::MAX)?;
        let (nonce, keys, values, signature) =
            <(U256, Vec<Vec<String>>, Vec<Vec<String>>, Bytes)>::abi_decode_params(extra_data)
                .map_err(|_| Failure::SILENT)?;
        for count in [keys.len(), values.len()] {
            require(
                count == cids.len(),
                Errors::MetadataArrayCountMismatch::from((
                    U256::from(count),
                    U256::from(cids.len()),
                )),
            )?;
        }
        let metadata = keys
            .into_iter()
            .zip(values)
            .map(|(keys, values)| Metadata { keys, values });
        Ok(Self {
            nonce,
            pieces: cids.iter().cloned().zip(metadata).collect(),
            consent: Consent::Signature(signature),
        })
    }
}

impl Vm {
    pub fn add_pieces(
        &mut self,
        id: DataSetId,
        Addition {
            nonce,
            pieces,
            consent,
        }: Addition,
    ) -> Outcome {
        let number = word(id.0);
        let mut set = self.state.require_live(id)?.clone();
        require_that(
            self.sender == set.service_provider,
            "Only the storage provider can add pieces",
        )?;
        require(
            set.rail.end_epoch.is_none(),
            Errors::DataSetPaymentAlreadyTerminated { dataSetId: number },
        )?;

        let first = set.next_piece;
        for (cid, _) in &pieces {
            set.pieces.insert(
                PieceId(set.next_piece),
                Arc::new(Piece {
                    cid: cid.clone(),
                    added: self.block,
                }),
            );
            set.next_piece += 1;
            set.leaves += cid.leaves();
        }
        let cids: Vec<Bytes> = pieces
            .iter()
            .map(|(cid, _)| cid.to_bytes().into())
            .collect();
        self.announce_pieces(number, first, &cids);

        self.burn_nonce(set.payer, nonce, word(set.next_piece) << 128 | number)?;
        let message = AddPieces {
            clientDataSetId: set.client_id,
            nonce,
            pieceData: cids
                .iter()
                .map(|cid| signing::Cid { data: cid.clone() })
                .collect(),
            pieceMetadata: (0..)
                .zip(&pieces)
                .map(|(index, (_, metadata))| PieceMetadata {
                    pieceIndex: word(index),
                    metadata: metadata.entries(),
                })
                .collect(),
        };
        self.verify(set.payer, &consent, Permission::Add, &message)?;

        let fees = &self.state.prices().fees;
        set.pending_fees +=
            fees.addPiecesBaseFee + fees.addPiecesPerPieceFee * U256::from(pieces.len());
        self.replenish(&mut set)?;
        self.charge(&mut set)?;

        for (piece, (data, (_, metadata))) in (first..).zip(cids.into_iter().zip(pieces)) {
            metadata.check(id, MAX_KEYS)?;
            let Metadata { keys, values } = metadata;
            let added = Fwss::PieceAdded {
                dataSetId: number,
                pieceId: word(piece),
                pieceCid: Fwss::Cid { data },
                keys,
                values,
            };
            self.emit(FWSS, &added);
        }
        self.state.save(set);
        Ok(())
    }

    pub fn schedule_removals(
        &mut self,
        id: DataSetId,
        pieces: &[PieceId],
        consent: &Consent,
    ) -> Outcome {
        let mut set = self.state.require_live(id)?.clone();
        require_that(
            pieces.len() + set.removals.len() <= MAX_QUEUED_REMOVALS,
            "Too many removals wait for next proving period to schedule",
        )?;
        for piece in pieces {
            require_that(
                piece.0 < set.next_piece,
                "Can only schedule removal of existing pieces",
            )?;
            require_that(
                set.pieces.contains_key(piece),
                "Can only schedule removal of live pieces",
            )?;
            require_that(
                !set.removals.contains(piece),
                "Piece ID already scheduled for removal",
            )?;
            set.removals.push(*piece);
        }
        self.check_not_beyond_end(&set)?;
        let message = SchedulePieceRemovals {
            clientDataSetId: set.client_id,
            pieceIds: words(pieces),
        };
        self.verify(set.payer, consent, Permission::Remove, &message)?;
        set.pending_fees += self.state.prices().fees.schedulePieceRemovalsFee;
        self.replenish(&mut set)?;
        if self.state.verifier == Verifier::New {
            self.emit(
                VERIFIER,
                &PdpVerifier::PiecesScheduledForRemoval {
                    setId: word(id.0),
                    pieceIds: words(pieces),
                },
            );
        }
        self.state.save(set);
        Ok(())
    }

    /// Removes the queued pieces without waiting for the next proving period.
    pub fn process_removals(&mut self, id: DataSetId) -> Outcome {
        let mut set = self.state.require_live(id)?.clone();
        if self.remove_queued(&mut set) {
            self.charge(&mut set)?;
        }
        self.state.save(set);
        Ok(())
    }

    /// Returns whether any piece was queued.
    pub(super) fn remove_queued(&mut self, set: &mut DataSet) -> bool {
        let queued = std::mem::take(&mut set.removals);
        set.leaves -= queued
            .iter()
            .filter_map(|id| set.pieces.remove(id))
            .map(|piece| piece.cid.leaves())
            .sum::<u64>();
        for batch in queued.chunks(PIECES_PER_EVENT) {
            self.emit(
                VERIFIER,
                &PdpVerifier::PiecesRemoved {
                    setId: word(set.id.0),
                    pieceIds: words(batch),
                },
            );
        }
        !queued.is_empty()
    }

    pub(super) fn check_not_beyond_end(&self, set: &DataSet) -> Outcome {
        let end = set.rail.end_epoch.unwrap_or(u64::MAX);
        require(
            self.block <= end,
            Errors::DataSetPaymentBeyondEndEpoch::from((
                word(set.id.0),
                word(end),
                word(self.block),
            )),
        )
    }

    fn announce_pieces(&mut self, set: U256, first: u64, cids: &[Bytes]) {
        if self.state.verifier == Verifier::Old {
            let added = PdpVerifier::PiecesAdded {
                setId: set,
                pieceIds: (first..).take(cids.len()).map(word).collect(),
                pieceCids: cids
                    .iter()
                    .map(|cid| PdpVerifier::Cid { data: cid.clone() })
                    .collect(),
            };
            return self.emit(VERIFIER, &added);
        }
        for (first, batch) in (first..)
            .step_by(PIECES_PER_EVENT)
            .zip(cids.chunks(PIECES_PER_EVENT))
        {
            let packed = batch.iter().map(|cid| pack(cid)).collect();
            self.emit(
                VERIFIER,
                &PdpVerifier::PiecesAddedV2 {
                    setId: set,
                    firstPieceId: word(first),
                    pieceCids: packed,
                },
            );
        }
    }
}

fn pack(cid: &[u8]) -> PdpVerifier::PackedCid {
    let (header, root) = cid.split_at(cid.len() - 32);
    PdpVerifier::PackedCid {
        header: B256::left_padding_from(header),
        root: B256::from_slice(root),
    }
}

pub(super) fn words(pieces: &[PieceId]) -> Vec<U256> {
    pieces.iter().map(|piece| word(piece.0)).collect()
}
