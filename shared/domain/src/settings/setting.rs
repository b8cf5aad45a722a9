//! What describes one setting: its name, which forms of that name are read, and its default.
//!
//! As in dealbot, a name may carry a network's *prefix*, as in `MAINNET_RPC_URL`, so that one file
//! can serve several networks. A name without one is *bare*.

use std::fmt;

use super::network::NetworkName;

/// One row of the [`TABLE`](super::TABLE).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting {
    /// The name without a network prefix.
    pub name: &'static str,
    /// Which forms of the name are read.
    pub scope: PrefixRule,
    /// What applies when no layer gives a value.
    pub default: Fallback,
    /// What it means, in one sentence.
    pub description: &'static str,
    /// Its own parameter of the stack. The rest travel together in `OtherSettings`.
    pub parameter: Option<&'static str>,
    /// Whether its value must never be shown, or passed as a parameter.
    pub secret: bool,
    /// An older name that dealbot still reads.
    pub former_name: Option<&'static str>,
}

/// How a setting relates to the network prefixes, such as `MAINNET_`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum PrefixRule {
    /// It takes no prefix.
    Global,
    /// The prefixed name wins, and the bare name serves every network.
    Shared,
    /// The bare name is read only from a layer that describes a single network.
    PerNetwork,
}

/// A setting's default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fallback {
    /// There is none, and a value must be given.
    Required,
    /// The setting may stay unset.
    Unset,
    /// The same text everywhere.
    Fixed(&'static str),
    /// One text for each public network, and none for a devnet.
    Public {
        /// On mainnet.
        mainnet: &'static str,
        /// On calibration.
        calibration: &'static str,
    },
    /// A multiple of the slot count.
    PerSlot {
        /// How many for each slot.
        each: u32,
        /// The smallest result.
        at_least: u32,
    },
}

impl Fallback {
    /// The default on `network` with this many slots, as the text that an operator would have
    /// given.
    pub(super) fn text(self, network: NetworkName, slots: u32) -> Option<String> {
        match self {
            Self::Required | Self::Unset => None,
            Self::Fixed(text) => Some(text.into()),
            Self::Public {
                mainnet,
                calibration,
            } => match network {
                NetworkName::Mainnet => Some(mainnet.into()),
                NetworkName::Calibration => Some(calibration.into()),
                NetworkName::Devnet => None,
            },
            Self::PerSlot { each, at_least } => Some(at_least.max(each * slots).to_string()),
        }
    }
}

/// As the manual words it, in Markdown.
impl fmt::Display for Fallback {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Required => write!(formatter, "required"),
            Self::Unset => write!(formatter, "unset"),
            Self::Fixed(text) => write!(formatter, "`{text}`"),
            Self::Public {
                mainnet,
                calibration,
            } if mainnet == calibration => {
                write!(formatter, "`{mainnet}`; none on devnet")
            }
            Self::Public {
                mainnet,
                calibration,
            } => {
                write!(
                    formatter,
                    "`{mainnet}` on mainnet, `{calibration}` on calibration"
                )
            }
            Self::PerSlot { each, at_least } => {
                write!(formatter, "{each} × slots, at least {at_least}")
            }
        }
    }
}

impl Setting {
    pub(super) const fn parameter(self, name: &'static str) -> Self {
        Self {
            parameter: Some(name),
            ..self
        }
    }

    pub(super) const fn secret(self) -> Self {
        Self {
            secret: true,
            ..self
        }
    }

    pub(super) const fn formerly(self, name: &'static str) -> Self {
        Self {
            former_name: Some(name),
            ..self
        }
    }
}
