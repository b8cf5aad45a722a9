//! Content packed as a UnixFS file in a CAR (content archive), which is what a provider indexes for
//! IPFS.
//!
//! Content is made again whenever it is needed, so packing and uploading hold one chunk in memory
//! however large the file is. The same content always gives the same bytes and CIDs.

use std::{
    iter,
    sync::{Arc, LazyLock},
};

pub use cid::Cid;
use fvm_ipld_car::{Block, CarHeader, CarWriter};
use rust_unixfs::file::adder::{BalancedCollector, Chunker, FileAdder};

use crate::piece::{PieceCid, PieceHasher, RAW_CODEC};

/// The profile `unixfs-v1-2025` has CIDv1 and raw leaves, as the library does by default, and these
/// two figures.
const CHUNK_BYTES: u64 = 1024 * 1024;
const LINKS_PER_NODE: usize = 1024;

/// The size of dealbot's seed.
const SEED_BYTES: usize = 200 * 1024;

/// Fills a buffer with the content from an offset on.
type Fill = dyn Fn(u64, &mut [u8]) + Send + Sync;

/// Bytes that can be made again at will, so that they never have to be in memory all at once.
#[derive(Clone)]
pub struct Content {
    size: u64,
    fill: Arc<Fill>,
}

impl Content {
    /// `size` bytes, of which `fill` gives those from an offset on.
    pub fn new(size: u64, fill: impl Fn(u64, &mut [u8]) + Send + Sync + 'static) -> Self {
        Self {
            size,
            fill: Arc::new(fill),
        }
    }

    /// `size` bytes that nobody can predict or compress without `key`.
    pub fn keyed(size: u64, key: [u8; 32]) -> Self {
        Self::new(size, move |offset, buffer| {
            let mut stream = blake3::Hasher::new_keyed(&key).finalize_xof();
            stream.set_position(offset);
            stream.fill(buffer);
        })
    }

    fn chunk(&self, offset: u64) -> Vec<u8> {
        let mut chunk = vec![0; (self.size - offset).min(CHUNK_BYTES) as usize];
        (self.fill)(offset, &mut chunk);
        chunk
    }
}

/// Where a block's bytes come from.
#[derive(Clone)]
enum Source {
    /// The chunk of the content at this offset.
    Leaf(u64),
    /// Links to other blocks.
    Node(Vec<u8>),
}

/// A CARv1 file that holds one chunk in memory at a time.
pub struct Car {
    /// The CID of the content, which is the piece's `ipfsRootCID`.
    pub root: Cid,
    /// The CID of the whole file.
    pub piece_cid: PieceCid,
    content: Content,
    blocks: Vec<(Cid, Source)>,
}

impl Car {
    /// Goes through the content twice, since the header names the root. That is work for a blocking
    /// thread.
    pub fn pack(content: Content) -> Self {
        let blocks = blocks_of(&content);
        let &(root, _) = blocks.last().expect("even empty content has a block");
        let mut hasher = PieceHasher::new();
        for part in parts(root, content.clone(), blocks.clone()) {
            hasher.update(&part);
        }
        Self {
            root,
            piece_cid: hasher.finish(),
            content,
            blocks,
        }
    }

    /// The file's bytes: the header, and then one block at a time.
    pub fn parts(&self) -> impl Iterator<Item = Vec<u8>> + Send + Sync + use<> {
        parts(self.root, self.content.clone(), self.blocks.clone())
    }
}

/// The file's blocks, with the root last.
fn blocks_of(content: &Content) -> Vec<(Cid, Source)> {
    let mut adder = FileAdder::builder()
        .with_chunker(Chunker::Size(CHUNK_BYTES as usize))
        .with_collector(BalancedCollector::with_branching_factor(LINKS_PER_NODE))
        .build();
    let mut offsets = (0..).step_by(CHUNK_BYTES as usize);
    let mut locate = |(cid, bytes): (Cid, Vec<u8>)| {
        if cid.codec() != RAW_CODEC {
            return (cid, Source::Node(bytes));
        }
        // Leaves come in the order of the content.
        let offset = offsets.next().expect("the offsets are endless");
        (cid, Source::Leaf(offset))
    };
    let mut blocks = Vec::new();
    for offset in (0..content.size).step_by(CHUNK_BYTES as usize) {
        // The adder takes up to one chunk at a time, so it leaves nothing of this over.
        let chunk = content.chunk(offset);
        let (finished, _) = adder.push(&chunk);
        blocks.extend(finished.map(&mut locate));
    }
    blocks.extend(adder.finish().map(locate));
    blocks
}

fn parts(root: Cid, content: Content, blocks: Vec<(Cid, Source)>) -> impl Iterator<Item = Vec<u8>> {
    let header = encode(root, None);
    let header_length = header.len();
    let sections = blocks.into_iter().map(move |(cid, source)| {
        let data = match source {
            Source::Leaf(offset) => content.chunk(offset),
            Source::Node(bytes) => bytes,
        };
        // The library writes no block without the header before it.
        encode(root, Some(Block { cid, data })).split_off(header_length)
    });
    iter::once(header).chain(sections)
}

/// The header, and `block` after it.
fn encode(root: Cid, block: Option<Block>) -> Vec<u8> {
    const INFALLIBLE: &str = "memory takes any write";
    let mut bytes = Vec::new();
    let header = CarHeader::new(vec![root], 1);
    let mut writer = CarWriter::new(header, &mut bytes).expect(INFALLIBLE);
    if let Some(block) = block {
        writer.write(block).expect(INFALLIBLE);
    }
    bytes
}

/// The piece that gives a new data set something to prove.
pub struct Seed {
    /// The bytes to upload.
    pub car: Vec<u8>,
    /// The CID of its only block, which is the piece's `ipfsRootCID`.
    pub root_cid: String,
    /// The CID of the whole file.
    pub piece_cid: PieceCid,
}

impl Seed {
    /// dealbot's seed, 200 KiB of the letter `a`. It is the same for every slot and provider.
    pub fn get() -> &'static Self {
        static SEED: LazyLock<Seed> = LazyLock::new(|| Seed::one_block(&vec![b'a'; SEED_BYTES]));
        &SEED
    }

    /// Packs `payload` in memory. Up to 1 MiB, that gives one raw block.
    pub fn one_block(payload: &[u8]) -> Self {
        let payload = payload.to_vec();
        let size = payload.len() as u64;
        let content = Content::new(size, move |offset, buffer| {
            let start = offset as usize;
            buffer.copy_from_slice(&payload[start..start + buffer.len()]);
        });
        let car = Car::pack(content);
        let parts: Vec<_> = car.parts().collect();
        Self {
            car: parts.concat(),
            root_cid: car.root.to_string(),
            piece_cid: car.piece_cid,
        }
    }
}
