//! The one warning, if any, about threads that shared a CPU, migrated or were unbound.
//!
//! Each needs evidence that it can matter: a thread that mostly sleeps may run where it likes.

use std::collections::BTreeMap;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{BINDINGS, Binding, CPUS};
use laggard_record::Cpu;
use laggard_sensors::parse_cpu_list;
use laggard_words::{plural, shorten};

use super::Stay;

/// Threads that ran for less are left out.
const LEAST_RUNNING_NS: u64 = 50_000_000;
/// A thread was kept from its CPU if it queued for this share of the time that it ran.
const QUEUED_SHARE: f64 = 0.25;
/// A busy thread migrates if it moves this often in all, and for each second that it runs.
const MIGRATIONS: u64 = 50;

#[derive(Default)]
struct Findings {
    /// The most threads that took turns on one set of CPUs, and that set.
    sharing: Option<(usize, String)>,
    migrating: u64,
    unbound: u64,
}

pub(super) fn warning(
    run: &Run,
    stays: &BTreeMap<String, Stay>,
    has_peers: bool,
) -> Result<Option<String>> {
    let mut findings = Findings::default();
    for stay in stays.values() {
        let mut threads = Vec::new();
        for process in &stay.processes {
            let rows = run.read(&BINDINGS, process)?.into_iter();
            threads.extend(rows.filter(|row| row.running_ns >= Some(LEAST_RUNNING_NS)));
        }
        findings.add(&threads, &run.read(&CPUS, stay.processes[0])?);
    }
    Ok(findings.warning(has_peers))
}

impl Findings {
    /// Takes the threads of one host.
    fn add(&mut self, threads: &[Binding], host: &[Cpu]) {
        let mut by_set: BTreeMap<&str, Vec<&Binding>> = BTreeMap::new();
        for thread in threads {
            thread.cpus.as_ref().inspect(|list| by_set.entry(list).or_default().push(thread));
        }
        for (list, threads) in by_set {
            let cpus = parse_cpu_list(list);
            let allowed = host.iter().filter(|cpu| cpus.binary_search(&cpu.cpu).is_ok());
            let nodes: Vec<u32> = allowed.filter_map(|cpu| cpu.node).collect();
            if nodes.iter().any(|node| *node != nodes[0]) {
                self.unbound += threads.len() as u64;
            }
            let queued: Vec<_> = threads.iter().filter(|thread| was_queued(thread)).collect();
            let beside = |one: &Binding| {
                let middle = one.start_ns.midpoint(one.end_ns);
                queued.iter().filter(|it| (it.start_ns..=it.end_ns).contains(&middle)).count()
            };
            let together = queued.iter().map(|thread| beside(thread)).max().unwrap_or(0);
            // More threads than the whole host has CPUs is no fault of their binding.
            if together > cpus.len() && cpus.len() < host.len() {
                self.sharing = self.sharing.take().max(Some((together, list.into())));
            } else if (2..).contains(&cpus.len()) && threads.len() <= cpus.len() {
                self.migrating += threads.iter().filter(|it| migrates(it)).count() as u64;
            }
        }
    }

    fn warning(&self, has_peers: bool) -> Option<String> {
        const BIND: &str = "bind threads to cores";
        if let Some((threads, list)) = &self.sharing {
            let noun = if list.contains([',', '-']) { "CPUs" } else { "CPU" };
            let list = shorten(list, 12);
            return Some(format!(
                "{threads} threads took turns on {noun} {list}; bind each to its own"
            ));
        }
        let [migrating, unbound] = [self.migrating, self.unbound].map(|n| plural(n, "thread"));
        match self {
            _ if !has_peers => None,
            Self { migrating: 1.., .. } => {
                Some(format!("{migrating} kept migrating between CPUs; {BIND}"))
            }
            Self { unbound: 1.., .. } => {
                Some(format!("{unbound} ran unbound across NUMA nodes; {BIND}"))
            }
            _ => None,
        }
    }
}

fn was_queued(thread: &Binding) -> bool {
    let times = thread.queued_ns.zip(thread.running_ns);
    times.is_some_and(|(queued, running)| queued as f64 >= QUEUED_SHARE * running as f64)
}

fn migrates(thread: &Binding) -> bool {
    let (Some(moves), Some(running_ns)) = (thread.migrations, thread.running_ns) else {
        return false;
    };
    let ready_ns = running_ns.saturating_add(thread.queued_ns.unwrap_or(0));
    let is_busy = ready_ns >= thread.end_ns.saturating_sub(thread.start_ns) / 2;
    is_busy && moves as f64 >= MIGRATIONS as f64 * (running_ns as f64 / 1e9).max(1.0)
}
