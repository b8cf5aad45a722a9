//! Looks settings up in the layers, and keeps the record of what it found.

use super::{
    Effective, Fallback, Ignored, IgnoredBecause, Layer, NetworkName, Problem, Setting,
    SettingsError, SettingsReport, Source, TABLE,
    names::{self, NETWORKS, Name},
    parse::{self, Outcome},
    table::NETWORK,
};

/// A refused value is recorded and reading goes on, so that one pass finds every problem.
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
    /// Chooses the network. That decides which names count, so without it only misspelt names can be reported too.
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

    fn choose_network(&mut self) {
        let Some(chosen) = self.optional(NETWORK, parse::network) else {
            return;
        };
        self.network = chosen;

        let last = |name| {
            self.layers
                .iter()
                .enumerate()
                .rev()
                .find_map(|(at, layer)| Some((at, layer.get(name)?)))
        };
        let Some((listed_at, text)) = last(NETWORKS) else {
            return;
        };
        let source = self.layers[listed_at].source(NETWORKS);
        let listed: Vec<_> = match parse::non_empty_list(parse::network)(text) {
            Ok(listed) => listed.value,
            Err(why) => return self.problems.push(Problem::at(source, why.to_string())),
        };
        match last(NETWORK.name) {
            Some((chosen_at, _)) if chosen_at > listed_at || listed.contains(&chosen) => {}
            Some(_) => self.refuse(
                NETWORK,
                format!("is {chosen}, which {source} does not list"),
            ),
            None if listed.iter().all(|network| *network == listed[0]) => {
                self.network = listed[0];
                let (value, is_default) = (Some(self.network.to_string()), self.network == chosen);
                self.values = vec![Effective {
                    setting: NETWORK,
                    value,
                    source: Some(source),
                    is_default,
                    note: None,
                }];
            }
            None => {
                let message =
                    "names several networks, and one stack serves one; set NETWORK to choose it";
                self.problems.push(Problem::at(source, message));
            }
        }
    }

    /// The value of a setting that may be unset. A refused value gives `None` too.
    pub fn optional<T>(
        &mut self,
        setting: &'static Setting,
        parse: impl Fn(&str) -> Outcome<T>,
    ) -> Option<T> {
        let default = setting.default.text(self.network, self.slots);
        let (source, given) = self
            .layers
            .iter()
            .rev()
            .find_map(|layer| layer.find(setting, self.network))
            .unzip();
        let outcome = given.or(default.as_deref()).map(parse);
        let mut effective = Effective {
            setting,
            value: None,
            source,
            is_default: true,
            note: None,
        };
        if let Some(Ok(parsed)) = &outcome {
            effective.is_default = parsed.text == default.unwrap_or_default();
            let hidden = setting.secret && !effective.is_default;
            effective.value = Some(if hidden {
                "<secret>".into()
            } else {
                parsed.text.clone()
            });
            effective.note.clone_from(&parsed.note);
        }
        self.values.push(effective);
        outcome?
            .map_err(|why| self.refuse(setting, why.to_string()))
            .ok()
            .map(|parsed| parsed.value)
    }

    /// The value of a setting that must have one. `None` means that a problem was recorded.
    fn required<T>(
        &mut self,
        setting: &'static Setting,
        parse: impl Fn(&str) -> Outcome<T>,
    ) -> Option<T> {
        let value = self.optional(setting, parse);
        if value.is_none() {
            let unread = |layer: &&Layer| layer.get(setting.name).is_some();
            let message = match self.layers.iter().find(unread) {
                Some(layer) => {
                    format!(
                        "is required, and {} must call it {}",
                        layer.name,
                        names::prefixed(self.network, setting.name)
                    )
                }
                None if setting.default == Fallback::Required => "is required".into(),
                None => format!("is required on {}", self.network),
            };
            self.refuse(setting, message);
        }
        value
    }

    /// Like [`Self::required`], with a stand-in for a refused value. [`Self::finish`] then fails, so none is ever used.
    pub fn get<T: Default>(
        &mut self,
        setting: &'static Setting,
        parse: impl Fn(&str) -> Outcome<T>,
    ) -> T {
        self.required(setting, parse).unwrap_or_default()
    }

    /// The value of a setting that only a devnet may change.
    pub fn pinned<T: Default>(
        &mut self,
        setting: &'static Setting,
        parse: impl Fn(&str) -> Outcome<T>,
    ) -> T {
        let value = self.get(setting, parse);
        self.refuse_change_outside_devnet(setting);
        value
    }

    /// Like [`Self::pinned`], for a setting that a devnet may leave unset.
    pub fn optional_pinned<T>(
        &mut self,
        setting: &'static Setting,
        parse: impl Fn(&str) -> Outcome<T>,
    ) -> Option<T> {
        let value = self.optional(setting, parse);
        self.refuse_change_outside_devnet(setting);
        value
    }

    fn refuse_change_outside_devnet(&mut self, setting: &Setting) {
        if self.network != NetworkName::Devnet
            && self
                .effective(setting)
                .is_some_and(|found| !found.is_default)
        {
            self.refuse(
                setting,
                format!(
                    "cannot be changed on {}; set NETWORK=devnet for another chain",
                    self.network
                ),
            );
        }
    }

    /// Whether a setting was accepted, so that a rule which compares another with it is worth checking.
    pub fn accepted(&self, setting: &Setting) -> bool {
        self.effective(setting).is_some()
    }

    /// Records a problem with a setting that was read. Only its first problem counts.
    pub fn refuse(&mut self, setting: &Setting, message: String) {
        let Some(index) = self
            .values
            .iter()
            .position(|found| found.setting == setting)
        else {
            return;
        };
        self.problems.push(match self.values.remove(index).source {
            Some(source) => Problem::at(source, message),
            None => Problem {
                name: setting.name.into(),
                layer: None,
                message,
            },
        });
    }

    pub fn note(&mut self, setting: &Setting, note: &str) {
        if let Some(found) = self
            .values
            .iter_mut()
            .find(|found| found.setting == setting)
        {
            found.note = Some(note.into());
        }
    }

    pub fn finish(mut self) -> Result<SettingsReport, SettingsError> {
        if !self.problems.is_empty() || self.near_misses().next().is_some() {
            return Err(self.into_error());
        }
        let ignored = self
            .given()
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
        SettingsError {
            problems: self
                .near_misses()
                .chain(self.problems.iter().cloned())
                .collect(),
        }
    }

    fn effective(&self, setting: &Setting) -> Option<&Effective> {
        self.values.iter().find(|found| found.setting == setting)
    }

    fn given(&self) -> impl Iterator<Item = (&'a Layer, &'a str)> + use<'a> {
        let names = self
            .layers
            .iter()
            .flat_map(|layer| layer.values.keys().map(move |name| (layer, name.as_str())));
        names.filter(|(layer, name)| layer.get(name).is_some())
    }

    fn near_misses(&self) -> impl Iterator<Item = Problem> {
        self.given()
            .filter_map(|(layer, name)| match names::classify(name) {
                Name::NearMiss(meant) => Some(Problem::at(
                    layer.source(name),
                    format!("is not a setting; did you mean {meant}?"),
                )),
                _ => None,
            })
    }

    fn ignored(&self, layer: &Layer, name: &str) -> Option<Ignored> {
        let source = layer.source(name);
        let overridden = |setting| {
            let winner: &Source = self.effective(setting)?.source.as_ref()?;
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
