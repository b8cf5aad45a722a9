//! Which of a query's calls go into the next request.
//!
//! A call that fails with no data has either run out of the gas that its batch shares, or does not exist. Taken as an
//! answer, either could pass for "no such set". So it is asked again, first in its batch, where it has all the gas.

use super::{
    REQUEST_WEIGHT,
    query::{Answer, Call},
};

/// A query that is being answered.
pub struct Reading<'a> {
    calls: &'a [Call],
    /// By call. `None` is yet to be answered.
    answers: Vec<Option<Answer>>,
    /// By call, whether it has failed with no data.
    failed_before: Vec<bool>,
    /// The most that one batch may weigh.
    pub allowed: usize,
}

impl<'a> Reading<'a> {
    pub fn of(calls: &'a [Call]) -> Self {
        let answers = calls.iter().map(|_| None).collect();
        Self {
            calls,
            answers,
            failed_before: vec![false; calls.len()],
            allowed: REQUEST_WEIGHT,
        }
    }

    /// The positions of the first open calls that together weigh at most what is allowed, and of at least one.
    pub fn next_batch(&self) -> Vec<usize> {
        let mut batch = Vec::new();
        let mut weight = 0;
        for position in (0..self.calls.len()).filter(|&position| self.answers[position].is_none()) {
            weight += self.calls[position].weight;
            if weight > self.allowed && !batch.is_empty() {
                break;
            }
            batch.push(position);
        }
        batch
    }

    /// Takes in the answers to the batch at `positions`.
    pub fn take(&mut self, positions: &[usize], answers: Vec<Answer>) {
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
        let is_complete = self.answers.iter().all(Option::is_some);
        is_complete.then(|| self.answers.drain(..).flatten().collect())
    }
}
