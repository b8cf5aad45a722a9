//! One source of settings, such as a file or the process environment.

use std::{collections::BTreeMap, fmt};

use super::{
    NetworkName, PrefixRule, Problem, Setting, SettingsError, Source,
    names::{self, NETWORKS, Name},
    table::{NETWORK, WALLET_ADDRESS},
};

/// Names and their values, as text. An empty value is the same as none.
#[derive(Clone, PartialEq, Eq)]
pub struct Layer {
    /// What to call it in messages, such as the path of a file.
    pub name: String,
    /// The values by name.
    pub values: BTreeMap<String, String>,
    /// Whether every name is meant as a setting, as in a file. Only then are unrelated names listed as ignored.
    pub strict: bool,
}

impl Layer {
    /// Reads `NAME=value` pairs that are separated by white space, as the stack's `OtherSettings` holds them.
    ///
    /// Secrets are refused, since anyone who can describe a stack can read its parameters.
    pub fn from_pairs(name: &str, pairs: &str) -> Result<Self, SettingsError> {
        let mut layer = Self {
            name: name.into(),
            values: BTreeMap::new(),
            strict: true,
        };
        let mut problems = Vec::new();
        for (position, word) in (1..).zip(pairs.split_whitespace()) {
            let Some((name, value)) = word.split_once('=').filter(|(name, _)| Self::is_name(name))
            else {
                let message =
                    "is not NAME=value; spaces separate the pairs, so a value cannot hold one";
                problems.push(Problem::at(
                    layer.source(&format!("word {position}")),
                    message,
                ));
                continue;
            };
            if matches!(names::classify(name), Name::Setting(setting, _) if setting.secret) {
                problems.push(Problem::at(
                    layer.source(name),
                    "is a secret, so it belongs in Secrets Manager",
                ));
            } else if layer.values.insert(name.into(), value.into()).is_some() {
                problems.push(Problem::at(layer.source(name), "is given twice"));
            }
        }
        if problems.is_empty() {
            Ok(layer)
        } else {
            Err(SettingsError { problems })
        }
    }

    /// Whether `text` has the shape of a name. Names are shown in messages, so a stray key or URL must not pass.
    pub fn is_name(text: &str) -> bool {
        let is_key = text.len() >= 64 && !text.contains('_');
        !text.is_empty()
            && !is_key
            && text
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.values
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.trim().is_empty())
    }

    pub(super) fn source(&self, name: &str) -> Source {
        Source {
            layer: self.name.clone(),
            name: name.into(),
        }
    }

    /// The value that this layer gives to `setting` on `network`, with the name that gives it.
    pub(super) fn find(&self, setting: &Setting, network: NetworkName) -> Option<(Source, &str)> {
        let prefixed =
            (setting.scope != PrefixRule::Global).then(|| names::prefixed(network, setting.name));
        let bare = self.reads_bare(setting, network).then_some(setting.name);
        let mut names = [prefixed.as_deref(), bare, setting.former_name]
            .into_iter()
            .flatten();
        names.find_map(|name| self.get(name).map(|value| (self.source(name), value)))
    }

    /// In dealbot's current form, a bare per-network name has no effect. Reading one there, a leftover data set
    /// version above all, would give other slots than the ones that dealbot filled.
    pub(super) fn reads_bare(&self, setting: &Setting, network: NetworkName) -> bool {
        let has = |name: &str| self.get(name).is_some();
        let current_form = has(NETWORKS)
            || !has(NETWORK.name) && has(&names::prefixed(network, WALLET_ADDRESS.name));
        setting.scope != PrefixRule::PerNetwork || !current_form
    }
}

/// Leaves out the values, which may be secret.
impl fmt::Debug for Layer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Layer")
            .field("name", &self.name)
            .field("names", &self.values.keys())
            .finish()
    }
}
