//! What loading the settings found: each value and where it came from, or everything that is wrong.
//!
//! These are shown to operators, so nothing here holds a secret or repeats a refused value.

use std::fmt;

use super::{network::NetworkName, setting::Setting};

/// Each setting's effective value, and the names that had no effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingsReport {
    /// One for each row of the table, in its order.
    pub values: Vec<Effective>,
    /// By layer, then by name.
    pub ignored: Vec<Ignored>,
}

/// The value that a setting ended up with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effective {
    /// The setting's row in the table.
    pub setting: &'static Setting,
    /// The value in its standard spelling, or `<secret>`. `None` when it is unset.
    pub value: Option<String>,
    /// Where it was given. `None` when the default applies.
    pub source: Option<SettingSource>,
    /// Whether it equals the default, given or not.
    pub is_default: bool,
    /// What its author may not expect, such as a timeout that was raised to its floor.
    pub note: Option<String>,
}

/// One name in one layer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingSource {
    /// The layer's name.
    pub layer: String,
    /// The name as it was written.
    pub name: String,
}

impl fmt::Display for SettingSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} in {}", self.name, self.layer)
    }
}

/// A name that was given a value to no effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ignored {
    /// Which name, and where.
    pub source: SettingSource,
    /// Why it had no effect.
    pub reason: IgnoredBecause,
}

/// Why a name had no effect.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
pub enum IgnoredBecause {
    /// Another name or a later layer wins.
    #[display("overridden by {_0}")]
    Overridden(SettingSource),
    /// It has another network's prefix.
    #[display("it is for {_0}")]
    OtherNetwork(NetworkName),
    /// It lacks the prefix that it needs in this layer, which the variant holds.
    #[display("it is never shared between networks, so here it needs the prefix {_0}")]
    NeedsPrefix(String),
    /// Only dealbot reads it.
    #[display("only dealbot uses it")]
    DealbotOnly,
    /// It belongs to the deployment, which sets it in the process environment.
    #[display("it is a deployment variable, read only from the process environment")]
    Deployment,
    /// Neither slotkeeper nor dealbot reads it.
    #[display("it is not a setting")]
    Unknown,
}

/// Everything that is wrong with the settings, one problem a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingsError {
    /// Never empty.
    pub problems: Vec<Problem>,
}

impl fmt::Display for SettingsError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the settings cannot be used:")?;
        for problem in &self.problems {
            write!(formatter, "\n  {problem}")?;
        }
        Ok(())
    }
}

impl std::error::Error for SettingsError {}

/// One thing that is wrong with one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The name as it was written, or the setting's own when it was not given.
    pub name: String,
    /// The layer that gave it.
    pub layer: Option<String>,
    /// The rest of the sentence that starts with the name.
    pub message: String,
}

impl Problem {
    pub(super) fn at(source: SettingSource, message: impl Into<String>) -> Self {
        Self {
            name: source.name,
            layer: Some(source.layer),
            message: message.into(),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.layer {
            Some(layer) => write!(formatter, "{} in {layer} {}", self.name, self.message),
            None => write!(formatter, "{} {}", self.name, self.message),
        }
    }
}
