//! Adding pieces to a data set.
//!
//! The set's provider sends the payer's signed request. The pieces take the set's next ids, which
//! are never reused, and the set's rate rises with its size at once.

use std::sync::Arc;

use alloy::{
    primitives::{B256, Bytes, U256},
    sol_types::SolValue,
};
use slotkeeper_domain::ids::{DataSetId, PieceId};
use slotkeeper_filecoin::{
    contracts::{Errors, Fwss, PdpVerifier},
    piece::PieceCid,
    signing::{self, AddPieces, PieceMetadata},
};

use super::{
    addresses::{FWSS, VERIFIER},
    authorization::{Consent, Permission, check_extra_data},
    data_set::{DataSet, Piece},
    failure::{Failure, Outcome, require, require_that},
    metadata::Metadata,
    solidity::word,
    version::Verifier,
    vm::Vm,
};

const MAX_KEYS: usize = 3;

const PIECES_PER_EVENT: usize = 100;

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
                .map_err(|_| Failure::EMPTY_REVERT)?;
        for count in [keys.len(), values.len()] {
            let counts = (U256::from(count), U256::from(cids.len()));
            let error = Errors::MetadataArrayCountMismatch::from(counts);
            require(count == cids.len(), error)?;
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

    /// The EIP-712 message that the payer must have signed for this request.
    fn signed_message(&self, client_id: U256) -> AddPieces {
        let mut message = AddPieces {
            clientDataSetId: client_id,
            nonce: self.nonce,
            pieceData: Vec::new(),
            pieceMetadata: Vec::new(),
        };
        for (index, (cid, metadata)) in self.pieces.iter().enumerate() {
            let data = cid.to_bytes().into();
            message.pieceData.push(signing::Cid { data });
            message.pieceMetadata.push(PieceMetadata {
                pieceIndex: U256::from(index),
                metadata: metadata.entries(),
            });
        }
        message
    }
}

impl Vm {
    pub fn add_pieces(&mut self, id: DataSetId, addition: Addition) -> Outcome {
        let number = word(id.0);
        let mut set = self.state.require_live(id)?.clone();
        require_that(
            self.sender == set.service_provider,
            "Only the storage provider can add pieces",
        )?;
        let error = Errors::DataSetPaymentAlreadyTerminated { dataSetId: number };
        require(set.rail.end_epoch.is_none(), error)?;

        let first = set.next_piece;
        let mut cids = Vec::new();
        for (cid, _) in &addition.pieces {
            append_piece(&mut set, cid, self.block);
            cids.push(Bytes::from(cid.to_bytes()));
        }
        self.emit_pieces_added(number, first, &cids);

        // FWSS records the next piece id in the upper half, and the set's id in the lower.
        let record = word(set.next_piece) << 128 | number;
        self.spend_nonce(set.payer, addition.nonce, record)?;
        let message = addition.signed_message(set.client_id);
        self.verify(set.payer, &addition.consent, Permission::Add, &message)?;

        let fees = &self.state.prices().fees;
        let count = U256::from(addition.pieces.len());
        set.pending_fees += fees.addPiecesBaseFee + fees.addPiecesPerPieceFee * count;
        self.replenish(&mut set)?;
        self.charge(&mut set)?;

        self.emit_piece_metadata(id, first, addition.pieces)?;
        self.state.save(set);
        Ok(())
    }

    /// FWSS's part: it checks each piece's metadata and emits it, but does not store it.
    fn emit_piece_metadata(
        &mut self,
        set: DataSetId,
        first: u64,
        pieces: Vec<(PieceCid, Metadata)>,
    ) -> Outcome {
        for (id, (cid, metadata)) in (first..).zip(pieces) {
            metadata.check(set, MAX_KEYS)?;
            let added = Fwss::PieceAdded {
                dataSetId: word(set.0),
                pieceId: word(id),
                pieceCid: Fwss::Cid {
                    data: cid.to_bytes().into(),
                },
                keys: metadata.keys,
                values: metadata.values,
            };
            self.emit(FWSS, &added);
        }
        Ok(())
    }

    /// PDPVerifier's event, in the form of its release. `first` is the id of the first piece.
    fn emit_pieces_added(&mut self, set: U256, first: u64, cids: &[Bytes]) {
        if self.state.verifier == Verifier::Old {
            let added = PdpVerifier::PiecesAdded {
                setId: set,
                pieceIds: (first..).take(cids.len()).map(word).collect(),
                pieceCids: cids
                    .iter()
                    .map(|cid| PdpVerifier::Cid { data: cid.clone() })
                    .collect(),
            };
            self.emit(VERIFIER, &added);
            return;
        }
        let first_ids = (first..).step_by(PIECES_PER_EVENT);
        for (first, batch) in first_ids.zip(cids.chunks(PIECES_PER_EVENT)) {
            let packed = batch.iter().map(|cid| pack(cid)).collect();
            let event = PdpVerifier::PiecesAddedV2 {
                setId: set,
                firstPieceId: word(first),
                pieceCids: packed,
            };
            self.emit(VERIFIER, &event);
        }
    }
}

/// Splits a CID into two words: its last 32 bytes, and what comes before them.
fn pack(cid: &[u8]) -> PdpVerifier::PackedCid {
    let (header, root) = cid.split_at(cid.len() - 32);
    PdpVerifier::PackedCid {
        header: B256::left_padding_from(header),
        root: B256::from_slice(root),
    }
}

fn append_piece(set: &mut DataSet, cid: &PieceCid, block: u64) {
    let piece = Piece {
        cid: cid.clone(),
        added: block,
    };
    set.pieces.insert(PieceId(set.next_piece), Arc::new(piece));
    set.next_piece += 1;
    set.leaves += cid.leaves();
}
