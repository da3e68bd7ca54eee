//! What the owner of a long run wants to know: what it used, its anomalies, and its checkpoints.

mod anomalies;
mod energy;
mod incidents;

mod presence;
mod usage;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::Process;
use serde::Serialize;

use crate::Report;
use crate::checkpoints::{self, Measured};
pub use anomalies::Triggered;
pub use energy::{Energy, Part};
pub use incidents::Incident;
pub use usage::Usage;

/// What a job used, its anomalies and its checkpoints.
#[derive(Clone, Default, Serialize)]
pub struct LongRun {
    /// `None` for a run that does not say, such as an imported one.
    pub usage: Option<usage::Usage>,
    /// `None` if no host had a sensor.
    pub energy: Option<energy::Energy>,
    /// Why `energy` is `None`, or lacks some hosts.
    pub no_energy: Option<String>,
    /// `None` in other modes.
    pub triggered: Option<anomalies::Triggered>,
    /// The levels that the program marked, cheapest first.
    pub checkpoints: Vec<Measured>,
}

/// The name of a process's files, and its row.
type Rows<'a> = [(&'a String, Process)];

/// Completes a report that has its hosts.
pub(crate) fn add(report: &mut Report, run: &Run) -> Result<()> {
    let rows = run.processes().iter().map(|name| Ok((name, run.process(name)?.0)));
    let rows: Vec<_> = rows.collect::<Result<_>>()?;
    let energy = energy::of(run, &rows, &mut report.warnings)?;
    report.long_run = LongRun {
        usage: usage::of(run, &rows, report, energy.as_ref().map(|it| it.all.joules))?,
        energy,
        no_energy: rows.iter().find_map(|(_, row)| row.no_energy.clone()),
        triggered: anomalies::of(run, &rows, report)?,
        checkpoints: checkpoints::marked(run)?.levels,
    };
    Ok(())
}
