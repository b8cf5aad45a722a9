//! Splitting a query's calls into batches that each fit one request, and collecting their answers.
//!
//! A call that fails with no data has either run out of the gas that its batch shares, or does not
//! exist. Taken as an answer, either could pass for "no such set". So it is asked again, first in
//! its batch, where it has all the gas.

use super::query::{Answer, Call};

/// The weight of one request: that of 100 data sets, the largest page that is in use on Filecoin.
pub const REQUEST_WEIGHT: usize = 1_000;

/// The calls of a query that is being answered, and the answers so far.
pub struct Batches<'a> {
    calls: &'a [Call],
    /// By call. `None` is yet to be answered.
    answers: Vec<Option<Answer>>,
    /// By call, whether it has failed with no data.
    failed_before: Vec<bool>,
    /// The most that one batch may weigh.
    max_weight: usize,
}

impl<'a> Batches<'a> {
    pub fn of(calls: &'a [Call]) -> Self {
        let answers = calls.iter().map(|_| None).collect();
        Self {
            calls,
            answers,
            failed_before: vec![false; calls.len()],
            max_weight: REQUEST_WEIGHT,
        }
    }

    /// The positions of the first open calls that together weigh at most what is allowed, and of at
    /// least one.
    pub fn next_batch(&self) -> Vec<usize> {
        let mut batch = Vec::new();
        let mut weight = 0;
        for (position, call) in self.calls.iter().enumerate() {
            if self.answers[position].is_some() {
                continue;
            }
            weight += call.weight;
            if weight > self.max_weight && !batch.is_empty() {
                break;
            }
            batch.push(position);
        }
        batch
    }

    /// Makes the next batches half as heavy as `batch`, which has run out of gas.
    pub fn halve(&mut self, batch: &[&Call]) {
        let weight: usize = batch.iter().map(|call| call.weight).sum();
        self.max_weight = weight / 2;
    }

    /// Takes in the answers to the batch at `positions`.
    pub fn record(&mut self, positions: &[usize], answers: Vec<Answer>) {
        let first_fails_again =
            matches!(answers.first(), Some(Answer::Nothing)) && self.failed_before[positions[0]];
        for (&position, answer) in positions.iter().zip(answers) {
            // One call shows that a function is gone, for all the others that call it.
            let is_final = first_fails_again
                && self.calls[position].is_same_function(&self.calls[positions[0]]);
            match answer {
                Answer::Nothing if !is_final => self.failed_before[position] = true,
                answer => self.answers[position] = Some(answer),
            }
        }
    }

    /// Every call's answer, once there is one.
    pub fn complete(&mut self) -> Option<Vec<Answer>> {
        if self.answers.iter().any(Option::is_none) {
            return None;
        }
        Some(self.answers.drain(..).flatten().collect())
    }
}
