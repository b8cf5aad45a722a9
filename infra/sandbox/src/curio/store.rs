//! The bytes of pieces, kept once however many providers have them.
//!
//! Bytes are stored only under their true PieceCID. A piece that is a CAR file (an archive of IPFS
//! blocks) is also split, so that each block can be found by its hash.

use std::collections::HashMap;

use axum::body::Bytes;
use cid::Cid;
use slotkeeper_filecoin::piece::PieceCid;

#[derive(Default)]
pub struct Store {
    pieces: HashMap<PieceCid, Bytes>,
    /// The blocks of the pieces that are CAR files, by multihash.
    blocks: HashMap<Vec<u8>, Vec<(PieceCid, Bytes)>>,
}

impl Store {
    /// Keeps `bytes` if `cid` is their PieceCID, and says whether it is. Known bytes are compared
    /// and not hashed.
    pub(super) fn accept(&mut self, cid: &PieceCid, bytes: &Bytes) -> bool {
        if let Some(known) = self.pieces.get(cid) {
            return known == bytes;
        }
        let matches = PieceCid::of(bytes) == *cid;
        if matches {
            self.insert(cid, bytes);
        }
        matches
    }

    /// Keeps bytes whose PieceCID is beyond doubt.
    pub fn insert(&mut self, cid: &PieceCid, bytes: &Bytes) {
        let known = self.pieces.insert(cid.clone(), bytes.clone()).is_some();
        if known {
            return;
        }
        for (block_cid, block) in car_blocks(bytes).unwrap_or_default() {
            let copies = self.blocks.entry(block_cid.hash().to_bytes()).or_default();
            copies.push((cid.clone(), block));
        }
    }

    pub(super) fn piece(&self, cid: &PieceCid) -> Option<&Bytes> {
        self.pieces.get(cid)
    }

    /// The block with this multihash, once for each piece that has it.
    pub fn block(&self, multihash: &[u8]) -> &[(PieceCid, Bytes)] {
        self.blocks.get(multihash).map_or(&[], Vec::as_slice)
    }

    pub(super) fn is_car(&self, cid: &PieceCid) -> bool {
        self.piece(cid).and_then(car_blocks).is_some()
    }
}

/// The blocks of a CARv1 file, which is a header and then one section for each, all prefixed with
/// their lengths.
fn car_blocks(car: &Bytes) -> Option<Vec<(Cid, Bytes)>> {
    fn section(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
        let (length, rest) = unsigned_varint::decode::usize(bytes).ok()?;
        rest.split_at_checked(length)
    }
    let (_header, mut rest) = section(car)?;
    let mut blocks = Vec::new();
    while !rest.is_empty() {
        let (mut block, after) = section(rest)?;
        rest = after;
        let cid = Cid::read_bytes(&mut block).ok()?;
        blocks.push((cid, car.slice_ref(block)));
    }
    (!blocks.is_empty()).then_some(blocks)
}
