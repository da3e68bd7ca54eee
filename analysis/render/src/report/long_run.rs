//! The tables on anomalies, checkpoints and energy, and the line on what a job used.

use laggard_report::long_run::LongRun;
use laggard_words::wrap;

use super::{anomalies, usage};
use crate::{checkpoint, document};

/// The tables for the text report, each after an empty line, in about `room` lines unless `all`.
pub fn text(it: &LongRun, all: bool, room: usize) -> String {
    let mut out = it.triggered.as_ref().map_or(String::new(), |it| anomalies::text(it, all, room));
    if !it.checkpoints.is_empty() && (all || room >= out.lines().count() + it.checkpoints.len() + 2)
    {
        out += &format!("\n{}", document::text(&[checkpoint::measured(&it.checkpoints)]));
    }
    let room = if all { usize::MAX } else { room.saturating_sub(out.lines().count()).min(5) };
    out + &it.energy.as_ref().map_or(String::new(), |it| usage::energy(it, room))
}

/// The line that sums the run up.
pub fn summary(it: &LongRun, all: bool) -> String {
    let why = it.no_energy.as_ref().filter(|_| all && it.energy.is_none());
    let why = why.map(|why| wrap("Energy is unknown: ", why));
    it.usage.as_ref().map_or(String::new(), usage::line) + &why.unwrap_or_default()
}
