//! Solidity's numbers, lists and ABI encoding, as the other contract modules need them.

use alloy::{
    primitives::{Bytes, U256},
    sol_types::{SolInterface, SolValue},
};
use imbl::Vector;
use slotkeeper_domain::ids::{DataSetId, PieceId};

use super::failure::{Failure, Outcome};

/// A number as a `uint256`.
pub(super) fn word(number: u64) -> U256 {
    U256::from(number)
}

/// Removes an entry as Solidity lists do, by moving the last one into its place.
pub(super) fn swap_and_pop<T: Clone>(list: &mut Vector<T>, position: usize) {
    list.swap(position, list.len() - 1);
    list.pop_back();
}

pub(super) fn words(pieces: &[PieceId]) -> Vec<U256> {
    pieces.iter().map(|piece| word(piece.0)).collect()
}

pub(super) fn set_id(id: U256) -> DataSetId {
    DataSetId(id.saturating_to())
}

/// Decodes calldata. As in Solidity, bad calldata reverts with no data.
pub(super) fn decode<Calls: SolInterface>(data: &[u8]) -> Outcome<Calls> {
    Calls::abi_decode_validate(data).map_err(|_| Failure::EMPTY_REVERT)
}

/// Encodes one return value, or several of fixed size.
pub(super) fn encode(value: impl SolValue) -> Bytes {
    value.abi_encode().into()
}
