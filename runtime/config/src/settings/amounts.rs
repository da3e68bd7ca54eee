//! The ranges of the settings' times and shares. A mistake reads on from "… is".

use std::time::Duration;

use laggard_units::parse;

/// From 10 ms, the resolution of the kernel's CPU times, to a year.
const SECONDS: std::ops::RangeInclusive<f64> = 0.01..=366.0 * 86400.0;

/// The time between two samples, or a limit on waiting.
pub fn parse_period(text: &str) -> Result<Duration, String> {
    let seconds = parse::time(text).ok().filter(|seconds| SECONDS.contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or_else(|| "not a time from 10ms to 366d, such as 100ms, 10s, 5m or 1h".into())
}

/// Some of a whole, such as of the run's time or of a disk.
pub fn parse_share(text: &str) -> Result<f64, String> {
    match parse::share(text) {
        Ok(share) if share > 0.0 && share <= 1.0 => Ok(share),
        Err(doubt @ parse::Refusal::BareShare) => Err(doubt.to_string()),
        _ => Err("not a share above 0% and up to 100%, such as 2%".into()),
    }
}
