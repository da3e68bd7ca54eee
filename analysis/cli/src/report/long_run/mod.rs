//! What the owner of a long run wants to know: what it used, its anomalies, and its checkpoints.

mod anomalies;
mod energy;
mod incidents;
mod page;
mod presence;
mod usage;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::Process;
use serde::Serialize;

use super::Report;
use crate::checkpoint::measured::{self, Measured};
pub use page::sections;

#[derive(Clone, Default, Serialize)]
pub struct LongRun {
    /// `None` for a run that does not say, such as an imported one.
    usage: Option<usage::Usage>,
    energy: Option<energy::Energy>,
    /// Why `energy` is `None`, or lacks some hosts.
    no_energy: Option<String>,
    triggered: Option<anomalies::Triggered>,
    checkpoints: Vec<Measured>,
}

/// The name of a process's files, and its row.
type Rows<'a> = [(&'a String, Process)];

/// Completes a report that has its hosts.
pub fn add(report: &mut Report, run: &Run) -> Result<()> {
    let rows = run.processes().iter().map(|name| Ok((name, run.process(name)?.0)));
    let rows: Vec<_> = rows.collect::<Result<_>>()?;
    let energy = energy::of(run, &rows, &mut report.warnings)?;
    report.long_run = LongRun {
        usage: usage::of(run, &rows, report, energy.as_ref().map(|it| it.all.joules))?,
        energy,
        no_energy: rows.iter().find_map(|(_, row)| row.no_energy.clone()),
        triggered: anomalies::of(run, &rows, report)?,
        checkpoints: measured::marked(run)?.levels,
    };
    Ok(())
}

/// The tables for the text report, each after an empty line, in about `room` lines unless `all`.
pub fn text(it: &LongRun, all: bool, room: usize) -> String {
    let mut out = it.triggered.as_ref().map_or(String::new(), |it| anomalies::text(it, all, room));
    if !it.checkpoints.is_empty() && (all || room >= out.lines().count() + it.checkpoints.len() + 2)
    {
        out += &format!("\n{}", measured::table(&it.checkpoints));
    }
    let room = if all { usize::MAX } else { room.saturating_sub(out.lines().count()).min(5) };
    out + &it.energy.as_ref().map_or(String::new(), |it| energy::table(it, room))
}

/// The line that sums the run up.
pub fn summary(it: &LongRun, all: bool) -> String {
    let why = it.no_energy.as_ref().filter(|_| all && it.energy.is_none());
    let why = why.map(|why| crate::terminal::wrap("Energy is unknown: ", why));
    it.usage.as_ref().map_or(String::new(), usage::line) + &why.unwrap_or_default()
}
