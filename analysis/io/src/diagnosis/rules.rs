//! When a factor becomes a finding, and how much time it may have cost.

use super::{Bottleneck, Diagnosis};
use crate::factors::{Calls, Factors};
use crate::lmt::Load;
use crate::{FileId, Interface, Job, Record, sum};

/// A finding must concern this share of the I/O time, and that one of the run time.
const OF_IO: f64 = 0.1;
const OF_RUN: f64 = 0.01;
/// With fewer requests, their kind does not matter.
const FEWEST_REQUESTS: u64 = 100;
const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const BUSY_CPU: f64 = 0.75;
/// A library always adds a little. Its own time is a cause from this share of its calls' time.
const BETWEEN_LAYERS: f64 = 1.0 / 3.0;
/// I/O that takes this share of a run gets a finding, even if nothing about it is amiss.
const DOMINATES: f64 = 1.0 / 3.0;

/// Why I/O was slow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A storage target took longer than others with no more to do. It has this place in the list.
    SlowTarget(usize),
    /// The same, but the job gave it more to do.
    CrowdedTarget(usize),
    /// One rank moved most of the bytes.
    Imbalance,
    /// A large file lies on too few targets.
    Striping,
    /// Many ranks share each target, and there are no more.
    Contention,
    /// Most requests are small.
    SmallRequests,
    /// Most requests jump.
    Nonconsecutive,
    /// Many ranks make small requests to one file, each by itself.
    Independent,
    /// Opening, seeking and asking took much of the time.
    Metadata,
    /// The storage servers' CPUs were busy.
    BusyStorage,
    /// The metadata server's were.
    BusyMetadata,
    /// Most of the targets' traffic was not this file's.
    Traffic,
    /// Other hints were faster.
    Hints,
    /// MPI-IO, HDF5 or PnetCDF took much longer than the calls that it made.
    BetweenLayers,
    /// A library read, in order to write pieces with gaps between them.
    Sieving,
    /// I/O took much of the run, and for none of those causes.
    Volume,
}

/// A cause, and where it was seen.
#[derive(Clone, Debug)]
pub struct Finding {
    /// Which.
    pub cause: Cause,
    /// Places among the bottlenecks, the worst first. With none it is about the whole job.
    pub files: Vec<usize>,
    /// A rough upper estimate of the time that it cost. Those of several findings overlap.
    pub time_s: f64,
    /// The requests in which it shows, of its worst file or of the job, if it is in the requests.
    pub calls: Option<Calls>,
}

impl Cause {
    /// Its name in JSON and in a store.
    pub fn name(self) -> &'static str {
        match self {
            Self::SlowTarget(_) => "slow-target",
            Self::CrowdedTarget(_) => "crowded-target",
            Self::Imbalance => "imbalance",
            Self::Striping => "striping",
            Self::Contention => "contention",
            Self::SmallRequests => "small-requests",
            Self::Nonconsecutive => "nonconsecutive",
            Self::Independent => "independent",
            Self::Metadata => "metadata",
            Self::BusyStorage => "busy-storage",
            Self::BusyMetadata => "busy-metadata",
            Self::Traffic => "traffic",
            Self::Hints => "hints",
            Self::BetweenLayers => "between-layers",
            Self::Sieving => "sieving",
            Self::Volume => "volume",
        }
    }
}

impl Finding {
    fn new(cause: Cause, time_s: f64) -> Self {
        Self { cause, files: Vec::new(), time_s, calls: None }
    }

    /// `stake` gives the share of their time that some calls may have lost to the cause, if they have
    /// it. Each kind of call answers only for its own part of `time_s`.
    fn in_calls(
        cause: Cause,
        factors: &Factors,
        time_s: f64,
        stake: impl Fn(&Calls) -> Option<f64>,
    ) -> Option<Self> {
        let stakes = || factors.calls.iter().filter_map(|it| Some((it, stake(it)?)));
        let share: f64 = stakes().map(|(calls, stake)| calls.time_share * stake).sum();
        Some(Self { calls: Some(*stakes().next()?.0), ..Self::new(cause, time_s * share) })
    }
}

fn lopsided(calls: &Calls, processes: u32) -> Option<f64> {
    let (processes, busiest) = (f64::from(processes), calls.busiest_share());
    let is_lopsided = busiest >= 0.9 || (busiest >= 0.25 && busiest * processes >= 4.0);
    (processes > 1.0 && is_lopsided && calls.side.bytes >= MIB)
        .then(|| 1.0 - 1.0 / (busiest * processes))
}

