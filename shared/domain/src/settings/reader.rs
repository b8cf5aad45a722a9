//! Looks settings up in the layers, of which later ones win, and keeps a record of what it found.
//!
//! A refused value is recorded and reading goes on, so one pass finds every problem. No settings
//! come out of a pass that had one.

use super::{
    layer::Layer,
    names::{self, NETWORKS, Name},
    network::NetworkName,
    parse::{self, ParseResult},
    report::{
        Effective, Ignored, IgnoredBecause, Problem, SettingSource, SettingsError, SettingsReport,
    },
    setting::{Fallback, Setting},
    table::{NETWORK, TABLE},
};

/// One pass over the layers.
pub(super) struct Reader<'a> {
    layers: &'a [Layer],
    pub network: NetworkName,
    /// The slot count, on which some defaults depend.
    pub slots: u32,
    /// The settings that were read and not refused.
    values: Vec<Effective>,
    problems: Vec<Problem>,
}

impl<'a> Reader<'a> {
    /// Chooses the network. That decides which names count, so without it only misspelt names can
    /// be reported too.
    pub fn new(layers: &'a [Layer]) -> Result<Self, SettingsError> {
        let mut reader = Self {
            layers,
            network: NetworkName::Calibration,
            slots: 0,
            values: Vec::new(),
            problems: Vec::new(),
        };
        reader.choose_network();
        if reader.problems.is_empty() {
            Ok(reader)
        } else {
            Err(reader.into_error())
        }
    }

    /// Goes by `NETWORK`, or else by dealbot's `NETWORKS` if that names only one.
    fn choose_network(&mut self) {
        let Some(chosen) = self.optional(NETWORK, parse::network) else {
            return;
        };
        self.network = chosen;

        let Some((listed_at, text)) = self.last_given(NETWORKS) else {
            return;
        };
        let source = self.layers[listed_at].source(NETWORKS);
        let listed: Vec<_> = match parse::non_empty_list(parse::network)(text) {
            Ok(listed) => listed.value,
            Err(why) => {
                self.problems.push(Problem::at(source, why.to_string()));
                return;
            }
        };
        let Some((chosen_at, _)) = self.last_given(NETWORK.name) else {
            self.choose_only_network(&listed, source);
            return;
        };
        let overrides_the_list = chosen_at > listed_at;
        if !overrides_the_list && !listed.contains(&chosen) {
            self.refuse(
                NETWORK,
                format!("is {chosen}, which {source} does not list"),
            );
        }
    }

    /// Replaces the default network with the one that `listed` names.
    fn choose_only_network(&mut self, listed: &[NetworkName], source: SettingSource) {
        let only = listed[0];
        if listed.iter().any(|&network| network != only) {
            let message =
                "names several networks, and one stack serves one; set NETWORK to choose it";
            self.problems.push(Problem::at(source, message));
            return;
        }
        self.values = vec![Effective {
            setting: NETWORK,
            value: Some(only.to_string()),
            source: Some(source),
            is_default: only == self.network,
            note: None,
        }];
        self.network = only;
    }

    /// The position of the last layer that gives `name`, and the value there.
    fn last_given(&self, name: &str) -> Option<(usize, &'a str)> {
        let position = self
            .layers
            .iter()
            .rposition(|layer| layer.get(name).is_some())?;
        Some((position, self.layers[position].get(name)?))
    }

    /// The value that wins for `setting`, with the name that gives it.
    fn find(&self, setting: &Setting) -> Option<(SettingSource, &'a str)> {
        let mut latest_first = self.layers.iter().rev();
        latest_first.find_map(|layer| layer.find(setting, self.network))
    }

    /// The value of a setting that may be unset. A refused value gives `None` too.
    pub fn optional<T>(
        &mut self,
        setting: &'static Setting,
        parse: impl Fn(&str) -> ParseResult<T>,
    ) -> Option<T> {
        let default = setting.default.text(self.network, self.slots);
        let (source, given) = self.find(setting).unzip();
        let mut effective = Effective {
            setting,
            value: None,
            source,
            is_default: true,
            note: None,
        };
        let Some(text) = given.or(default.as_deref()) else {
            self.values.push(effective);
            return None;
        };
        let parsed = match parse(text) {
            Ok(parsed) => parsed,
            Err(why) => {
                self.record_problem(effective, why.to_string());
                return None;
            }
        };
        effective.is_default = parsed.text == default.unwrap_or_default();
        let is_hidden = setting.secret && !effective.is_default;
        effective.value = Some(if is_hidden {
            "<secret>".into()
        } else {
            parsed.text
        });
        effective.note = parsed.note;
        self.values.push(effective);
        Some(parsed.value)
    }

    /// Why a setting that must have a value has none.
    fn why_missing(&self, setting: &Setting) -> String {
        let has_unread_bare_name = |layer: &&Layer| layer.get(setting.name).is_some();
        if let Some(layer) = self.layers.iter().find(has_unread_bare_name) {
            let prefixed = names::prefixed(self.network, setting.name);
            return format!("is required, and {} must call it {prefixed}", layer.name);
        }
        match setting.default {
            Fallback::Required => "is required".into(),
            _ => format!("is required on {}", self.network),
        }
    }

