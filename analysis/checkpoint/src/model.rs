//! Levels and schedules, and what makes them impossible.

use crate::{chain, search, single};

/// Far more levels than any machine has.
pub const MOST_LEVELS: usize = 16;
/// The most checkpoints of one level before a higher one.
pub const MOST_COUNT: u32 = 1_000_000;

/// No time, rate or size is larger, so that their products stay finite.
const LARGEST: f64 = 1e100;

/// One way to checkpoint, and the failures that need it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    /// Of the failures that no lower level survives, for the whole job.
    pub rate: f64,
    /// How long the application stops for one checkpoint.
    pub cost: f64,
    /// How long a restart from one takes.
    pub restart: f64,
    /// If the level is asynchronous, how long after that stop its checkpoint can be used. It is
    /// then a copy of one of the level below, whose cost is paid too.
    pub latency: Option<f64>,
}

/// When to checkpoint.
#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    /// The computing time between two checkpoints.
    pub interval: f64,
    /// For each level but the last, its checkpoints before each higher one.
    pub counts: Vec<u32>,
}

impl Schedule {
    /// The intervals from one checkpoint of at least this level, counted from 0, to the next.
    pub fn intervals(&self, level: usize) -> f64 {
        self.counts[..level].iter().map(|&count| f64::from(count) + 1.0).product()
    }
}

/// An impossible input.
#[derive(Clone, Debug, PartialEq)]
pub struct Invalid {
    /// As in `level 2: cost`.
    pub field: String,
    /// What is wrong with it.
    pub why: String,
}

impl Invalid {
    pub(crate) fn unless(
        holds: bool,
        field: &str,
        why: impl FnOnce() -> String,
    ) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self { field: field.into(), why: why() }) }
    }

    pub(crate) fn unless_amount(field: &str, value: f64) -> Result<(), Self> {
        Self::unless((0.0..=LARGEST).contains(&value), field, || {
            format!("must be from 0 to {LARGEST:e}, and is {value:?}")
        })
    }

    pub(crate) fn unless_positive(field: &str, value: f64) -> Result<(), Self> {
        Self::unless(value > 0.0, field, || format!("must be above 0, and is {value:?}"))?;
        Self::unless_amount(field, value)
    }
}

impl std::fmt::Display for Invalid {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} {}", self.field, self.why)
    }
}

impl std::error::Error for Invalid {}

/// Levels that are possible.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    levels: Vec<Level>,
}

impl Model {
    /// Only the last level may be asynchronous.
    pub fn new(levels: Vec<Level>) -> Result<Self, Invalid> {
        let count = levels.len();
        Invalid::unless((1..=MOST_LEVELS).contains(&count), "level", || {
            format!("must be given 1 to {MOST_LEVELS} times, and is given {count} times")
        })?;
        for (level, number) in levels.iter().zip(1..) {
            let field = |name| format!("level {number}: {name}");
            Invalid::unless_amount(&field("rate"), level.rate)?;
            match level.latency.is_some() && number > 1 {
                true => Invalid::unless_amount(&field("cost"), level.cost)?,
                false => Invalid::unless_positive(&field("cost"), level.cost)?,
            }
            if let Some(latency) = level.latency {
                Invalid::unless_amount(&field("latency"), latency)?;
                Invalid::unless(number == count, &field("latency"), || {
                    "is only for the last level, which alone may be asynchronous".into()
                })?;
            }
            Invalid::unless_amount(&field("restart"), level.restart)?;
        }
        Ok(Self { levels })
    }

    /// Cheapest first.
    pub fn levels(&self) -> &[Level] {
        &self.levels
    }

    /// The rate of all failures.
    pub fn rate(&self) -> f64 {
        self.levels.iter().map(|level| level.rate).sum()
    }

    /// That of the last level.
    pub fn latency(&self) -> Option<f64> {
        self.levels.last()?.latency
    }

    /// The same machine, if the application waited for its last level's copy. `None` if it does.
    pub fn synchronous(&self) -> Option<Self> {
        let mut levels = self.levels.clone();
        let (last, lower) = levels.split_last_mut()?;
        last.cost += last.latency.take()? + lower.last().map_or(0.0, |below| below.cost);
        Some(Self { levels })
    }

    fn check(&self, interval: Option<f64>, counts: Option<&[u32]>) -> Result<(), Invalid> {
        interval.map_or(Ok(()), |interval| Invalid::unless_positive("interval", interval))?;
        let Some(counts) = counts else { return Ok(()) };
        let (wanted, given) = (self.levels.len() - 1, counts.len());
        Invalid::unless(given == wanted, "counts", || {
            format!("needs a number for each level but the last, so {wanted}, and has {given}")
        })?;
        Invalid::unless(counts.iter().all(|&count| count <= MOST_COUNT), "counts", || {
            format!("must each be at most {MOST_COUNT}")
        })
    }

    /// The share of the expected time that is useful computing. Where that is too small for a
    /// number, it is 0.
    pub fn efficiency(&self, schedule: &Schedule) -> Result<f64, Invalid> {
        self.check(Some(schedule.interval), Some(&schedule.counts))?;
        let too_long = |room: f64| Invalid {
            field: format!("level {}: latency", self.levels.len()),
            why: format!(
                "exceeds the {room:.3} s from one of its checkpoints to the next; raise the interval or the counts"
            ),
        };
        if let [only] = &self.levels[..] {
            let room = schedule.interval + only.cost;
            let fits = only.latency.is_none_or(|latency| latency <= room * (1.0 + 1e-9));
            return fits.then(|| single::efficiency(only, schedule.interval)).ok_or(too_long(room));
        }
        let Some(latency) = self.latency() else {
            return Ok(chain::synchronous(self, schedule));
        };
        let (segment, segments) = (chain::segment(self, schedule), chain::segments(schedule));
        match chain::lag(latency, segment) {
            lag if lag <= segments => Ok(chain::asynchronous(self, schedule, lag)),
            _ => Err(too_long(segment * segments)),
        }
    }

    /// The most efficient schedule that keeps what is given.
    pub fn best(&self, interval: Option<f64>, counts: Option<&[u32]>) -> Result<Schedule, Invalid> {
        self.check(interval, counts)?;
        let is_given = interval.is_some() && (counts.is_some() || self.levels.len() == 1);
        Invalid::unless(is_given || self.rate() > 0.0, "rate", || {
            "is 0 at every level, so the best is never to checkpoint".into()
        })?;
        let schedule = match &self.levels[..] {
            [only] => {
                let interval = interval.unwrap_or_else(|| single::best(only).min(LARGEST));
                Schedule { interval, counts: Vec::new() }
            }
            _ => search::best(self, interval, counts, LARGEST),
        };
        self.efficiency(&schedule).map(|_| schedule)
    }
}
