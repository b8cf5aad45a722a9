//! From the text of one value to its meaning, with one parser for each kind of value.
//!
//! A parser also gives the value's standard spelling, which is what operators are shown. No message
//! repeats the text, which may be a misplaced secret.

use std::{fmt::Display, ops::RangeInclusive, str::FromStr, time::Duration};

use alloy_primitives::{Address, B256};
use jiff::civil::Time;
use k256::ecdsa::SigningKey;
use url::Url;

use super::{network::NetworkName, secret::Secret};
use crate::{ids::ProviderId, job::JobType, time::Timestamp};

/// The contract's limit on a metadata value.
const MAX_VERSION_BYTES: usize = 96;
/// Lambda's 15 minutes, less one to record the run.
const MAX_JOB_SECONDS: u64 = 840;
/// The shortest timeout for a creation that dealbot accepts.
const MIN_ACCEPTED_CREATION_SECONDS: u64 = 60;
/// The shortest that it runs with, since a creation waits for several blocks.
const MIN_CREATION_SECONDS: u64 = 120;
/// A day. With the next, it keeps a mistyped duration from overflowing a timestamp.
const MAX_MILLIS: u64 = 24 * 60 * 60 * 1_000;
/// A year.
const MAX_SECONDS: u64 = 365 * 24 * 60 * 60;
/// How often a job may run: from once in six weeks to every three minutes.
const RUNS_PER_HOUR: RangeInclusive<f64> = 0.001..=20.0;
/// How long a maintenance window may be.
const WINDOW_MINUTES: RangeInclusive<u64> = 20..=360;
/// How long an epoch may be. A devnet's can be far shorter than Filecoin's 30 seconds.
const EPOCH_SECONDS: RangeInclusive<f64> = 0.001..=3600.0;

/// Why a value was refused, worded to follow the name of its setting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidValue(String);

/// A value that was accepted.
pub(super) struct Parsed<T> {
    pub value: T,
    /// The standard spelling, which reads back as the same value.
    pub text: String,
    /// What its author may not expect, such as that it was raised to a floor.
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

pub(super) type ParseResult<T> = Result<Parsed<T>, InvalidValue>;

/// A value whose standard spelling is the way that it displays.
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
    if key_address(&key).is_none() {
        return Err(must_be(
            "a private key, which is below the order of secp256k1",
        ));
    }
    Ok(key)
}

/// The account that a key controls. Every key from [`parse_key`] has one.
pub fn key_address(key: &Secret<B256>) -> Option<Address> {
    let key = SigningKey::from_slice(key.expose().as_slice()).ok()?;
    Some(Address::from_private_key(&key))
}

/// Reads the URL of a node.
pub fn parse_rpc_url(text: &str) -> Result<Secret<Url>, InvalidValue> {
    http_url(text).map(Secret::new)
}

fn http_url(text: &str) -> Result<Url, InvalidValue> {
    let text = text.trim();
    let has_spaces = text.contains(char::is_whitespace);
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") && !has_spaces => Ok(url),
        _ => Err(must_be("an http:// or https:// URL without spaces")),
    }
}

pub(super) fn key(text: &str) -> ParseResult<Secret<B256>> {
    Ok(spelled(*parse_key(text)?.expose()).map(Secret::new))
}

pub(super) fn rpc_url(text: &str) -> ParseResult<Secret<Url>> {
    Ok(spelled(http_url(text)?).map(Secret::new))
}

pub(super) fn public_url(text: &str) -> ParseResult<Url> {
    let url = http_url(text)?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
        return Err(must_be(
            "a URL without a user, password or query, since it is not kept secret",
        ));
    }
    Ok(spelled(url))
}

pub(super) fn network(text: &str) -> ParseResult<NetworkName> {
    text.trim()
        .parse()
        .map(spelled)
        .map_err(|_| must_be("mainnet, calibration or devnet"))
}

pub(super) fn boolean(text: &str) -> ParseResult<bool> {
    text.trim()
        .to_lowercase()
        .parse()
        .map(spelled)
        .map_err(|_| must_be("true or false"))
}

/// Any case is accepted, so a checksum is not checked.
pub(super) fn address(text: &str) -> ParseResult<Address> {
    match text.trim().parse::<Address>() {
        Ok(Address::ZERO) => Err(InvalidValue(
            "is the zero address, which is a placeholder".into(),
        )),
        Ok(address) => Ok(spelled(address)),
        Err(_) => Err(must_be("an address: 0x and 40 hex digits")),
    }
}

