//! Amounts, as people read them.

use crate::{DAY, YEAR};

/// A time with three significant digits.
pub fn duration(ns: u64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "us")];
    let Some((scale, unit)) = units.into_iter().find(|(scale, _)| ns as f64 >= scale * 0.9995)
    else {
        return format!("{ns} ns");
    };
    let value = ns as f64 / scale;
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {unit}")
}

/// A time that may be years long, or infinite.
pub fn long_time(seconds: f64) -> String {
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

/// Three significant digits, with a prefix from a thousand on.
pub fn number(value: f64) -> String {
    let prefixes = [(1e12, " T"), (1e9, " G"), (1e6, " M"), (1e3, " k")];
    let found = prefixes.into_iter().find(|(scale, _)| value.abs() >= scale * 0.9995);
    let (scale, prefix) = found.unwrap_or((1.0, ""));
    match (value / scale).abs() {
        0.0 => "0".into(),
        ..0.01 | 1e4.. => format!("{value:.2e}"),
        size => {
            let decimals = [99.95, 9.995, 0.9995, 0.09995].iter().filter(|it| size < **it).count();
            format!("{:.decimals$}{prefix}", value / scale)
        }
    }
}

/// A number with all its whole digits, and at least three significant ones.
pub fn in_full(value: f64) -> String {
    let short = format!("{value:.2e}").parse().unwrap_or(value);
    match value.abs() {
        100.0..1e15 => format!("{value:.0}"),
        0.0 | 1e-4..100.0 => short.to_string(),
        _ => format!("{short:e}"),
    }
}

/// A size in binary units.
pub fn bytes(count: u64) -> String {
    let power = (count.max(1).ilog2() / 10).min(4);
    let unit = ["B", "KiB", "MiB", "GiB", "TiB"][power as usize];
    let value = count as f64 / 1024f64.powi(power as i32);
    format!("{value:.0$} {unit}", usize::from(power > 0 && value < 9.95))
}

/// A fraction as a percentage, with a decimal while it is small.
pub fn percent(fraction: f64) -> String {
    format!("{:.1$}%", fraction * 100.0, usize::from(fraction < 0.0995))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_round_into_the_next_unit() {
        let shown = [0, 999, 1000, 9_996, 999_600, 12_340_000, 7_200_000_000_000].map(duration);
        assert_eq!(shown, ["0 ns", "999 ns", "1.00 us", "10.0 us", "1.00 ms", "12.3 ms", "7200 s"]);
    }
}
