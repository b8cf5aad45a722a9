//! One source of settings, such as a file or the process environment, which is called a *layer*.
//!
//! Within a layer, a name with the network's prefix wins over the bare name, and that over the
//! setting's former name. A layer may hold secrets, so its values are never formatted.

use std::{collections::BTreeMap, fmt};

use super::{
    names::{self, NETWORKS, Name},
    network::NetworkName,
    report::{Problem, SettingSource, SettingsError},
    setting::{PrefixRule, Setting},
    table::{NETWORK, WALLET_ADDRESS},
};

/// The hex digits of a private key.
const KEY_DIGITS: usize = 64;

/// Names and their values, as text. An empty value is the same as none.
#[derive(Clone, PartialEq, Eq)]
pub struct Layer {
    /// What to call it in messages, such as the path of a file.
    pub name: String,
    /// The values by name.
    pub values: BTreeMap<String, String>,
    /// Whether every name is meant as a setting, as in a file. Only then are unrelated names listed
    /// as ignored.
    pub strict: bool,
}

impl Layer {
    /// Reads `NAME=value` pairs that are separated by white space, as the stack's `OtherSettings`
    /// holds them.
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
            if let Err(problem) = layer.add_pair(word, position) {
                problems.push(problem);
            }
        }
        if problems.is_empty() {
            Ok(layer)
        } else {
            Err(SettingsError { problems })
        }
    }

    /// A malformed word is named by its `position`, since its text could be a secret.
    fn add_pair(&mut self, word: &str, position: usize) -> Result<(), Problem> {
        let pair = word.split_once('=').filter(|(name, _)| Self::is_name(name));
        let Some((name, value)) = pair else {
            let source = self.source(&format!("word {position}"));
            let message =
                "is not NAME=value; spaces separate the pairs, so a value cannot hold one";
            return Err(Problem::at(source, message));
        };
        if matches!(names::classify(name), Name::Setting(setting, _) if setting.secret) {
            let message = "is a secret, so it belongs in Secrets Manager";
            return Err(Problem::at(self.source(name), message));
        }
        if self.values.insert(name.into(), value.into()).is_some() {
            return Err(Problem::at(self.source(name), "is given twice"));
        }
        Ok(())
    }

    /// Whether `text` has the shape of a name. Names are shown in messages, so a stray key or URL
    /// must not pass.
    pub fn is_name(text: &str) -> bool {
        let is_key = text.len() >= KEY_DIGITS && !text.contains('_');
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
        !text.is_empty() && !is_key && text.bytes().all(is_allowed)
    }

    /// The value of `name`, unless it is absent or blank.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        let value = self.values.get(name)?;
        let is_blank = value.trim().is_empty();
        (!is_blank).then_some(value)
    }

    pub(super) fn source(&self, name: &str) -> SettingSource {
        SettingSource {
            layer: self.name.clone(),
            name: name.into(),
        }
    }

    /// The value that this layer gives to `setting` on `network`, with the name that gives it.
    pub(super) fn find(
        &self,
        setting: &Setting,
        network: NetworkName,
    ) -> Option<(SettingSource, &str)> {
        let prefixed = names::prefixed(network, setting.name);
        let mut names = Vec::new();
        if setting.scope != PrefixRule::Global {
            names.push(prefixed.as_str());
        }
        if self.reads_bare(setting, network) {
            names.push(setting.name);
        }
        names.extend(setting.former_name);
        for name in names {
            if let Some(value) = self.get(name) {
                return Some((self.source(name), value));
            }
        }
        None
    }

    /// Whether the setting's name counts here without a prefix.
    ///
    /// In a file with several networks' names, dealbot ignores a bare per-network name. Reading one
    /// there, a leftover data set version above all, would give other slots than dealbot filled.
    pub(super) fn reads_bare(&self, setting: &Setting, network: NetworkName) -> bool {
        setting.scope != PrefixRule::PerNetwork || !self.uses_prefixes(network)
    }

    /// Whether it is in dealbot's current form, which names each network's values by their prefix.
    fn uses_prefixes(&self, network: NetworkName) -> bool {
        let has = |name: &str| self.get(name).is_some();
        let has_prefixed_payer = has(&names::prefixed(network, WALLET_ADDRESS.name));
        has(NETWORKS) || (has_prefixed_payer && !has(NETWORK.name))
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
