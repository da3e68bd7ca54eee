//! The load on each host during a run, from the run's own metrics or from a monitor's.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use laggard_config::job::host_label;
use laggard_dump::Run;
use laggard_dump::tables::{METRICS, Metrics};
use laggard_units::percent;
use laggard_words::{plural, shorten};
use serde::Serialize;

use super::Stay;

/// Steal or memory pressure gets a warning from this share of the time, if it is `LEAST_NS` or more.
const WORTH_A_WARNING: f64 = 0.1;
const LEAST_NS: f64 = 1e9;

/// The load on one host during the run, from any program.
#[derive(Clone, Serialize)]
pub struct Host {
    /// Its name.
    pub host: String,
    /// Whether the figures are from the `run` or a `monitor`.
    pub source: &'static str,
    /// How much of its part in the run they cover.
    pub covered_ns: u64,
    /// The share of CPU time that was used.
    pub busy: Option<f64>,
    /// The share that the hypervisor took.
    pub steal: Option<f64>,
    /// The mean.
    pub frequency_hz: Option<u64>,
    /// The share of the time in which some task waited for a CPU.
    pub cpu_pressure: Option<f64>,
    /// For memory.
    pub memory_pressure: Option<f64>,
    /// For I/O.
    pub io_pressure: Option<f64>,
    /// Of memory.
    pub least_available_bytes: Option<u64>,
    /// Read and written.
    pub disk_bytes: Option<u64>,
    /// Received and sent.
    pub network_bytes: Option<u64>,
    /// Likewise.
    pub infiniband_bytes: Option<u64>,
}

/// A figure's sum, and the sum of what it is a share of, over the periods that have it.
#[derive(Default)]
struct Sum(Option<(f64, f64)>);

impl Sum {
    fn share(&self) -> Option<f64> {
        self.0.filter(|(_, whole)| *whole > 0.0).map(|(part, whole)| part / whole)
    }

    fn total(&self) -> Option<u64> {
        self.0.map(|(total, _)| total.round() as u64)
    }
}

#[derive(Default)]
struct Sums {
    covered_ns: u64,
    /// How far the periods so far reach, so that two monitors of one host count once.
    reached_ns: u64,
    least_available_bytes: Option<u64>,
    figures: [Sum; 9],
}

impl Sums {
    /// A period that lies partly in the run counts in proportion.
    fn add(&mut self, row: &Metrics, (start_ns, end_ns): (u64, u64)) {
        let until_ns = row.start_unix_ns.saturating_add(row.duration_ns).min(end_ns);
        let inside_ns =
            until_ns.saturating_sub(row.start_unix_ns.max(start_ns).max(self.reached_ns));
        if inside_ns == 0 {
            return;
        }
        (self.covered_ns, self.reached_ns) = (self.covered_ns + inside_ns, until_ns);
        self.least_available_bytes =
            self.least_available_bytes.into_iter().chain(row.available_bytes).min();
        let sum = |parts: &[Option<u64>]| parts.iter().map(|it| Some((*it)? as f64)).sum();
        let cpu: Option<f64> =
            sum(&[row.user_ns, row.system_ns, row.idle_ns, row.iowait_ns, row.steal_ns]);
        let time = row.duration_ns as f64;
        let figures: [(Option<f64>, Option<f64>); 9] = [
            (sum(&[row.user_ns, row.system_ns]), cpu),
            (sum(&[row.steal_ns]), cpu),
            (row.frequency_hz.map(|hz| hz as f64 * time), Some(time)),
            (sum(&[row.cpu_pressure_ns]), Some(time)),
            (sum(&[row.memory_pressure_ns]), Some(time)),
            (sum(&[row.io_pressure_ns]), Some(time)),
            (sum(&[row.disk_read_bytes, row.disk_written_bytes]), Some(time)),
            (sum(&[row.network_received_bytes, row.network_sent_bytes]), Some(time)),
            (sum(&[row.infiniband_received_bytes, row.infiniband_sent_bytes]), Some(time)),
        ];
        let weight = inside_ns as f64 / time;
        for (Sum(sum), (part, whole)) in self.figures.iter_mut().zip(figures) {
            if let Some((part, whole)) = part.zip(whole) {
                let sum = sum.get_or_insert_default();
                *sum = (sum.0 + weight * part, sum.1 + weight * whole);
            }
        }
    }
}

