//! The Merkle tree behind a PieceCID, built from a stream.
//!
//! Data is taken in *quads* of 127 bytes, each of which fills four leaves. Only the roots of
//! complete subtrees are kept, so memory grows with the tree's height and not with the data.

use std::{array, sync::LazyLock};

use sha2::{Digest, Sha256};

use super::{MAX_HEIGHT, PieceCid, QUAD_BYTES, QUAD_HEIGHT, capacity};

type Node = [u8; 32];

/// Clears the top two bits of a node's last byte, so that the node fits in the proofs' field.
const LAST_BYTE_MASK: u8 = 0x3f;

/// The root of an all-zero tree, by height.
static ZERO_TREES: LazyLock<Vec<Node>> = LazyLock::new(|| {
    let roots = std::iter::successors(Some([0; 32]), |below| Some(parent(below, below)));
    roots.take(MAX_HEIGHT.into()).collect()
});

/// Computes a [`PieceCid`] from chunks of any size, holding one node for each level of the tree.
#[derive(Clone, Debug, Default)]
pub struct PieceHasher {
    /// The bytes after the last whole quad.
    partial: Vec<u8>,
    /// How many whole quads were hashed.
    quads: u64,
    /// The roots of the complete subtrees, tallest first: one for each set bit of `quads`.
    subtrees: Vec<Node>,
}

impl PieceHasher {
    /// A hasher that has seen nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends `data` to the piece.
    pub fn update(&mut self, mut data: &[u8]) {
        if !self.partial.is_empty() {
            let missing = QUAD_BYTES - self.partial.len();
            let (head, rest) = data.split_at(data.len().min(missing));
            self.partial.extend_from_slice(head);
            let Ok(quad) = self.partial.as_slice().try_into() else {
                return;
            };
            self.push(quad_root(quad));
            self.partial.clear();
            data = rest;
        }
        let (quads, rest) = data.as_chunks();
        for quad in quads {
            self.push(quad_root(quad));
        }
        self.partial.extend_from_slice(rest);
    }

    /// The CID of everything appended. The padding costs one hash for each level, however long it
    /// is.
    pub fn finish(mut self) -> PieceCid {
        let size = self.quads * QUAD_BYTES as u64 + self.partial.len() as u64;
        if !self.partial.is_empty() || self.quads == 0 {
            self.update(&[0; QUAD_BYTES][self.partial.len()..]);
        }

        let shortest = self.quads.trailing_zeros() as u8;
        let tallest = self.quads.next_power_of_two().ilog2() as u8;
        let mut root = self.pop();
        // `root` is the ancestor of the last quad. The quad's index says on which side it hangs at
        // each level.
        for level in shortest..tallest {
            let is_right_child = ((self.quads - 1) >> level) & 1 == 1;
            root = if is_right_child {
                parent(&self.pop(), &root)
            } else {
                parent(&root, &ZERO_TREES[usize::from(QUAD_HEIGHT + level)])
            };
        }
        let height = QUAD_HEIGHT + tallest;
        PieceCid {
            padding: capacity(height) - size,
            height,
            root: root.into(),
        }
    }

    /// Adds a quad as a binary counter adds one: each carry joins two subtrees.
    fn push(&mut self, mut node: Node) {
        for _ in 0..self.quads.trailing_ones() {
            node = parent(&self.pop(), &node);
        }
        self.subtrees.push(node);
        self.quads += 1;
    }

    fn pop(&mut self) -> Node {
        self.subtrees
            .pop()
            .expect("each set bit of the count has a subtree")
    }
}

fn quad_root(quad: &[u8; QUAD_BYTES]) -> Node {
    let [a, b, c, d] = fr32_leaves(quad);
    parent(&parent(&a, &b), &parent(&c, &d))
}

/// Cuts 1016 little-endian bits into four leaves of 254, 128 bits at a time.
fn fr32_leaves(quad: &[u8; QUAD_BYTES]) -> [Node; 4] {
    let mut padded = [0; 128];
    padded[..QUAD_BYTES].copy_from_slice(quad);
    let words: [u128; 8] = array::from_fn(|index| u128::from_le_bytes(padded.as_chunks().0[index]));

    array::from_fn(|leaf| {
        // Leaf n starts at bit 254n, which is 2n bits before word 2n.
        let shift = 2 * leaf;
        let shifted = |word: usize| match shift {
            0 => words[word],
            _ => (words[word] << shift) | (words[word - 1] >> (128 - shift)),
        };
        let mut node = [0; 32];
        node[..16].copy_from_slice(&shifted(2 * leaf).to_le_bytes());
        node[16..].copy_from_slice(&shifted(2 * leaf + 1).to_le_bytes());
        node[31] &= LAST_BYTE_MASK;
        node
    })
}

fn parent(left: &Node, right: &Node) -> Node {
    let mut node: Node = Sha256::digest([*left, *right].as_flattened()).into();
    node[31] &= LAST_BYTE_MASK;
    node
}
