//! From the text of one value to its meaning. No message repeats the text, which may be a misplaced secret.

use std::{fmt::Display, ops::RangeInclusive, str::FromStr, time::Duration};

use alloy_primitives::{Address, B256};
use jiff::civil::Time;
use k256::ecdsa::SigningKey;
use url::Url;

use super::{NetworkName, Secret};
use crate::{ids::ProviderId, job::JobType, time::Timestamp};

/// The contract's limit on a metadata value.
const MAX_VERSION_BYTES: usize = 96;
/// Lambda's 15 minutes, less one to record the run.
const MAX_JOB_SECONDS: u64 = 840;
const DAY_SECONDS: u64 = 86_400;

/// Why a value was refused, worded to follow the name of its setting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidValue(String);

pub(super) struct Parsed<T> {
    pub value: T,
    /// The standard spelling, which reads back as the same value.
    pub text: String,
    pub note: Option<String>,
}

impl<T> Parsed<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Parsed<U> {
        Parsed {
            value: convert(self.value),
            text: self.text,
            note: self.note,
        }
    }
}

pub(super) type Outcome<T> = Result<Parsed<T>, InvalidValue>;

fn spelled<T: Display>(value: T) -> Parsed<T> {
    Parsed {
        text: value.to_string(),
        value,
        note: None,
    }
}

fn must_be(what: impl Display) -> InvalidValue {
    InvalidValue(format!("must be {what}"))
}

/// Reads a secp256k1 private key: 64 hex digits, with or without `0x`.
pub fn parse_key(text: &str) -> Result<Secret<B256>, InvalidValue> {
    let key: B256 = text
        .trim()
        .parse()
        .map_err(|_| must_be("a private key: 0x and 64 hex digits"))?;
    if key.is_zero() {
        return Err(InvalidValue(
            "is all zeros, which is a placeholder; give a real key or leave it empty".into(),
        ));
    }
    let key = Secret::new(key);
    key_address(&key)
        .map(|_| key)
        .ok_or_else(|| must_be("a private key, which is below the order of secp256k1"))
}

/// The account that a key controls. Every key from [`parse_key`] has one.
pub fn key_address(key: &Secret<B256>) -> Option<Address> {
    SigningKey::from_slice(key.expose().as_slice())
        .ok()
        .map(|key| Address::from_private_key(&key))
}

/// Reads the URL of a node.
pub fn parse_rpc_url(text: &str) -> Result<Secret<Url>, InvalidValue> {
    http_url(text).map(Secret::new)
}

fn http_url(text: &str) -> Result<Url, InvalidValue> {
    let text = text.trim();
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.filter(|_| !text.contains(char::is_whitespace))
        .ok_or_else(|| must_be("an http:// or https:// URL without spaces"))
}

pub(super) fn key(text: &str) -> Outcome<Secret<B256>> {
    Ok(spelled(*parse_key(text)?.expose()).map(Secret::new))
}

pub(super) fn rpc_url(text: &str) -> Outcome<Secret<Url>> {
    Ok(spelled(http_url(text)?).map(Secret::new))
}

pub(super) fn public_url(text: &str) -> Outcome<Url> {
    let url = http_url(text)?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
        return Err(must_be(
            "a URL without a user, password or query, since it is not kept secret",
        ));
    }
    Ok(spelled(url))
}

pub(super) fn network(text: &str) -> Outcome<NetworkName> {
    text.trim()
        .parse()
        .map(spelled)
        .map_err(|_| must_be("mainnet, calibration or devnet"))
}

pub(super) fn boolean(text: &str) -> Outcome<bool> {
    text.trim()
        .to_lowercase()
        .parse()
        .map(spelled)
        .map_err(|_| must_be("true or false"))
}

/// Any case is accepted, so a checksum is not checked.
pub(super) fn address(text: &str) -> Outcome<Address> {
    match text.trim().parse::<Address>() {
        Ok(Address::ZERO) => Err(InvalidValue(
            "is the zero address, which is a placeholder".into(),
        )),
        Ok(address) => Ok(spelled(address)),
        Err(_) => Err(must_be("an address: 0x and 40 hex digits")),
    }
}

/// The version is matched byte for byte, so it is not even trimmed.
pub(super) fn version(text: &str) -> Outcome<String> {
    if text.len() > MAX_VERSION_BYTES {
        return Err(must_be(format!(
            "at most {MAX_VERSION_BYTES} bytes long, which is the contract's limit"
        )));
    }
    // U+FFFD marks bytes that were not UTF-8, and SAM cannot pass every backslash.
    if text.contains(|letter: char| {
        letter.is_control() || matches!(letter, '\\' | char::REPLACEMENT_CHARACTER)
    }) {
        return Err(must_be(
            "UTF-8 text without backslashes or control characters",
        ));
    }
    let note = (text.trim() != text)
        .then(|| "the space at its start or end is part of the version".into());
    Ok(Parsed {
        note,
        ..spelled(text.to_owned())
    })
}

fn within<T: FromStr + PartialOrd + Display>(
    text: &str,
    range: &RangeInclusive<T>,
    kind: &str,
) -> Outcome<T> {
    let number = text
        .trim()
        .parse()
        .ok()
        .filter(|number| range.contains(number));
    number
        .map(spelled)
        .ok_or_else(|| must_be(format!("{kind} from {} to {}", range.start(), range.end())))
}

