//! The answer to `doctor`: what was checked, what was found, and how to fix it.

use serde::{Deserialize, Serialize};
use slotkeeper_domain::money::PayerCall;

/// The result of every check.
#[derive(Debug, Serialize, Deserialize)]
pub struct Diagnosis {
    /// Whether none failed.
    pub ok: bool,
    /// The checks, in order. Those that need the node are left out when it cannot be read.
    pub checks: Vec<Finding>,
}

/// The result of one check.
#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    /// What was checked.
    pub name: String,
    /// How it went.
    pub verdict: Severity,
    /// What was found.
    pub detail: String,
    /// What to do about it.
    pub fix: Option<String>,
    /// The transactions for the payer to send, in order.
    pub calls: Vec<PayerCall>,
}

/// How a check went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    /// All is well.
    Ok,
    /// Runs work, but something needs attention.
    Warning,
    /// Runs will fail.
    Failed,
}

impl Diagnosis {
    /// A diagnosis that is `ok` unless one of `checks` failed. Warnings do not count.
    pub fn new(checks: Vec<Finding>) -> Self {
        let ok = !checks.iter().any(Finding::has_failed);
        Self { ok, checks }
    }
}

impl Finding {
    /// A check that passed.
    pub fn ok(name: &str, detail: impl ToString) -> Self {
        Self {
            name: name.to_owned(),
            verdict: Severity::Ok,
            detail: detail.to_string(),
            fix: None,
            calls: Vec::new(),
        }
    }

    /// A problem that does not stop runs.
    pub fn warning(name: &str, detail: impl ToString, fix: impl ToString) -> Self {
        Self {
            verdict: Severity::Warning,
            fix: Some(fix.to_string()),
            ..Self::ok(name, detail)
        }
    }

    /// A problem that will make runs fail.
    pub fn failed(name: &str, detail: impl ToString, fix: impl ToString) -> Self {
        Self {
            verdict: Severity::Failed,
            fix: Some(fix.to_string()),
            ..Self::ok(name, detail)
        }
    }

    /// Adds the transactions that the fix refers to.
    pub fn with_calls(self, calls: Vec<PayerCall>) -> Self {
        Self { calls, ..self }
    }

    /// Whether runs will fail because of it.
    pub fn has_failed(&self) -> bool {
        self.verdict == Severity::Failed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_fails_the_diagnosis_and_a_warning_does_not() {
        let warning = Finding::warning("funds", "low", "deposit");
        assert!(Diagnosis::new(vec![Finding::ok("key", "set"), warning]).ok);

        let failure = Finding::failed("funds", "none", "deposit");
        assert!(!Diagnosis::new(vec![Finding::ok("key", "set"), failure]).ok);
    }
}
