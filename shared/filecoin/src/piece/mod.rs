//! PieceCID v2 (FRC-0069): the name under which a provider stores and proves a run of bytes.
//!
//! The data is padded with zeros and cut into 32-byte leaves, of which every four hold 127 bytes.
//! The CID holds the root of the Merkle tree over those leaves, the tree's height and the amount of
//! padding, so it also tells the data's exact size.

mod hasher;

use std::{fmt, str::FromStr};

use alloy::primitives::B256;
use cid::{Cid, multihash::Multihash};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use unsigned_varint::{decode, encode};

pub use self::hasher::PieceHasher;

/// The multicodec of bytes that have no structure.
pub(crate) const RAW_CODEC: u64 = 0x55;
/// The multihash `fr32-sha256-trunc254-padbintree`.
const PIECE_MULTIHASH: u64 = 0x1011;
/// The bytes of data that fill four leaves, a quad.
const QUAD_BYTES: usize = 127;
/// The leaves that hold one quad.
const QUAD_LEAVES: u64 = 4;
/// The height of a quad, which is the smallest tree.
const QUAD_HEIGHT: u8 = 2;
/// The tallest tree whose capacity in bytes fits in 64 bits.
const MAX_HEIGHT: u8 = 59;

/// The commitment to a piece, with its size. As text it starts `bafkzcib`.
#[derive(Clone, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct PieceCid {
    padding: u64,
    height: u8,
    root: B256,
}

/// Why some text or bytes are not a PieceCID v2.
#[derive(Debug, thiserror::Error)]
pub enum InvalidPieceCid {
    /// It is no kind of CID.
    #[error("not a CID: {0}")]
    NotACid(#[from] cid::Error),
    /// It is another kind of CID, such as a PieceCID v1 or a CAR's root.
    #[error("a CID, but not a PieceCID v2")]
    OtherKind,
    /// Its digest describes no tree, or bytes follow it.
    #[error("a malformed PieceCID v2")]
    Malformed,
}

impl PieceCid {
    /// Hashes `data`. [`PieceHasher`] does the same for a stream.
    pub fn of(data: &[u8]) -> Self {
        let mut hasher = PieceHasher::new();
        hasher.update(data);
        hasher.finish()
    }

    /// Reads the binary form, which the contracts use.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, InvalidPieceCid> {
        let cid = Cid::try_from(bytes)?;
        if cid.encoded_len() != bytes.len() {
            return Err(InvalidPieceCid::Malformed);
        }
        Self::from_cid(&cid)
    }

    /// The binary form, which the contracts use.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.to_cid().to_bytes()
    }

    /// The length of the data in bytes.
    pub fn raw_size(&self) -> u64 {
        capacity(self.height) - self.padding
    }

    /// The leaves that hold data, which is what a set's size is counted in.
    pub fn leaves(&self) -> u64 {
        let all = 1 << self.height;
        let only_padding = self.padding * QUAD_LEAVES / QUAD_BYTES as u64;
        all - only_padding
    }

    /// The height of the tree, which has 2^height leaves of 32 bytes.
    pub fn height(&self) -> u8 {
        self.height
    }

    /// How many zero bytes follow the data to fill the tree.
    pub fn padding(&self) -> u64 {
        self.padding
    }

    /// The root of the Merkle tree, which is what proofs are checked against.
    pub fn root(&self) -> B256 {
        self.root
    }

    fn from_cid(cid: &Cid) -> Result<Self, InvalidPieceCid> {
        if cid.codec() != RAW_CODEC || cid.hash().code() != PIECE_MULTIHASH {
            return Err(InvalidPieceCid::OtherKind);
        }
        Self::from_digest(cid.hash().digest()).ok_or(InvalidPieceCid::Malformed)
    }

    fn from_digest(digest: &[u8]) -> Option<Self> {
        let (padding, rest) = decode::u64(digest).ok()?;
        let (&height, root) = rest.split_first()?;
        let root = B256::try_from(root).ok()?;
        let is_tree = (QUAD_HEIGHT..=MAX_HEIGHT).contains(&height) && padding <= capacity(height);
        is_tree.then_some(Self {
            padding,
            height,
            root,
        })
    }

    fn to_cid(&self) -> Cid {
        let mut varint = encode::u64_buffer();
        let mut digest = encode::u64(self.padding, &mut varint).to_vec();
        digest.push(self.height);
        digest.extend_from_slice(self.root.as_slice());
        let hash =
            Multihash::wrap(PIECE_MULTIHASH, &digest).expect("a digest has at most 43 bytes");
        Cid::new_v1(RAW_CODEC, hash)
    }
}

/// How many bytes of data a tree of this height holds.
fn capacity(height: u8) -> u64 {
    (QUAD_BYTES as u64) << (height - QUAD_HEIGHT)
}

impl FromStr for PieceCid {
    type Err = InvalidPieceCid;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::from_cid(&text.parse()?)
    }
}

impl fmt::Display for PieceCid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_cid().fmt(formatter)
    }
}

impl fmt::Debug for PieceCid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "PieceCid({self})")
    }
}
