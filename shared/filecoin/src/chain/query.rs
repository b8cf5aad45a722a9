//! Typed contract reads that combine into one multicall.
//!
//! A [`Query`] is a list of calls and the function that decodes their answers. Combining queries
//! joins the lists, and each decoder takes exactly its own answers from the front. An answer of an
//! unexpected shape is a failure, never a default value.

use std::vec;

use alloy::{
    primitives::{Address, Bytes, U256},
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

/// The bytes at the start of calldata that name the function.
const SELECTOR_BYTES: usize = 4;

/// The answers that no decoder has taken yet.
type Answers = vec::IntoIter<Answer>;
type Decode<T> = Box<dyn FnOnce(&mut Answers) -> Result<T, Failure> + Send>;

/// One call within a multicall.
pub(super) struct Call {
    pub target: Address,
    pub data: Bytes,
    /// Its gas, roughly, in reads of one storage word.
    pub weight: usize,
}

impl Call {
    pub fn is_same_function(&self, other: &Self) -> bool {
        self.target == other.target && self.selector() == other.selector()
    }

    fn selector(&self) -> Option<&[u8]> {
        self.data.get(..SELECTOR_BYTES)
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
        let decode = |answers: &mut Answers| match answers.next() {
            Some(Answer::Returned(data)) => decode_exactly::<C>(&data).map(Ok),
            Some(Answer::Reverted(revert)) => Ok(Err(revert)),
            Some(Answer::Nothing) => Err(missing(C::SIGNATURE)),
            None => Err(misshapen(C::SIGNATURE)),
        };
        let call = Call {
            target,
            data: call.abi_encode().into(),
            weight: 1,
        };
        Query {
            calls: vec![call],
            decode: Box::new(decode),
        }
    }

    /// All of `queries`, in order.
    pub fn all(queries: impl IntoIterator<Item = Self>) -> Query<Vec<T>> {
        let mut calls = Vec::new();
        let mut decoders = Vec::new();
        for query in queries {
            calls.extend(query.calls);
            decoders.push(query.decode);
        }
        let decode =
            |answers: &mut Answers| decoders.into_iter().map(|decode| decode(answers)).collect();
        Query {
            calls,
            decode: Box::new(decode),
        }
    }

    /// This query and `other`.
    pub fn and<U: 'static>(mut self, other: Query<U>) -> Query<(T, U)> {
        self.calls.extend(other.calls);
        let decode = |answers: &mut Answers| {
            let first = (self.decode)(answers)?;
            let second = (other.decode)(answers)?;
            Ok((first, second))
        };
        Query {
            calls: self.calls,
            decode: Box::new(decode),
        }
    }

    /// This query with its failure as a value, so that the reads that it is combined with do not
    /// fail with it.
    pub fn fallible(self) -> Query<Result<T, Failure>> {
        let count = self.calls.len();
        let decode = move |answers: &mut Answers| {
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
        for call in &mut self.calls {
            call.weight = weight;
        }
        self
    }

    pub(super) fn decode(self, answers: Vec<Answer>) -> Result<T, Failure> {
        (self.decode)(&mut answers.into_iter())
    }
}

/// A struct that has gained fields would otherwise decode, with the wrong values in the old ones.
fn decode_exactly<C: SolCall>(data: &[u8]) -> Result<C::Return, Failure> {
    let expected_size = <C::ReturnTuple<'_> as SolType>::ENCODED_SIZE;
    if expected_size.is_some_and(|size| size != data.len()) {
        return Err(misshapen(C::SIGNATURE));
    }

    C::abi_decode_returns(data).map_err(|_| misshapen(C::SIGNATURE))
}

/// An id or a count, none of which comes near 64 bits on a real chain.
pub(super) fn to_u64(number: U256) -> Result<u64, Failure> {
    number.try_into().map_err(|_| {
        let message = format!("the chain gave {number} as an id or a count");
        Failure::new(Reason::NodeBadAnswer, message)
    })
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
