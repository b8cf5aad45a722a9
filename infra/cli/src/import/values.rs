//! Values as Postgres writes them and as spreadsheets rewrite them. What could mean two things is refused.

use alloy_primitives::{Address, TxHash};
use jiff::{
    Timestamp,
    civil::{Date, Time},
    tz::TimeZone,
};
use serde_json::Value;
use slotkeeper_console::commands::import::DateOrder;

/// A value, or what is wrong with its text.
pub type Parsed<T> = Result<T, &'static str>;

const NOT_WHOLE: &str = "is not a whole number";
const NOT_A_TIME: &str = "is not a date with a time, such as 2026-11-03 09:15:02+00";
/// Dates that read one way.
const DATES: [&str; 7] = [
    "%d-%b-%y",
    "%d-%b-%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%d.%m.%Y",
];

pub fn address(text: &str) -> Parsed<Address> {
    text.to_ascii_lowercase()
        .parse()
        .map_err(|_| "is not an address of 40 hex digits")
}

pub fn hash(text: &str) -> Parsed<TxHash> {
    text.to_ascii_lowercase()
        .parse()
        .map_err(|_| "is not a hash of 64 hex digits")
}

pub fn boolean(text: &str) -> Parsed<bool> {
    match text.to_ascii_lowercase().as_str() {
        "t" | "true" | "1" | "y" | "yes" => Ok(true),
        "f" | "false" | "0" | "n" | "no" => Ok(false),
        _ => Err("is not true or false"),
    }
}

/// The content's CID in dealbot's `metadata`, without which a deal cannot be retrieved.
pub fn root_cid(text: &str) -> Parsed<Option<String>> {
    let metadata: Value = serde_json::from_str(text).map_err(|_| "is not JSON")?;
    Ok(metadata["ipfs_pin"]["rootCID"]
        .as_str()
        .filter(|cid| !cid.is_empty())
        .map(str::to_owned))
}

/// Reads `41`, `41.0`, `4.1E+01` and `10,485,760`.
pub fn whole(text: &str) -> Parsed<u64> {
    let digits = |text: &str| {
        text.parse()
            .ok()
            .filter(|_| text.bytes().all(|it| it.is_ascii_digit()))
            .ok_or(NOT_WHOLE)
    };
    if let Some((mantissa, exponent)) = text.split_once(['e', 'E']) {
        let (units, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
        let (number, exponent) = (
            digits(&format!("{units}{fraction}"))?,
            exponent.parse().map_err(|_| NOT_WHOLE)?,
        );
        let spare = fraction
            .len()
            .checked_sub(exponent)
            .ok_or("may be rounded; format the column as whole numbers")?;
        let divisor = u32::try_from(spare)
            .ok()
            .and_then(|spare| 10_u64.checked_pow(spare))
            .ok_or(NOT_WHOLE)?;
        return if number % divisor == 0 {
            Ok(number / divisor)
        } else {
            Err(NOT_WHOLE)
        };
    }
    let mut groups: Vec<_> = text
        .split(['.', ',', '\'', ' ', '\u{a0}', '\u{202f}'])
        .collect();
    let has_decimal_mark = text.trim_end_matches('0').ends_with(['.', ',']);
    match groups[..] {
        [units, "000"] if has_decimal_mark && units.len() <= 3 => {
            return Err("may have decimals or thousands");
        }
        [units, .., last] if has_decimal_mark && (last.len() != 3 || units.len() > 3) => {
            groups.pop();
        }
        _ => {}
    }
    let is_grouped = groups[0].len() <= 3 && groups[1..].iter().all(|group| group.len() == 3);
    if groups.len() == 1 || is_grouped {
        digits(&groups.concat())
    } else {
        Err(NOT_WHOLE)
    }
}

/// Reads a date and a time of day, which is in UTC unless it has an offset.
pub fn time(text: &str, order: Option<DateOrder>) -> Parsed<Timestamp> {
    if let Ok(time) = text.parse() {
        return Ok(time);
    }
    let hour = text
        .get(..text.find(':').ok_or(NOT_A_TIME)?)
        .and_then(|it| it.rfind([' ', 'T']))
        .ok_or(NOT_A_TIME)?;
    let (date, clock) = (
        date(text[..hour].trim_end_matches([' ', ',']), order)?,
        text[hour + 1..].to_uppercase(),
    );
    let clock = clock
        .trim_end_matches("UTC")
        .trim_end_matches('Z')
        .trim_end();
    let (clock, offset) = clock.split_at(clock.find(['+', '-']).unwrap_or(clock.len()));
    let forms = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];
    let clock = forms
        .iter()
        .find_map(|form| Time::strptime(form, clock.trim_end()).ok())
        .ok_or(NOT_A_TIME)?;
    let local = date.to_datetime(clock);
    let time = if offset.is_empty() {
        TimeZone::UTC.to_timestamp(local)
    } else {
        format!("{local}{offset}").parse()
    };
    time.map_err(|_| NOT_A_TIME)
}

fn date(text: &str, order: Option<DateOrder>) -> Parsed<Date> {
    let read = |form: &str, text: &str| {
        Date::strptime(form, text)
            .ok()
            .filter(|date| date.year() >= 1_970)
    };
    let slashed = text.replace(['-', '.'], "/");
    let either_year = |form| {
        read(&format!("{form}/%y"), &slashed).or_else(|| read(&format!("{form}/%Y"), &slashed))
    };
    if let Some(date) =
        read("%Y/%m/%d", &slashed).or_else(|| DATES.iter().find_map(|form| read(form, text)))
    {
        return Ok(date);
    }
    match (either_year("%d/%m"), either_year("%m/%d"), order) {
        (date, _, Some(DateOrder::DayFirst)) | (_, date, Some(DateOrder::MonthFirst)) => {
            date.ok_or(NOT_A_TIME)
        }
        (Some(one), Some(other), None) if one != other => {
            Err("reads two ways; add --dates day-first or month-first")
        }
        (one, other, None) => one.or(other).ok_or(NOT_A_TIME),
    }
}