pub(super) fn whole<T: FromStr + PartialOrd + Display>(
    range: RangeInclusive<T>,
) -> impl Fn(&str) -> Outcome<T> {
    move |text| within(text, &range, "a whole number")
}

pub(super) fn positive(text: &str) -> Outcome<u64> {
    whole(1..=u64::MAX)(text).map_err(|_| must_be("a whole number above 0"))
}

pub(super) fn millis(least: u64) -> impl Fn(&str) -> Outcome<Duration> {
    move |text| Ok(whole(least..=DAY_SECONDS * 1000)(text)?.map(Duration::from_millis))
}

pub(super) fn seconds(least: u64) -> impl Fn(&str) -> Outcome<Duration> {
    move |text| Ok(whole(least..=365 * DAY_SECONDS)(text)?.map(Duration::from_secs))
}

pub(super) fn window_length(text: &str) -> Outcome<Duration> {
    Ok(whole(20..=360)(text)?.map(Duration::from_mins))
}

pub(super) fn epoch_length(text: &str) -> Outcome<Duration> {
    Ok(within(text, &(0.001..=3600.0), "a number")?.map(Duration::from_secs_f64))
}

pub(super) fn unix_time(text: &str) -> Outcome<Timestamp> {
    Ok(whole(0..=u32::MAX)(text)?
        .map(|seconds| Timestamp::UNIX_EPOCH + Duration::from_secs(seconds.into())))
}

/// Runs an hour, as the time between two of them.
pub(super) fn rate(text: &str) -> Outcome<Duration> {
    Ok(within(text, &(0.001..=20.0), "a number")?
        .map(|rate: f64| Duration::from_secs_f64((3600.0 / rate).round())))
}

/// dealbot accepts 60 and runs with 120.
pub(super) fn creation_timeout(text: &str) -> Outcome<Duration> {
    let given = whole(60..=MAX_JOB_SECONDS)(text)?.value;
    let note =
        (given < 120).then(|| format!("raised from {given}, which is too short for a creation"));
    Ok(Parsed {
        note,
        ..spelled(given.max(120))
    }
    .map(Duration::from_secs))
}

/// Lowers what Lambda cannot give, since dealbot's own example file asks for 50 minutes.
pub(super) fn job_timeout(least: u64) -> impl Fn(&str) -> Outcome<Duration> {
    move |text| {
        let given = seconds(least)(text)?.value.as_secs();
        let note = (given > MAX_JOB_SECONDS)
            .then(|| format!("lowered from {given} to fit in a Lambda invocation"));
        Ok(Parsed {
            note,
            ..spelled(given.min(MAX_JOB_SECONDS))
        }
        .map(Duration::from_secs))
    }
}

pub(super) fn provider_id(text: &str) -> Outcome<ProviderId> {
    text.parse()
        .map(spelled)
        .map_err(|_| must_be("a provider id, such as 12"))
}

pub(super) fn job(text: &str) -> Outcome<JobType> {
    text.parse()
        .ok()
        .filter(|job| JobType::SCHEDULED.contains(job))
        .map(spelled)
        .ok_or_else(|| {
            must_be(format!(
                "one of {}",
                JobType::SCHEDULED
                    .iter()
                    .map(JobType::to_string)
                    .collect::<Vec<_>>()
                    .join(", ")
            ))
        })
}

pub(super) fn windows(text: &str) -> Outcome<Vec<Time>> {
    if text.trim().eq_ignore_ascii_case("none") {
        return Ok(spelled("none").map(|_| Vec::new()));
    }
    let mut windows: Parsed<Vec<_>> = non_empty_list(time_of_day)(text)?;
    windows.value.sort();
    windows.value.dedup();
    Ok(windows)
}

fn time_of_day(text: &str) -> Outcome<Time> {
    // "7:5" could be five or fifty past.
    let time = Time::strptime("%H:%M", text)
        .ok()
        .filter(|_| text.rfind(':').is_some_and(|at| text.len() - at == 3));
    let time =
        time.ok_or_else(|| must_be("a time from 00:00 to 23:59 (or the whole value `none`)"))?;
    Ok(spelled(time.strftime("%H:%M")).map(|_| time))
}

/// Entries are separated by commas, and empty ones are dropped.
pub(super) fn list<T, C: FromIterator<T>>(
    entry: impl Fn(&str) -> Outcome<T>,
) -> impl Fn(&str) -> Outcome<C> {
    move |text| {
        let read = |(position, text)| {
            entry(text).map_err(|why| {
                InvalidValue(format!("is a list with commas, and entry {position} {why}"))
            })
        };
        let entries = (1..).zip(
            text.split(',')
                .map(str::trim)
                .filter(|text| !text.is_empty()),
        );
        let entries: Vec<Parsed<T>> = entries.map(read).collect::<Result<_, _>>()?;
        let text = entries
            .iter()
            .map(|entry| entry.text.as_str())
            .collect::<Vec<_>>()
            .join(",");
        Ok(spelled(text).map(|_| entries.into_iter().map(|entry| entry.value).collect()))
    }
}

pub(super) fn non_empty_list<T, C: FromIterator<T>>(
    entry: impl Fn(&str) -> Outcome<T>,
) -> impl Fn(&str) -> Outcome<C> {
    let list = list(entry);
    move |text| {
        Some(list(text)?)
            .filter(|list| !list.text.is_empty())
            .ok_or_else(|| must_be("a list with an entry"))
    }
}