fn are_many_below(calls: &Calls, bytes: u64) -> bool {
    calls.side.requests >= FEWEST_REQUESTS && calls.side.mean_bytes() < bytes
}

/// A few large requests may take nearly all the time, however many small ones there are.
fn small(calls: &Calls) -> Option<f64> {
    // Stdio gathers its requests, which are then small only by the cost of a call.
    let bytes = if calls.interface == Interface::Stdio { 4 * KIB } else { 64 * KIB };
    let tiny = calls.side.up_to_1kib() as f64 / calls.side.requests as f64;
    are_many_below(calls, bytes).then(|| tiny.clamp(0.5, 1.0))
}

fn jumping(calls: &Calls) -> Option<f64> {
    let jumps = calls.jumps as f64 / calls.side.requests as f64;
    // A read at the end of a file begins where the last began, and has not jumped.
    (are_many_below(calls, MIB) && calls.side.mean_bytes() > 0 && jumps >= 0.5)
        .then_some(jumps / 2.0)
}

/// The seconds that a file or a job took.
struct Times {
    /// In the highest layer, and in the lowest.
    called_s: f64,
    storage_s: f64,
    /// Those that sharing out the calls to the storage would shorten.
    serial_s: f64,
}

/// Each cause that shows in a file or in a job.
fn general(factors: &Factors, load: Option<Load>, times: Times) -> Vec<Finding> {
    let Times { called_s: time_s, storage_s, serial_s } = times;
    let sieves = |it: &Calls| factors.are_for_sieving(it);
    let in_calls = [
        (
            Cause::Imbalance,
            serial_s,
            &(|it: &Calls| lopsided(it, factors.processes)) as &dyn Fn(&Calls) -> _,
        ),
        (Cause::SmallRequests, storage_s, &|it| small(it).filter(|_| !sieves(it))),
        (Cause::Nonconsecutive, storage_s, &|it| jumping(it).filter(|_| !sieves(it))),
        (Cause::Sieving, storage_s, &|it| sieves(it).then_some(1.0)),
    ];
    let in_calls =
        in_calls.map(|(cause, time_s, stake)| Finding::in_calls(cause, factors, time_s, stake));
    let mut found: Vec<_> = in_calls.into_iter().flatten().collect();
    if time_s - storage_s >= BETWEEN_LAYERS * time_s {
        let calls = factors.library_calls.first().copied();
        found.push(Finding { calls, ..Finding::new(Cause::BetweenLayers, time_s - storage_s) });
    }
    if factors.metadata_share.is_some_and(|it| it >= 0.3) {
        found.push(Finding::new(Cause::Metadata, factors.longest_metadata_s));
    }
    let load = load.unwrap_or_default();
    let busy = |cpu: Option<f64>| cpu.filter(|it| *it >= BUSY_CPU);
    found.extend(
        busy(load.oss_cpu).map(|cpu| Finding::new(Cause::BusyStorage, storage_s * cpu / 2.0)),
    );
    found.extend(
        busy(load.mds_cpu).map(|_| Finding::new(Cause::BusyMetadata, factors.longest_metadata_s)),
    );
    found
}

/// Those that only a file can show.
fn of_file(job: &Job, file: &Bottleneck) -> Vec<Finding> {
    let Bottleneck { factors, time_s, storage_time_s, .. } = file;
    // Where one rank stores a file for all, the exchange with it is serial too.
    let times = Times { called_s: *time_s, storage_s: *storage_time_s, serial_s: *time_s };
    let mut found = general(factors, file.server_load, times);
    if let (Some(layout), Some(crowd)) = (job.layouts.get(&file.file), factors.ranks_per_target) {
        let is_widest = layout.available.is_some_and(|all| layout.targets.len() >= all as usize);
        let for_each = factors.bytes() / layout.targets.len() as u64;
        if crowd >= 16.0 && for_each >= 64 * MIB {
            found.push(match is_widest {
                true => Finding::new(Cause::Contention, storage_time_s / 4.0),
                false => Finding::new(Cause::Striping, time_s * (1.0 - 4.0 / crowd)),
            });
        } else if layout.targets.len() == 1 && !is_widest && for_each >= 16 << 30 {
            found.push(Finding::new(Cause::Striping, time_s / 2.0));
        }
    }
    // Standard output and the like are no file that ranks could open together.
    let is_shared = factors.processes >= 4 && !file.path.starts_with('<');
    let is_spread = factors.busiest_share.is_none_or(|it| it < 0.5);
    if is_shared && is_spread && !factors.is_collective() {
        let stake = |it: &Calls| are_many_below(it, MIB).then_some(0.5);
        found.extend(Finding::in_calls(Cause::Independent, factors, *time_s, stake));
    }
    if let Some(advice) = file.hints.as_ref().filter(|it| !it.in_use) {
        let is_own = |it: &&Record| it.file == file.file && it.interface == Interface::MpiIo;
        let bytes = sum(job.records.iter().filter(is_own).map(Record::bytes)) as f64;
        found.push(Finding::new(
            Cause::Hints,
            bytes / advice.own_bandwidth - bytes / advice.bandwidth,
        ));
    }
    found
}

