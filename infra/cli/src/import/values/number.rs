//! Whole numbers, in the forms that spreadsheets of any locale give them.

use super::Parsed;

const NOT_WHOLE: &str = "is not a whole number";
const DECIMAL_MARKS: [char; 2] = ['.', ','];
const GROUP_MARKS: [char; 6] = ['.', ',', '\'', ' ', '\u{a0}', '\u{202f}'];

/// Reads `41`, `41.0`, `4.1E+01` and `10,485,760`.
pub fn whole(text: &str) -> Parsed<u64> {
    match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => scientific(mantissa, exponent),
        None => grouped(text),
    }
}

/// The mantissa must spell out every digit, since a spreadsheet rounds what it leaves out.
fn scientific(mantissa: &str, exponent: &str) -> Parsed<u64> {
    let (units, fraction) = mantissa.split_once(DECIMAL_MARKS).unwrap_or((mantissa, ""));
    let number = digits(&format!("{units}{fraction}"))?;
    let exponent: usize = exponent.parse().map_err(|_| NOT_WHOLE)?;
    let Some(decimals) = fraction.len().checked_sub(exponent) else {
        return Err("may be rounded; format the column as whole numbers");
    };
    let decimals = u32::try_from(decimals).map_err(|_| NOT_WHOLE)?;
    let divisor = 10_u64.checked_pow(decimals).ok_or(NOT_WHOLE)?;
    if number % divisor != 0 {
        return Err(NOT_WHOLE);
    }
    Ok(number / divisor)
}

/// Digits that may be in groups of three, and may be followed by decimals that are all zero.
fn grouped(text: &str) -> Parsed<u64> {
    let mut groups: Vec<_> = text.split(GROUP_MARKS).collect();
    let may_end_in_decimals = text.trim_end_matches('0').ends_with(DECIMAL_MARKS);
    if may_end_in_decimals {
        match groups[..] {
            [units, "000"] if units.len() <= 3 => return Err("may have decimals or thousands"),
            // The zeros cannot be a group of thousands, so they are decimals.
            [units, .., zeros] if zeros.len() != 3 || units.len() > 3 => {
                groups.pop();
            }
            _ => {}
        }
    }
    let is_in_threes = groups[0].len() <= 3 && groups[1..].iter().all(|group| group.len() == 3);
    if groups.len() > 1 && !is_in_threes {
        return Err(NOT_WHOLE);
    }
    digits(&groups.concat())
}

fn digits(text: &str) -> Parsed<u64> {
    if !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(NOT_WHOLE);
    }
    text.parse().map_err(|_| NOT_WHOLE)
}
