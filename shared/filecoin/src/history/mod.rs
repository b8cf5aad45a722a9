//! The chain's past: its blocks, the contracts' logs and state, and how far back a node serves them.

mod blocks;
mod decode;
mod logs;
mod reach;
mod state;

pub use self::{
    blocks::ChainHead,
    logs::Logs,
    reach::{Unserved, refusal},
};
