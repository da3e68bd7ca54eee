//! What the report says about the machine: bindings, each host's load, counters and stacks.

mod bindings;
mod counters;
mod hosts;
mod stacks;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{BINDINGS, METRICS};
use laggard_record::Context;
use laggard_run::labels::{Labels, Place};
use serde::Serialize;

use crate::Report;

pub use counters::{Counter, Region};
pub use hosts::Host;
pub use stacks::Stack;

/// What the kernel and the CPUs told.
#[derive(Clone, Default, Serialize)]
pub struct Machine {
    /// Busiest first.
    pub hosts: Vec<hosts::Host>,
    /// In the order in which they were asked for.
    pub counters: Vec<counters::Counter>,
    /// Most samples first.
    pub stacks: Vec<stacks::Stack>,
    /// Whether a monitor's data were asked for, and so belong in the text.
    #[serde(skip)]
    pub is_joined: bool,
}

impl Machine {
    /// What each host sent and received, over all its networks.
    pub fn network_bytes(&self) -> impl Iterator<Item = Option<u64>> {
        let both = |it: &hosts::Host| [it.network_bytes, it.infiniband_bytes];
        self.hosts.iter().map(move |it| both(it).into_iter().flatten().reduce(u64::saturating_add))
    }
}

/// The counts and stack samples of the processes so far.
#[derive(Default)]
pub(crate) struct Measures(counters::Sums, stacks::Sums);

impl Measures {
    pub fn add(
        &mut self,
        run: &Run,
        process: &str,
        contexts: &[Context],
        places: &[Place],
    ) -> Result<()> {
        self.0.add(run, process, contexts, places)?;
        self.1.add(run, process, contexts, places)
    }

    pub fn finish(self, labels: &Labels, warnings: &mut Vec<String>) -> Machine {
        let (counters, stacks) = (self.0.finish(labels, warnings), self.1.finish(labels));
        Machine { counters, stacks, ..Machine::default() }
    }
}

/// A host's part in a run.
struct Stay<'a> {
    processes: Vec<&'a str>,
    /// From the first start to the last flush, in Unix time.
    period_ns: (u64, u64),
}

/// Completes a report. An imported run has none of these tables.
pub(crate) fn add(report: &mut Report, run: &Run, monitor: Option<&Path>) -> Result<()> {
    let mut stays: BTreeMap<String, Stay> = BTreeMap::new();
    let is_wanted =
        |it: &&String| monitor.is_some() || run.has(&BINDINGS, it) || run.has(&METRICS, it);
    for process in run.processes().iter().filter(is_wanted) {
        let (row, _) = run.process(process)?;
        let (start_ns, end_ns) = row.unix_period();
        let new = Stay { processes: Vec::new(), period_ns: (start_ns, end_ns) };
        let stay = stays.entry(row.host).or_insert(new);
        stay.period_ns = (stay.period_ns.0.min(start_ns), stay.period_ns.1.max(end_ns));
        stay.processes.push(process);
    }
    let has_peers = report.run.threads > Some(1) || report.mpi.iter().any(|job| job.ranks > 1);
    report.warnings.extend(bindings::warning(run, &stays, has_peers)?);
    let hosts = hosts::summarise(run, &stays, monitor, &mut report.warnings)?;
    (report.machine.hosts, report.machine.is_joined) = (hosts, monitor.is_some());
    Ok(())
}
