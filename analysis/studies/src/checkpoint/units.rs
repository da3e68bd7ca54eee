//! Times, rates and sizes as people type them.

use anyhow::{Context, Result, ensure};
use laggard_words::{in_full, shorten};

const DAY: f64 = 86400.0;
const YEAR: f64 = 365.25 * DAY;

/// The number, and the letters after it. An exponent belongs to the number.
fn split(text: &str) -> Option<(f64, String)> {
    let text = text.trim();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = text[number.len()..].to_lowercase();
    Some((number.trim().parse().ok().filter(|it: &f64| it.is_finite())?, unit))
}

fn seconds_in(unit: &str) -> Option<f64> {
    Some(match unit {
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

/// One amount, several as in `1h30m`, or Slurm's `1-02:03:04`. `5:00` could be minutes or hours.
fn as_time(text: &str) -> Option<f64> {
    let one = |text: &str| split(text).and_then(|(number, unit)| Some(number * seconds_in(&unit)?));
    if text.matches(':').count() == 2 {
        return laggard_io::slurm::seconds(text.trim()).ok().map(|it| it as f64);
    }
    one(text).or_else(|| {
        let bytes = text.trim().as_bytes();
        let parts = bytes.chunk_by(|a, b| !a.is_ascii_alphabetic() || b.is_ascii_alphabetic());
        // In `1h30` the unit of the rest is in doubt.
        let whole = |part: &[u8]| {
            part.last().filter(|it| it.is_ascii_alphabetic())?;
            one(str::from_utf8(part).ok()?).filter(|it| *it >= 0.0)
        };
        parts.map(whole).reduce(|a, b| Some(a? + b?))?
    })
}

fn as_size(text: &str) -> Option<f64> {
    let (number, unit) = split(text)?;
    let (prefix, base) = match unit.strip_suffix("ib") {
        Some(prefix) => (prefix, 1024f64),
        None => (unit.strip_suffix('b').unwrap_or(&unit), 1000.0),
    };
    let power = ["", "k", "m", "g", "t", "p"].iter().position(|known| *known == prefix)?;
    Some(number * base.powi(power as i32))
}

/// `amount`, or `amount/unit`, for each second.
fn per_second(text: &str, amount: fn(&str) -> Option<f64>) -> Option<f64> {
    let (text, unit) = text.split_once('/').unwrap_or((text, "s"));
    Some(amount(text)? / seconds_in(&unit.trim().to_lowercase())?)
}

fn as_number(text: &str) -> Option<f64> {
    split(text).filter(|(_, unit)| unit.is_empty()).map(|(number, _)| number)
}

fn checked(field: &str, text: &str, value: Option<f64>, wanted: &str) -> Result<f64> {
    let shown = shorten(text.trim(), 40);
    let value = value.with_context(|| format!("{field} must be {wanted}, and is \"{shown}\""))?;
    ensure!(value >= 0.0, "{field} cannot be negative, and is {shown}");
    Ok(value)
}

pub fn time(field: &str, text: &str) -> Result<f64> {
    checked(field, text, as_time(text), "a time such as 90, 15m, 36h or 2y")
}

pub fn rate(field: &str, text: &str) -> Result<f64> {
    checked(field, text, per_second(text, as_number), "a rate such as 2e-7, 0.5/d or 3/y")
}

/// The rate, given the mean time between failures.
pub fn rate_of_mtbf(field: &str, text: &str) -> Result<f64> {
    let mtbf = time(field, text)?;
    ensure!(mtbf >= 1e-100, "{field} must be above 0, and is {}", shorten(text.trim(), 40));
    Ok(mtbf.recip())
}

pub fn share(field: &str, text: &str) -> Result<f64> {
    let share =
        text.trim().strip_suffix('%').map_or(as_number(text), |it| Some(as_number(it)? / 100.0));
    checked(field, text, share.filter(|it| *it <= 1.0), "a share such as 0.85 or 85%")
}

/// Refuses an amount of bytes that may have been meant in another unit.
fn unmistakable(field: &str, text: &str) -> Result<()> {
    let (amount, shown) = (text.split('/').next().unwrap_or(text).trim(), shorten(text.trim(), 40));
    let is_bits = amount.strip_suffix('b').is_some_and(|it| it.ends_with(char::is_uppercase));
    ensure!(!is_bits, "{field} is {shown}, which may mean bits; give bytes, with a capital B");
    let is_bare = as_number(amount).is_some_and(|it| it > 0.0 && it < 1e6);
    ensure!(!is_bare, "{field} needs a unit, such as MB or GiB, and is {shown}");
    Ok(())
}

pub fn size(field: &str, text: &str) -> Result<f64> {
    unmistakable(field, text)?;
    checked(field, text, as_size(text), "a size such as 500MB or 32GiB")
}

pub fn bandwidth(field: &str, text: &str) -> Result<f64> {
    unmistakable(field, text)?;
    checked(field, text, per_second(text, as_size), "a bandwidth such as 500MB/s")
}

/// A time, in the unit that suits it.
pub fn show(seconds: f64) -> String {
    let units = [
        (2.0 * YEAR, YEAR, "y"),
        (2.0 * DAY, DAY, "d"),
        (7200.0, 3600.0, "h"),
        (120.0, 60.0, "min"),
    ];
    match units.into_iter().find(|(from, ..)| seconds >= *from) {
        _ if seconds.is_infinite() => "never".into(),
        Some((_, size, unit)) => format!("{} {unit}", in_full(seconds / size)),
        None if (1e-4..1.0).contains(&seconds) => format!("{} ms", in_full(seconds * 1e3)),
        None => format!("{} s", in_full(seconds)),
    }
}
