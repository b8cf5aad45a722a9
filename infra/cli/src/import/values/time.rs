//! Dates with a time of day, in the forms that spreadsheets of any locale give them.

use jiff::{
    Timestamp,
    civil::{Date, Time},
    tz::TimeZone,
};
use slotkeeper_console::commands::import::DateOrder;

use super::Parsed;

const NOT_A_TIME: &str = "is not a date with a time, such as 2026-11-03 09:15:02+00";
/// Forms in which the day cannot be taken for the month.
const UNAMBIGUOUS_DATES: [&str; 7] = [
    "%d-%b-%y",
    "%d-%b-%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%d.%m.%Y",
];
const TIMES_OF_DAY: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];

/// Reads a date and a time of day, which is in UTC unless it has an offset.
pub fn time(text: &str, order: Option<DateOrder>) -> Parsed<Timestamp> {
    if let Ok(timestamp) = text.parse() {
        return Ok(timestamp);
    }
    let (date_text, rest) = split_after_date(text).ok_or(NOT_A_TIME)?;
    let date = date(date_text, order)?;
    let rest = rest.to_uppercase();
    let (time_text, offset) = split_before_offset(&rest);
    let local = date.to_datetime(time_of_day(time_text)?);
    let timestamp = if offset.is_empty() {
        TimeZone::UTC.to_timestamp(local)
    } else {
        format!("{local}{offset}").parse()
    };
    timestamp.map_err(|_| NOT_A_TIME)
}

/// The date ends at the last space or `T` before the first colon.
fn split_after_date(text: &str) -> Option<(&str, &str)> {
    let colon = text.find(':')?;
    let separator = text[..colon].rfind([' ', 'T'])?;
    let date = text[..separator].trim_end_matches([' ', ',']);
    Some((date, &text[separator + 1..]))
}

/// The offset is empty for UTC.
fn split_before_offset(text: &str) -> (&str, &str) {
    let text = text
        .trim_end_matches("UTC")
        .trim_end_matches('Z')
        .trim_end();
    let sign = text.find(['+', '-']).unwrap_or(text.len());
    text.split_at(sign)
}

fn time_of_day(text: &str) -> Parsed<Time> {
    let read = |form: &&str| Time::strptime(form, text.trim_end()).ok();
    TIMES_OF_DAY.iter().find_map(read).ok_or(NOT_A_TIME)
}

fn date(text: &str, order: Option<DateOrder>) -> Parsed<Date> {
    let slashed = text.replace(['-', '.'], "/");
    if let Some(date) = date_in_form("%Y/%m/%d", &slashed) {
        return Ok(date);
    }
    for form in UNAMBIGUOUS_DATES {
        if let Some(date) = date_in_form(form, text) {
            return Ok(date);
        }
    }

    let day_first = date_ending_in_year("%d/%m", &slashed);
    let month_first = date_ending_in_year("%m/%d", &slashed);
    let reads_two_ways = day_first.is_some() && month_first.is_some() && day_first != month_first;
    let date = match order {
        Some(DateOrder::DayFirst) => day_first,
        Some(DateOrder::MonthFirst) => month_first,
        None if reads_two_ways => {
            return Err("reads two ways; add --dates day-first or month-first");
        }
        None => day_first.or(month_first),
    };
    date.ok_or(NOT_A_TIME)
}

/// The year may have two digits or four.
fn date_ending_in_year(day_and_month: &str, text: &str) -> Option<Date> {
    let short = date_in_form(&format!("{day_and_month}/%y"), text);
    short.or_else(|| date_in_form(&format!("{day_and_month}/%Y"), text))
}

/// `%Y` also reads `26` as the year 26, so an early year means that the form is the wrong one.
fn date_in_form(form: &str, text: &str) -> Option<Date> {
    let date = Date::strptime(form, text).ok()?;
    (date.year() >= 1_970).then_some(date)
}
