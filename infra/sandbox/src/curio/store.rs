//! The bytes of pieces, kept once however many providers hold them.

use std::{collections::HashMap, time::Duration};

use axum::body::Bytes;
use cid::Cid;
use slotkeeper_filecoin::piece::PieceCid;

use super::Curio;

/// How long an upload that no data set claims is kept.
const UNCLAIMED_LIFETIME: Duration = Duration::from_secs(2 * 60 * 60);

#[derive(Default)]
pub struct Store {
    pieces: HashMap<PieceCid, Bytes>,
    /// The blocks of the pieces that are CAR files, by multihash.
    blocks: HashMap<Vec<u8>, Vec<(PieceCid, Bytes)>>,
}

impl Store {
    /// Keeps `bytes` if `cid` is their PieceCID, and says whether it is. Known bytes are compared and not hashed.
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
        if self.pieces.insert(cid.clone(), bytes.clone()).is_none() {
            for (block_cid, block) in car_blocks(bytes).unwrap_or_default() {
                self.blocks
                    .entry(block_cid.hash().to_bytes())
                    .or_default()
                    .push((cid.clone(), block));
            }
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

/// The blocks of a CARv1 file, which is a header and then one section for each, all prefixed with their lengths.
fn car_blocks(car: &Bytes) -> Option<Vec<(Cid, Bytes)>> {
    fn section(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
        let (length, rest) = unsigned_varint::decode::usize(bytes).ok()?;
        rest.split_at_checked(length)
    }
    let (_header, mut rest) = section(car)?;
    let mut blocks = Vec::new();
    while !rest.is_empty() {
        let mut block;
        (block, rest) = section(rest)?;
        let cid = Cid::read_bytes(&mut block).ok()?;
        blocks.push((cid, car.slice_ref(block)));
    }
    (!blocks.is_empty()).then_some(blocks)
}

/// One provider's hold on a piece.
pub(super) enum Holding {
    Unclaimed { uploaded: Duration },
    Claimed,
}

impl Curio {
    /// Whether it has the bytes, even if it cannot find them yet.
    pub(super) fn holds(&self, cid: &PieceCid, now: Duration) -> bool {
        match self.holdings.get(cid) {
            Some(Holding::Unclaimed { uploaded }) => now < *uploaded + UNCLAIMED_LIFETIME,
            other => other.is_some(),
        }
    }

    pub(super) fn finds(&self, cid: &PieceCid, now: Duration) -> bool {
        let too_fresh = matches!(
            self.holdings.get(cid),
            Some(Holding::Unclaimed { uploaded }) if now.saturating_sub(*uploaded) < self.behaviour.find_delay
        );
        self.holds(cid, now) && !too_fresh
    }

    pub(super) fn receive(&mut self, cid: PieceCid, now: Duration) {
        self.unreadable.remove(&cid);
        if !self.holds(&cid, now) {
            self.holdings
                .insert(cid, Holding::Unclaimed { uploaded: now });
        }
    }

    pub fn claim(&mut self, cid: PieceCid) {
        self.holdings.insert(cid, Holding::Claimed);
    }

    pub(super) fn discard_if_unclaimed(&mut self, cid: &PieceCid) {
        if let Some(Holding::Unclaimed { .. }) = self.holdings.get(cid) {
            self.lose(cid);
        }
    }

    pub fn lose(&mut self, cid: &PieceCid) {
        self.holdings.remove(cid);
    }

    /// Loses the bytes of all that it holds, and does not notice.
    pub fn lose_content(&mut self) {
        self.unreadable.extend(self.holdings.keys().cloned());
    }

    pub(super) fn can_read(&self, cid: &PieceCid) -> bool {
        !self.unreadable.contains(cid)
    }
}
