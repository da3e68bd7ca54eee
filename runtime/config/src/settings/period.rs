//! Lengths of time, as people type them.

use std::time::Duration;

/// From 10 ms, the resolution of the kernel's CPU times, to a year.
const SECONDS: std::ops::RangeInclusive<f64> = 0.01..=366.0 * 86400.0;

/// A time such as `100ms`, `2.5s`, `5m`, `1h` or `7d`. A bare number is in seconds.
pub fn parse_period(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let units = [("ms", 1e-3), ("", 1.0), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86400.0)];
    let scale = units.iter().find(|(name, _)| *name == unit).map(|(_, scale)| scale);
    let seconds = number.trim().parse::<f64>().ok().zip(scale).map(|(n, scale)| n * scale);
    (seconds.filter(|seconds| SECONDS.contains(seconds)).map(Duration::from_secs_f64))
        .ok_or_else(|| "not a time from 10ms to 366d, such as 100ms, 10s, 5m or 1h".into())
}
