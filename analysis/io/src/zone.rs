//! Slurm and LMT write local times, and Darshan seconds since 1970.

use std::str::FromStr;

use anyhow::{Context, Error, Result};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

use crate::text::quoted;

/// Those of spreadsheets and of `SLURM_TIME_FORMAT` that leave no doubt about day and month.
const OTHER_FORMS: [&str; 4] = ["%Y/%m/%d %T", "%d.%m.%Y %T", "%d %b %Y %T", "%a %b %e %T %Y"];

/// A time zone: a name such as `America/Los_Angeles`, or an offset such as `-07:00` or `UTC-7`.
/// The default is this machine's.
#[derive(Clone, Debug)]
pub struct Zone(TimeZone);

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::system())
    }
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let name = name.trim();
        let zone = offset(&name.to_uppercase()).map(TimeZone::fixed);
        let zone = zone.or_else(|| TimeZone::get(name).ok());
        zone.map(Self).context("give a zone's name, such as Europe/Berlin, or an offset: -07:00")
    }
}

fn offset(name: &str) -> Option<Offset> {
    let rest = name.strip_prefix("UTC").or(name.strip_prefix("GMT")).unwrap_or(name);
    let (sign, digits) = match rest.split_at_checked(1) {
        None if !name.is_empty() && rest.is_empty() => return Some(Offset::UTC),
        Some(("+", digits)) => (1, digits),
        Some(("-", digits)) => (-1, digits),
        _ => return None,
    };
    let joined = digits.split_at_checked(2).filter(|_| digits.len() == 4);
    let (hours, minutes) = digits.split_once(':').or(joined).unwrap_or((digits, "0"));
    let [hours, minutes] = [hours, minutes].map(|it| it.parse::<u8>().ok().map(i32::from));
    Offset::from_seconds(sign * (hours? * 3600 + minutes.filter(|it| *it < 60)? * 60)).ok()
}

impl Zone {
    /// Reads an ISO 8601 time or seconds since 1970, and gives the earliest and the latest second
    /// that it can mean. They differ in the hour that repeats when clocks are put back.
    pub fn seconds(&self, time: &str) -> Result<[i64; 2]> {
        let epoch = time.parse().ok().filter(|it| *it == 0 || (1 << 28..1 << 34).contains(it));
        let other = || {
            let mut all = OTHER_FORMS.iter().filter_map(|it| DateTime::strptime(it, time).ok());
            all.find(|it| it.year() >= 1970)
        };
        let local = || {
            // Only a time that has an offset of its own is a timestamp.
            let has_offset = time.get(10..)?.contains(['Z', 'z', '+', '-']);
            if has_offset {
                return Some([time.parse::<Timestamp>().ok()?.as_second(); 2]);
            }
            let iso = time.parse::<DateTime>().ok().filter(|_| time.contains(':'));
            let civil = iso.or_else(other)?;
            let both = || self.0.to_ambiguous_timestamp(civil);
            Some([both().earlier().ok()?, both().later().ok()?].map(Timestamp::as_second))
        };
        epoch.map(|it| [it; 2]).or_else(local).with_context(|| {
            let doubt =
                if time.contains('/') { ", and day and month may be either way" } else { "" };
            let time = quoted(time);
            format!("{time} is neither like 2024-03-01T14:05:00 nor seconds since 1970{doubt}")
        })
    }

    /// A second since 1970 as `2024-03-01 14:05:00`.
    pub fn local(&self, second: i64) -> String {
        let time = self.0.to_datetime(Timestamp::from_second(second).unwrap_or_default());
        time.strftime("%Y-%m-%d %H:%M:%S").to_string()
    }
}

/// The same in UTC.
pub fn utc(second: i64) -> String {
    Zone(TimeZone::UTC).local(second)
}
