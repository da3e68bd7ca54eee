//! When a factor becomes a finding, and how much time it may have cost.

use super::{Bottleneck, Diagnosis};
use crate::factors::Factors;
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
        }
    }
}

/// Each cause that shows in a file or in a job, with the seconds at stake.
fn general(factors: &Factors, load: Option<Load>, time_s: f64) -> Vec<(Cause, f64)> {
    let mut found = Vec::new();
    let (processes, busiest) = (f64::from(factors.processes), factors.busiest_share.unwrap_or(0.0));
    let is_lopsided = busiest >= 0.9 || (busiest >= 0.25 && busiest * processes >= 4.0);
    if processes > 1.0 && is_lopsided && factors.bytes() >= MIB {
        found.push((Cause::Imbalance, time_s * (1.0 - 1.0 / (busiest * processes))));
    }
    let posix = &factors.posix;
    if posix.requests >= FEWEST_REQUESTS {
        let (size, small) = (posix.bytes / posix.requests, factors.small_share.unwrap_or(0.0));
        // A few large requests may take nearly all the time, however many small ones there are.
        if size < 64 * KIB {
            found.push((Cause::SmallRequests, time_s * small.max(0.5)));
        }
        let jumps = factors.jumps as f64 / posix.requests as f64;
        if jumps >= 0.5 && size < MIB {
            found.push((Cause::Nonconsecutive, time_s * jumps / 2.0));
        }
    }
    if factors.metadata_share.is_some_and(|it| it >= 0.3) {
        found.push((Cause::Metadata, factors.longest_metadata_s));
    }
    let load = load.unwrap_or_default();
    let busy = |cpu: Option<f64>| cpu.filter(|it| *it >= BUSY_CPU);
    found.extend(busy(load.oss_cpu).map(|cpu| (Cause::BusyStorage, time_s * cpu / 2.0)));
    found.extend(busy(load.mds_cpu).map(|_| (Cause::BusyMetadata, factors.longest_metadata_s)));
    found
}

/// Those that only a file can show.
fn of_file(job: &Job, file: &Bottleneck) -> Vec<(Cause, f64)> {
    let Bottleneck { factors, time_s, .. } = file;
    let mut found = general(factors, file.server_load, *time_s);
    if let (Some(layout), Some(crowd)) = (job.layouts.get(&file.file), factors.ranks_per_target) {
        let is_widest = layout.available.is_some_and(|all| layout.targets.len() >= all as usize);
        let for_each = factors.bytes() / layout.targets.len() as u64;
        if crowd >= 16.0 && for_each >= 64 * MIB {
            found.push(match is_widest {
                true => (Cause::Contention, time_s / 4.0),
                false => (Cause::Striping, time_s * (1.0 - 4.0 / crowd)),
            });
        } else if layout.targets.len() == 1 && !is_widest && for_each >= 16 << 30 {
            found.push((Cause::Striping, time_s / 2.0));
        }
    }
    let posix = &factors.posix;
    let is_small = posix.requests >= FEWEST_REQUESTS && posix.bytes / posix.requests < MIB;
    // Standard output and the like are no file that ranks could open together.
    let is_shared = factors.processes >= 4 && !file.path.starts_with('<');
    let is_spread = factors.busiest_share.is_none_or(|it| it < 0.5);
    if is_shared && is_spread && is_small && factors.collective_share.is_none_or(|it| it < 0.5) {
        found.push((Cause::Independent, time_s / 2.0));
    }
    if let Some(advice) = file.hints.as_ref().filter(|it| !it.in_use) {
        // Hints also change the exchanges inside MPI-IO's calls, which the sweep does not see.
        let is_own = |it: &&Record| it.file == file.file && it.interface == Interface::MpiIo;
        let bytes = sum(job.records.iter().filter(is_own).map(Record::bytes)) as f64;
        found.push((Cause::Hints, bytes / advice.own_bandwidth - bytes / advice.bandwidth));
    }
    found
}

/// Other jobs' traffic counts if it is most of the targets', and enough to keep one busy.
fn traffic(job: &Job, diagnosis: &Diagnosis) -> Option<(Cause, f64)> {
    const BUSY_TARGET: f64 = 100e6;
    let (load, factors) = (diagnosis.server_load?, &diagnosis.factors);
    let all = load.bytes_read? as f64 + load.bytes_written? as f64;
    let others = all - factors.bytes() as f64;
    let rate = others / job.run_time_s.max(1.0) / f64::from(factors.targets?);
    (others >= all / 2.0 && rate >= BUSY_TARGET && !job.is_partial)
        .then(|| (Cause::Traffic, diagnosis.io_time_s * others / all / 2.0))
}

/// `time_of` gives the part of the I/O time that a file covers.
pub fn findings(
    job: &Job,
    diagnosis: &Diagnosis,
    time_of: &dyn Fn(&FileId) -> f64,
) -> Vec<Finding> {
    let Diagnosis { factors, bottlenecks, io_time_s, .. } = diagnosis;
    let mut seen: Vec<_> = (bottlenecks.iter().enumerate())
        .flat_map(|(at, file)| of_file(job, file).into_iter().map(move |(cause, s)| (cause, s, at)))
        .collect();
    seen.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut all: Vec<Finding> = Vec::new();
    for (cause, time_s, file) in seen.into_iter().filter(|it| it.1 > 0.0) {
        match all.iter_mut().find(|it| it.cause == cause) {
            Some(found) => {
                found.files.push(file);
                found.time_s += time_s;
            }
            None => all.push(Finding { cause, files: vec![file], time_s }),
        }
    }

    let whole = Factors { processes: job.nprocs, ..factors.clone() };
    let mut of_job = general(&whole, diagnosis.server_load, *io_time_s);
    of_job.extend(traffic(job, diagnosis));
    for (at, slow) in diagnosis.slow_targets.iter().enumerate() {
        let is_crowded = slow.load * 2.0 > slow.slowdown;
        let cause = if is_crowded { Cause::CrowdedTarget(at) } else { Cause::SlowTarget(at) };
        // A target that hides behind a slower one would hold the job up next.
        let time_s = slow.ids.iter().map(time_of).sum::<f64>().max(slow.mean_s.min(*io_time_s));
        of_job.push((cause, time_s * (1.0 - 1.0 / slow.slowdown)));
    }
    // Naming files says more, unless they are a small part of it.
    for (cause, time_s) in of_job {
        all.retain(|it| it.cause != cause || it.time_s >= time_s / 2.0);
        if all.iter().all(|it| it.cause != cause) {
            all.push(Finding { cause, files: Vec::new(), time_s });
        }
    }
    all.iter_mut().for_each(|it| it.time_s = it.time_s.min(job.run_time_s));
    all.retain(|it| it.time_s > (OF_IO * io_time_s).max(OF_RUN * job.run_time_s));
    all.sort_by(|a, b| b.time_s.total_cmp(&a.time_s));
    all
}