/// A host's load, from the files `names` of `from`, which are in order of time.
fn load(
    from: &Run,
    names: &[&str],
    host: &str,
    stay: &Stay,
    source: &'static str,
) -> Result<Option<Host>> {
    let mut sums = Sums::default();
    for name in names {
        for row in from.rows(&METRICS, name)? {
            let row = row?;
            if row.host != host || row.start_unix_ns > stay.period_ns.1 {
                break;
            }
            sums.add(&row, stay.period_ns);
        }
    }
    let [busy, steal, frequency, cpu, memory, io, disk, network, infiniband] = sums.figures;
    Ok((sums.covered_ns > 0).then(|| Host {
        host: host.into(),
        source,
        covered_ns: sums.covered_ns,
        busy: busy.share(),
        steal: steal.share(),
        frequency_hz: frequency.share().map(|hz| hz.round() as u64),
        cpu_pressure: cpu.share(),
        memory_pressure: memory.share(),
        io_pressure: io.share(),
        least_available_bytes: sums.least_available_bytes,
        disk_bytes: disk.total(),
        network_bytes: network.total(),
        infiniband_bytes: infiniband.total(),
    }))
}

/// Busiest first.
pub(super) fn summarise(
    run: &Run,
    stays: &BTreeMap<String, Stay>,
    monitor: Option<&Path>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Host>> {
    let open = |path: &Path| {
        let files = laggard_run::monitor::files(path).with_context(|| {
            format!("{} is not a directory of `laggard monitor`", path.display())
        })?;
        anyhow::Ok((Run::open(path)?, files))
    };
    let monitor = monitor.map(open).transpose()?;
    let (mut hosts, mut unmonitored) = (Vec::new(), Vec::new());
    for (host, stay) in stays {
        let mut found = None;
        if let Some((monitor, files)) = &monitor {
            let label = host_label(host);
            let names: Vec<&str> =
                files.iter().filter(|it| it.1 == label).map(|it| &*it.0).collect();
            found = load(monitor, &names, host, stay, "monitor")?;
            unmonitored.extend(found.is_none().then_some(host));
        }
        if found.is_none() {
            let mut names = stay.processes.clone();
            names.retain(|name| run.has(&METRICS, name));
            let start = |name| Some(run.rows(&METRICS, name).ok()?.next()?.ok()?.start_unix_ns);
            names.sort_by_cached_key(|&name| start(name));
            found = load(run, &names, host, stay, "run")?;
        }
        hosts.extend(found);
    }
    if let [first, others @ ..] = &unmonitored[..] {
        let others = match others.len() {
            0 => String::new(),
            count => format!(" or {}", plural(count as u64, "other host")),
        };
        warnings.push(format!("the monitor has nothing on {first}{others} during this run"));
    }
    let worst = |figure: fn(&Host) -> Option<f64>| {
        let shares = hosts.iter().filter_map(|host| Some((host, figure(host)?)));
        shares
            .filter(|(host, share)| {
                *share >= WORTH_A_WARNING && share * host.covered_ns as f64 >= LEAST_NS
            })
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(host, share)| (shorten(&host.host, 20), percent(share)))
    };
    if let Some((host, share)) = worst(|host| host.steal) {
        warnings.push(format!("the hypervisor took {share} of the CPU time of {host}"));
    }
    if let Some((host, share)) = worst(|host| host.memory_pressure) {
        warnings.push(format!("tasks on {host} waited for memory {share} of the time"));
    }
    hosts.sort_by(|a, b| b.busy.unwrap_or(0.0).total_cmp(&a.busy.unwrap_or(0.0)));
    Ok(hosts)
}
