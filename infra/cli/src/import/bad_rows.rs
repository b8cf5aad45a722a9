//! The rows of an export that cannot be imported. All are counted, and the first are described.

use std::fmt;

use serde::Serialize;

const MAX_DESCRIBED: usize = 20;

#[derive(Debug, Default, Serialize)]
pub struct BadRows {
    #[serde(rename = "bad")]
    count: usize,
    problems: Vec<String>,
}

impl BadRows {
    pub fn add(&mut self, problem: String) {
        self.count += 1;
        if self.problems.len() < MAX_DESCRIBED {
            self.problems.push(problem);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }
}

impl fmt::Display for BadRows {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Bad rows: {}", self.count)?;
        for problem in &self.problems {
            write!(out, "\n  {problem}")?;
        }
        let rest = self.count - self.problems.len();
        if rest > 0 {
            write!(out, "\n  and {rest} more")?;
        }
        Ok(())
    }
}