    /// The value of a setting that must have one. For a missing or refused value it gives a
    /// stand-in, which is never used, since [`Self::finish`] then fails.
    pub fn get<T: Default>(
        &mut self,
        setting: &'static Setting,
        parse: impl Fn(&str) -> ParseResult<T>,
    ) -> T {
        let value = self.optional(setting, parse);
        if value.is_none() {
            self.refuse(setting, self.why_missing(setting));
        }
        value.unwrap_or_default()
    }

    /// The value of a setting that only a devnet may change.
    pub fn pinned<T: Default>(
        &mut self,
        setting: &'static Setting,
        parse: impl Fn(&str) -> ParseResult<T>,
    ) -> T {
        let value = self.get(setting, parse);
        self.refuse_change_outside_devnet(setting);
        value
    }

    /// Like [`Self::pinned`], for a setting that a devnet may leave unset.
    pub fn optional_pinned<T>(
        &mut self,
        setting: &'static Setting,
        parse: impl Fn(&str) -> ParseResult<T>,
    ) -> Option<T> {
        let value = self.optional(setting, parse);
        self.refuse_change_outside_devnet(setting);
        value
    }

    fn refuse_change_outside_devnet(&mut self, setting: &Setting) {
        let network = self.network;
        let is_changed = self
            .effective(setting)
            .is_some_and(|found| !found.is_default);
        if is_changed && network != NetworkName::Devnet {
            let message =
                format!("cannot be changed on {network}; set NETWORK=devnet for another chain");
            self.refuse(setting, message);
        }
    }

    /// Whether a setting was accepted, so that a rule which compares another with it is worth
    /// checking.
    pub fn accepted(&self, setting: &Setting) -> bool {
        self.effective(setting).is_some()
    }

    /// Records a problem with a setting that was read. Only its first problem counts.
    pub fn refuse(&mut self, setting: &Setting, message: String) {
        if let Some(index) = self.index_of(setting) {
            let refused = self.values.remove(index);
            self.record_problem(refused, message);
        }
    }

    fn record_problem(&mut self, refused: Effective, message: String) {
        let problem = match refused.source {
            Some(source) => Problem::at(source, message),
            None => Problem {
                name: refused.setting.name.into(),
                layer: None,
                message,
            },
        };
        self.problems.push(problem);
    }

    /// Tells the operator something about a value that was accepted.
    pub fn note(&mut self, setting: &Setting, note: &str) {
        if let Some(index) = self.index_of(setting) {
            self.values[index].note = Some(note.into());
        }
    }

    /// Ends the pass, with every problem if there was any.
    pub fn finish(mut self) -> Result<SettingsReport, SettingsError> {
        if !self.problems.is_empty() || !self.near_misses().is_empty() {
            return Err(self.into_error());
        }
        let ignored = self
            .given()
            .into_iter()
            .filter_map(|(layer, name)| self.ignored(layer, name))
            .collect();
        self.values
            .sort_by_key(|found| TABLE.iter().position(|&setting| setting == found.setting));
        Ok(SettingsReport {
            values: self.values,
            ignored,
        })
    }

    /// Misspelt names come first, since they often explain a missing value.
    fn into_error(self) -> SettingsError {
        let mut problems = self.near_misses();
        problems.extend(self.problems);
        SettingsError { problems }
    }

    fn index_of(&self, setting: &Setting) -> Option<usize> {
        self.values
            .iter()
            .position(|found| found.setting == setting)
    }

    fn effective(&self, setting: &Setting) -> Option<&Effective> {
        self.values.iter().find(|found| found.setting == setting)
    }

    /// Every name that has a value, with its layer.
    fn given(&self) -> Vec<(&'a Layer, &'a str)> {
        let mut given = Vec::new();
        for layer in self.layers {
            for name in layer.values.keys() {
                if layer.get(name).is_some() {
                    given.push((layer, name.as_str()));
                }
            }
        }
        given
    }

    fn near_misses(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (layer, name) in self.given() {
            if let Name::NearMiss(meant) = names::classify(name) {
                let message = format!("is not a setting; did you mean {meant}?");
                problems.push(Problem::at(layer.source(name), message));
            }
        }
        problems
    }

    /// Why `name` had no effect, if it had none and that is worth saying.
    fn ignored(&self, layer: &Layer, name: &str) -> Option<Ignored> {
        let source = layer.source(name);
        let overridden = |setting| {
            let winner: &SettingSource = self.effective(setting)?.source.as_ref()?;
            (*winner != source).then(|| IgnoredBecause::Overridden(winner.clone()))
        };
        let reason = match names::classify(name) {
            Name::Setting(_, Some(network)) if network != self.network => {
                IgnoredBecause::OtherNetwork(network)
            }
            Name::Setting(setting, None) if !layer.reads_bare(setting, self.network) => {
                IgnoredBecause::NeedsPrefix(names::prefixed(self.network, ""))
            }
            Name::Setting(setting, _) => overridden(setting)?,
            Name::Networks => overridden(NETWORK)?,
            _ if !layer.strict => return None,
            Name::DealbotOnly => IgnoredBecause::DealbotOnly,
            Name::Deployment => IgnoredBecause::Deployment,
            Name::NearMiss(_) | Name::Unrelated => IgnoredBecause::Unknown,
        };
        Some(Ignored { source, reason })
    }
}
