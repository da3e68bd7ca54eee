//! Amounts as people type them. `docs/reference/variables.md` has the spellings. None is negative or infinite,
//! and a caller checks its own range.

use crate::{DAY, YEAR};

/// The words for on and off, in lower case.
pub const SWITCH: [(&str, bool); 8] = [
    ("on", true),
    ("off", false),
    ("1", true),
    ("0", false),
    ("true", true),
    ("false", false),
    ("yes", true),
    ("no", false),
];

/// Why some text is refused. It reads on from "… is".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// It has no reading as the amount that is described.
    #[error("not {0}")]
    Not(&'static str),
    /// It is below 0.
    #[error("negative")]
    Negative,
    /// As `0.5` is.
    #[error("a bare number that may be a fraction or a percentage; write it with its percent sign")]
    BareShare,
    /// As `10Gb` is.
    #[error("a size that may mean bits; give bytes, with a capital B")]
    Bits,
}

type Parsed = Result<f64, Refusal>;

/// Seconds, from one amount such as `90` or `2.5ms`, or several as in `1h30m`.
pub fn time(text: &str) -> Parsed {
    let one = |text: &str| split(text).and_then(|(number, unit)| Some(number * seconds_in(&unit)?));
    let several = || {
        let bytes = text.trim().as_bytes();
        let parts = bytes.chunk_by(|a, b| !a.is_ascii_alphabetic() || b.is_ascii_alphabetic());
        // In `1h30` the unit of the rest is in doubt.
        let with_unit = |part: &[u8]| {
            part.last().filter(|it| it.is_ascii_alphabetic())?;
            one(str::from_utf8(part).ok()?).filter(|it| *it >= 0.0)
        };
        parts.map(with_unit).reduce(|a, b| Some(a? + b?))?
    };
    checked(one(text).or_else(several), "a time such as 100ms, 90s, 15m or 36h")
}

/// Bytes. As in GNU's tools, `G` and `GiB` are binary, and `GB` is decimal.
pub fn size(text: &str) -> Parsed {
    let bytes = || {
        let (number, unit) = split(text)?;
        let (prefix, base) = match (unit.strip_suffix("ib"), unit.strip_suffix('b')) {
            (Some(prefix), _) => (prefix, 1024f64),
            (None, Some(prefix)) => (prefix, 1000.0),
            (None, None) => (&*unit, 1024.0),
        };
        let power = ["", "k", "m", "g", "t", "p"].iter().position(|known| *known == prefix)?;
        Some(number * base.powi(power as i32))
    };
    let bytes = checked(bytes(), "a size such as 500M or 32GiB")?;
    let is_bits =
        text.trim().strip_suffix('b').is_some_and(|it| it.ends_with(['K', 'M', 'G', 'T', 'P']));
    if is_bits { Err(Refusal::Bits) } else { Ok(bytes) }
}

/// A fraction, from a percentage. Its sign may be left out where no fraction could be meant.
pub fn share(text: &str) -> Parsed {
    let signed = text.trim().strip_suffix('%');
    let percent = checked(number(signed.unwrap_or(text)), "a percentage such as 5%")?;
    let is_in_doubt = signed.is_none() && percent > 0.0 && percent <= 1.0;
    if is_in_doubt { Err(Refusal::BareShare) } else { Ok(percent / 100.0) }
}

/// Events a second, from a number or from `NUMBER/UNIT`.
pub fn rate(text: &str) -> Parsed {
    let rate = per(text).and_then(|(amount, seconds)| Some(number(amount)? / seconds));
    checked(rate, "a rate such as 2e-7, 0.5/d or 3/y")
}

/// Bytes a second, from a size or from `SIZE/UNIT`.
pub fn bandwidth(text: &str) -> Parsed {
    const WANTED: &str = "a bandwidth such as 500MB/s";
    let (amount, seconds) = per(text).ok_or(Refusal::Not(WANTED))?;
    match size(amount) {
        Err(Refusal::Not(_)) => Err(Refusal::Not(WANTED)),
        other => checked(Some(other? / seconds), WANTED),
    }
}

/// The number, and the letters after it in lower case. An exponent belongs to the number.
fn split(text: &str) -> Option<(f64, String)> {
    let text = text.trim();
    let digits = text.trim_end_matches(char::is_alphabetic);
    Some((digits.trim().parse().ok()?, text[digits.len()..].to_lowercase()))
}

fn number(text: &str) -> Option<f64> {
    split(text).filter(|(_, unit)| unit.is_empty()).map(|(number, _)| number)
}

/// What is before a slash, and the seconds in the unit after it.
fn per(text: &str) -> Option<(&str, f64)> {
    let (amount, unit) = text.split_once('/').unwrap_or((text, "s"));
    Some((amount, seconds_in(&unit.trim().to_lowercase())?))
}

fn seconds_in(unit: &str) -> Option<f64> {
    Some(match unit {
        "ns" => 1e-9,
        "us" | "µs" | "μs" => 1e-6,
        "ms" => 1e-3,
        "" | "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
        "d" | "day" | "days" => DAY,
        "w" | "week" | "weeks" => 7.0 * DAY,
        "mo" | "month" | "months" => YEAR / 12.0,
        "y" | "yr" | "year" | "years" => YEAR,
        _ => return None,
    })
}

fn checked(value: Option<f64>, wanted: &'static str) -> Parsed {
    let value = value.filter(|it| it.is_finite()).ok_or(Refusal::Not(wanted))?;
    if value < 0.0 { Err(Refusal::Negative) } else { Ok(value) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_take_any_unit_and_add_up() {
        let times = ["90", " 2.5 S ", "250ms", "1e3us", "1h30m", "2 days"].map(time);
        assert_eq!(times, [90.0, 2.5, 0.25, 0.001, 5400.0, 172_800.0].map(Ok));
        for text in ["", "ms", "1h30", "1h-5m", "5:00", "inf", "nan", "1e999", "1,5s"] {
            assert!(matches!(time(text), Err(Refusal::Not(_))), "{text}");
        }
        assert_eq!(time("-1s"), Err(Refusal::Negative));
    }

    #[test]
    fn a_size_is_decimal_only_with_a_plain_b() {
        let sizes = ["4096", "2k", "1.5G", "500 MiB", "500MB", "1tb", "7B"].map(size);
        assert_eq!(sizes, [4096.0, 2048.0, 1_610_612_736.0, 524_288_000.0, 5e8, 1e12, 7.0].map(Ok));
        assert_eq!(["10Gb", "10 Mb/s"].map(bandwidth), [Err(Refusal::Bits); 2]);
        assert_eq!(bandwidth("60GB/min"), Ok(1e9));
        for text in ["G", "1x", "1,5G"] {
            assert!(matches!(size(text), Err(Refusal::Not(_))), "{text}");
        }
    }

    #[test]
    fn a_share_that_could_be_a_fraction_needs_its_sign() {
        assert_eq!(["0.5%", " 50 %", "25", "0"].map(share), [0.005, 0.5, 0.25, 0.0].map(Ok));
        assert_eq!(["0.5", "1"].map(share), [Err(Refusal::BareShare); 2]);
    }
}