/// The version is matched byte for byte, so it is not even trimmed.
pub(super) fn version(text: &str) -> ParseResult<String> {
    if text.len() > MAX_VERSION_BYTES {
        return Err(must_be(format!(
            "at most {MAX_VERSION_BYTES} bytes long, which is the contract's limit"
        )));
    }
    // U+FFFD marks bytes that were not UTF-8, and SAM cannot pass every backslash.
    let is_unusable =
        |letter: char| letter.is_control() || matches!(letter, '\\' | char::REPLACEMENT_CHARACTER);
    if text.contains(is_unusable) {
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
) -> ParseResult<T> {
    if let Ok(number) = text.trim().parse()
        && range.contains(&number)
    {
        return Ok(spelled(number));
    }
    Err(must_be(format!(
        "{kind} from {} to {}",
        range.start(),
        range.end()
    )))
}

pub(super) fn whole<T: FromStr + PartialOrd + Display>(
    range: RangeInclusive<T>,
) -> impl Fn(&str) -> ParseResult<T> {
    move |text| within(text, &range, "a whole number")
}

pub(super) fn positive(text: &str) -> ParseResult<u64> {
    whole(1..=u64::MAX)(text).map_err(|_| must_be("a whole number above 0"))
}

pub(super) fn millis(least: u64) -> impl Fn(&str) -> ParseResult<Duration> {
    move |text| Ok(whole(least..=MAX_MILLIS)(text)?.map(Duration::from_millis))
}

pub(super) fn seconds(least: u64) -> impl Fn(&str) -> ParseResult<Duration> {
    move |text| Ok(whole(least..=MAX_SECONDS)(text)?.map(Duration::from_secs))
}

pub(super) fn window_length(text: &str) -> ParseResult<Duration> {
    Ok(whole(WINDOW_MINUTES)(text)?.map(Duration::from_mins))
}

pub(super) fn epoch_length(text: &str) -> ParseResult<Duration> {
    Ok(within(text, &EPOCH_SECONDS, "a number")?.map(Duration::from_secs_f64))
}

pub(super) fn unix_time(text: &str) -> ParseResult<Timestamp> {
    let seconds = whole(0..=u32::MAX)(text)?;
    Ok(seconds.map(|seconds| Timestamp::UNIX_EPOCH + Duration::from_secs(seconds.into())))
}

/// Reads a number of runs per hour, and gives the time between two of them.
pub(super) fn rate(text: &str) -> ParseResult<Duration> {
    let per_hour = within(text, &RUNS_PER_HOUR, "a number")?;
    Ok(per_hour.map(|runs| Duration::from_secs_f64((3600.0 / runs).round())))
}

/// Raises a timeout that dealbot accepts but does not run with either.
pub(super) fn creation_timeout(text: &str) -> ParseResult<Duration> {
    let given = whole(MIN_ACCEPTED_CREATION_SECONDS..=MAX_JOB_SECONDS)(text)?.value;
    let mut timeout = spelled(given.max(MIN_CREATION_SECONDS));
    if given < MIN_CREATION_SECONDS {
        timeout.note = Some(format!(
            "raised from {given}, which is too short for a creation"
        ));
    }
    Ok(timeout.map(Duration::from_secs))
}

/// Lowers what Lambda cannot give, since dealbot's own example file asks for 50 minutes.
pub(super) fn job_timeout(least: u64) -> impl Fn(&str) -> ParseResult<Duration> {
    move |text| {
        let given = seconds(least)(text)?.value.as_secs();
        let mut timeout = spelled(given.min(MAX_JOB_SECONDS));
        if given > MAX_JOB_SECONDS {
            timeout.note = Some(format!(
                "lowered from {given} to fit in a Lambda invocation"
            ));
        }
        Ok(timeout.map(Duration::from_secs))
    }
}

pub(super) fn provider_id(text: &str) -> ParseResult<ProviderId> {
    text.parse()
        .map(spelled)
        .map_err(|_| must_be("a provider id, such as 12"))
}

pub(super) fn job(text: &str) -> ParseResult<JobType> {
    if let Ok(job) = text.parse()
        && JobType::SCHEDULED.contains(&job)
    {
        return Ok(spelled(job));
    }
    let names: Vec<_> = JobType::SCHEDULED.iter().map(JobType::to_string).collect();
    Err(must_be(format!("one of {}", names.join(", "))))
}

pub(super) fn windows(text: &str) -> ParseResult<Vec<Time>> {
    if text.trim().eq_ignore_ascii_case("none") {
        return Ok(spelled("none").map(|_| Vec::new()));
    }
    let mut windows: Parsed<Vec<_>> = non_empty_list(time_of_day)(text)?;
    windows.value.sort();
    windows.value.dedup();
    Ok(windows)
}

fn time_of_day(text: &str) -> ParseResult<Time> {
    // "7:5" could be five or fifty past.
    let has_two_digit_minute = text
        .rsplit_once(':')
        .is_some_and(|(_, minute)| minute.len() == 2);
    match Time::strptime("%H:%M", text) {
        Ok(time) if has_two_digit_minute => Ok(spelled(time.strftime("%H:%M")).map(|_| time)),
        _ => Err(must_be(
            "a time from 00:00 to 23:59 (or the whole value `none`)",
        )),
    }
}

/// Entries are separated by commas, and empty ones are dropped.
pub(super) fn list<T, C: FromIterator<T>>(
    entry: impl Fn(&str) -> ParseResult<T>,
) -> impl Fn(&str) -> ParseResult<C> {
    move |text| {
        let entries = text
            .split(',')
            .map(str::trim)
            .filter(|text| !text.is_empty());
        let mut values = Vec::new();
        let mut spellings = Vec::new();
        for (position, text) in (1..).zip(entries) {
            let parsed = entry(text).map_err(|why| {
                InvalidValue(format!("is a list with commas, and entry {position} {why}"))
            })?;
            values.push(parsed.value);
            spellings.push(parsed.text);
        }
        Ok(Parsed {
            value: values.into_iter().collect(),
            text: spellings.join(","),
            note: None,
        })
    }
}

pub(super) fn non_empty_list<T, C: FromIterator<T>>(
    entry: impl Fn(&str) -> ParseResult<T>,
) -> impl Fn(&str) -> ParseResult<C> {
    let list = list(entry);
    move |text| {
        let parsed = list(text)?;
        if parsed.text.is_empty() {
            return Err(must_be("a list with an entry"));
        }
        Ok(parsed)
    }
}