/// Other jobs' traffic counts if it is most of the targets', and enough to keep one busy.
fn traffic(job: &Job, diagnosis: &Diagnosis) -> Option<Finding> {
    const BUSY_TARGET: f64 = 100e6;
    let (load, factors) = (diagnosis.server_load?, &diagnosis.factors);
    let all = load.bytes_read? as f64 + load.bytes_written? as f64;
    let others = all - factors.bytes() as f64;
    let rate = others / job.run_time_s.max(1.0) / f64::from(factors.targets?);
    (others >= all / 2.0 && rate >= BUSY_TARGET && !job.lacks_records)
        .then(|| Finding::new(Cause::Traffic, diagnosis.storage_time_s * others / all / 2.0))
}

/// `time_of` gives the part of the I/O time that a file covers.
pub fn findings(
    job: &Job,
    diagnosis: &Diagnosis,
    time_of: &dyn Fn(&FileId) -> f64,
) -> Vec<Finding> {
    let Diagnosis { factors, bottlenecks, io_time_s, storage_time_s, .. } = diagnosis;
    let at_file = |at| move |found| Finding { files: vec![at], ..found };
    let mut seen: Vec<_> = (bottlenecks.iter().enumerate())
        .flat_map(|(at, file)| of_file(job, file).into_iter().map(at_file(at)))
        .collect();
    seen.sort_by(|a, b| b.time_s.total_cmp(&a.time_s));
    let mut all: Vec<Finding> = Vec::new();
    for next in seen.into_iter().filter(|it| it.time_s > 0.0) {
        match all.iter_mut().find(|it| it.cause == next.cause) {
            Some(found) => {
                found.files.extend(next.files);
                found.time_s += next.time_s;
            }
            None => all.push(next),
        }
    }

    let whole = Factors { processes: job.nprocs, ..factors.clone() };
    let (called_s, storage_s) = (*io_time_s, *storage_time_s);
    let mut of_job =
        general(&whole, diagnosis.server_load, Times { called_s, storage_s, serial_s: storage_s });
    // What the lower layer lacks would look like the upper one's own time.
    of_job.retain(|it| it.cause != Cause::BetweenLayers || !job.lacks_records);
    // Over the whole job, such reads may be the program's own, of other files.
    of_job.retain(|it| it.cause != Cause::Sieving);
    of_job.extend(traffic(job, diagnosis));
    for (at, slow) in diagnosis.slow_targets.iter().enumerate() {
        let is_crowded = slow.load * 2.0 > slow.slowdown;
        let cause = if is_crowded { Cause::CrowdedTarget(at) } else { Cause::SlowTarget(at) };
        // A target that hides behind a slower one would hold the job up next.
        let time_s = slow.ids.iter().map(time_of).sum::<f64>().max(slow.mean_s.min(*io_time_s));
        of_job.push(Finding::new(cause, time_s * (1.0 - 1.0 / slow.slowdown)));
    }
    // Naming files says more, unless they are a small part of it.
    for found in of_job {
        all.retain(|it| it.cause != found.cause || it.time_s >= found.time_s / 2.0);
        if all.iter().all(|it| it.cause != found.cause) {
            all.push(found);
        }
    }
    all.iter_mut().for_each(|it| it.time_s = it.time_s.min(job.run_time_s));
    all.retain(|it| it.time_s > (OF_IO * io_time_s).max(OF_RUN * job.run_time_s));
    all.sort_by(|a, b| b.time_s.total_cmp(&a.time_s));
    if all.is_empty() && *io_time_s > DOMINATES * job.run_time_s {
        let calls = factors.library_calls.iter().chain(&factors.calls);
        let calls = calls.copied().reduce(|a, b| if b.longest_s > a.longest_s { b } else { a });
        all.push(Finding { calls, ..Finding::new(Cause::Volume, io_time_s.min(job.run_time_s)) });
    }
    all
}
