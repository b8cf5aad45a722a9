//! Typed contract reads that combine into one multicall.

use std::vec;

use alloy::{
    primitives::{Address, Bytes},
    sol_types::{SolCall, SolType},
};
use slotkeeper_domain::failure::{Failure, Reason};

use crate::revert::Revert;

/// What came of one call.
pub(super) enum Answer {
    Returned(Bytes),
    Reverted(Revert),
    /// It failed with no data.
    Nothing,
}

type Decode<T> = Box<dyn FnOnce(&mut vec::IntoIter<Answer>) -> Result<T, Failure> + Send>;

/// One call within a multicall.
pub(super) struct Call {
    pub target: Address,
    pub data: Bytes,
    /// Its gas, roughly, in reads of one storage word.
    pub weight: usize,
}

impl Call {
    pub fn is_same_function(&self, other: &Self) -> bool {
        self.target == other.target && self.data.get(..4) == other.data.get(..4)
    }
}

/// Reads that give a `T` when they are made at one block. Any that fails, fails the whole.
#[must_use]
pub struct Query<T> {
    pub(super) calls: Vec<Call>,
    decode: Decode<T>,
}

impl<T: 'static> Query<T> {
    /// A query that needs no call.
    pub fn ready(value: T) -> Self
    where
        T: Send,
    {
        Self {
            calls: Vec::new(),
            decode: Box::new(|_| Ok(value)),
        }
    }

    /// One call that is expected to succeed.
    pub fn call<C: SolCall<Return = T>>(target: Address, call: &C) -> Self {
        Self::attempt(target, call)
            .try_map(|answer| answer.map_err(|revert| reverted::<C>(&revert)))
    }

    /// One call whose revert has a meaning.
    pub fn attempt<C: SolCall<Return = T>>(target: Address, call: &C) -> Query<Result<T, Revert>> {
        let decode = |answers: &mut vec::IntoIter<Answer>| match answers.next() {
            Some(Answer::Returned(data)) => decode_exactly::<C>(&data).map(Ok),
            Some(Answer::Reverted(revert)) => Ok(Err(revert)),
            Some(Answer::Nothing) => Err(missing(C::SIGNATURE)),
            None => Err(misshapen(C::SIGNATURE)),
        };
        Query {
            calls: vec![Call {
                target,
                data: call.abi_encode().into(),
                weight: 1,
            }],
            decode: Box::new(decode),
        }
    }

    /// All of `queries`, in order.
    pub fn all(queries: impl IntoIterator<Item = Self>) -> Query<Vec<T>> {
        let (calls, decoders): (Vec<_>, Vec<_>) =
            queries.into_iter().map(|it| (it.calls, it.decode)).unzip();
        Query {
            calls: calls.into_iter().flatten().collect(),
            decode: Box::new(|answers| {
                decoders.into_iter().map(|decode| decode(answers)).collect()
            }),
        }
    }

    /// This query and `other`.
    pub fn and<U: 'static>(mut self, other: Query<U>) -> Query<(T, U)> {
        self.calls.extend(other.calls);
        Query {
            calls: self.calls,
            decode: Box::new(|answers| Ok(((self.decode)(answers)?, (other.decode)(answers)?))),
        }
    }

    /// This query with its failure as a value, so that the reads that it is combined with do not fail with it.
    pub fn fallible(self) -> Query<Result<T, Failure>> {
        let count = self.calls.len();
        let decode = move |answers: &mut vec::IntoIter<Answer>| {
            let own: Vec<_> = answers.take(count).collect();
            Ok((self.decode)(&mut own.into_iter()))
        };
        Query {
            calls: self.calls,
            decode: Box::new(decode),
        }
    }

    /// Converts the result.
    pub fn map<U: 'static>(self, convert: impl FnOnce(T) -> U + Send + 'static) -> Query<U> {
        self.try_map(|value| Ok(convert(value)))
    }

    /// Converts the result, or rejects it.
    pub fn try_map<U: 'static>(
        self,
        convert: impl FnOnce(T) -> Result<U, Failure> + Send + 'static,
    ) -> Query<U> {
        Query {
            calls: self.calls,
            decode: Box::new(|answers| convert((self.decode)(answers)?)),
        }
    }

    /// Says that each of its calls costs about as much as reading this many storage words.
    pub fn weighing(mut self, weight: usize) -> Self {
        self.calls.iter_mut().for_each(|call| call.weight = weight);
        self
    }

    pub(super) fn decode(self, answers: Vec<Answer>) -> Result<T, Failure> {
        (self.decode)(&mut answers.into_iter())
    }
}

/// A struct that has gained fields would otherwise decode, with the wrong values in the old ones.
fn decode_exactly<C: SolCall>(data: &[u8]) -> Result<C::Return, Failure> {
    let fits = <C::ReturnTuple<'_> as SolType>::ENCODED_SIZE.is_none_or(|size| size == data.len());
    C::abi_decode_returns(data)
        .ok()
        .filter(|_| fits)
        .ok_or_else(|| misshapen(C::SIGNATURE))
}

pub(super) fn reverted<C: SolCall>(revert: &Revert) -> Failure {
    Failure::new(
        Reason::ContractChanged,
        format!("{} reverted: {revert}", C::SIGNATURE),
    )
}

fn missing(function: &str) -> Failure {
    let causes = "A contract upgrade may have removed it, or the node allows too little gas for it";
    Failure::new(
        Reason::ContractChanged,
        format!("the call of {function} failed with no data. {causes}"),
    )
}

pub(super) fn misshapen(what: &str) -> Failure {
    Failure::new(
        Reason::ContractChanged,
        format!("the answer to {what} has an unexpected shape; the contracts may have changed"),
    )
}
