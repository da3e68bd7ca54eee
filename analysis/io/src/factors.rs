//! What may have made the I/O of a file, or of a whole job, slow.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::{FileId, Interface, Job, Record, Side, share, sum};

/// Shares run from 0 to 1, and whatever is not known is `None`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Factors {
    /// Each byte once.
    pub bytes_read: u64,
    /// The same.
    pub bytes_written: u64,
    /// The calls that moved them.
    pub reads: u64,
    /// The same.
    pub writes: u64,
    /// Of POSIX's requests, those of at most 1 KiB.
    pub small_share: Option<f64>,
    /// Those of at most 1 MiB.
    pub up_to_1mib_share: Option<f64>,
    /// Those that did not begin where the one before ended.
    pub nonconsecutive_share: Option<f64>,
    /// Those that opened it.
    pub processes: u32,
    /// How many storage targets hold it.
    pub targets: Option<u32>,
    /// The one over the other.
    pub ranks_per_target: Option<f64>,
    /// Of MPI-IO's requests, the collective ones. `None` without any.
    pub collective_share: Option<f64>,
    /// The time in calls that move no data, summed over processes.
    pub metadata_s: f64,
    /// That, of the time in all calls.
    pub metadata_share: Option<f64>,
    /// The rank that moved most. Of a shared record, only the slowest rank's bytes are known.
    pub busiest_rank: Option<u32>,
    /// What it moved.
    pub busiest_bytes: u64,
    /// That, of all bytes.
    pub busiest_share: Option<f64>,
    /// POSIX's reads and writes together.
    #[serde(skip)]
    pub posix: Side,
    /// Of those, the ones that are not consecutive and not a process's first.
    #[serde(skip)]
    pub jumps: u64,
    /// The most time that one process spent on metadata.
    #[serde(skip)]
    pub longest_metadata_s: f64,
    /// How often it was opened.
    #[serde(skip)]
    pub opens: u64,
}

/// A job's records, with those of each file together.
pub struct Files<'a>(Vec<&'a Record>);

impl<'a> Files<'a> {
    /// Sorts them.
    pub fn of(job: &'a Job) -> Self {
        let mut records: Vec<_> = job.records.iter().collect();
        records.sort_by_key(|it| it.file);
        Self(records)
    }

    /// Every record.
    pub fn all(&self) -> &[&'a Record] {
        &self.0
    }

    /// Each file's records.
    pub fn each(&self) -> impl Iterator<Item = &[&'a Record]> {
        self.0.chunk_by(|a, b| a.file == b.file)
    }

    /// One file's.
    pub fn get(&self, file: FileId) -> &[&'a Record] {
        let rest = &self.0[self.0.partition_point(|it| it.file < file)..];
        &rest[..rest.partition_point(|it| it.file == file)]
    }

    /// How the files with most of the bytes are shared: `N-1` by all processes, `N-N` one each,
    /// `N-M` between those, and `1-1` if one process does nearly all. `None` without bytes.
    pub fn pattern(&self, job: &Job) -> Option<&'static str> {
        let (counts, mut private) = (job.counts_once(), FxHashMap::<u32, f64>::default());
        let (mut by_all, mut by_some) = (0.0, 0.0);
        let moves = |it: &&Record| counts(it) && it.bytes() > 0;
        // Without MPI, the processes that moved anything stand for the ranks.
        let among = |records: &[&Record]| match job.nprocs {
            1 => users(job, records.iter().copied().filter(moves)),
            _ => processes(job, records),
        };
        let all = if job.nprocs == 1 { among(self.all()) } else { job.nprocs };
        for records in self.each() {
            let Some(first) = records.iter().copied().find(moves) else { continue };
            let bytes = sum(records.iter().filter(|it| counts(it)).map(|it| it.bytes())) as f64;
            match among(records) {
                1 => *private.entry(job.user_of(first)).or_default() += bytes,
                some if some < all => by_some += bytes,
                _ => by_all += bytes,
            }
        }
        let most = private.values().copied().fold(0.0, f64::max);
        let alone = match private.values().filter(|it| **it * 16.0 >= most).count() {
            1 => "1-1",
            some if some * 10 < all as usize * 9 => "N-M",
            _ => "N-N",
        };
        let kinds = [(private.values().sum(), alone), (by_some, "N-M"), (by_all, "N-1")];
        let kinds = kinds.into_iter().filter(|(bytes, _)| *bytes > 0.0);
        kinds.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
    }
}

fn users<'a>(job: &Job, records: impl Iterator<Item = &'a Record>) -> u32 {
    records.map(|it| job.user_of(it)).collect::<FxHashSet<_>>().len() as u32
}

/// How many ranks these records are of.
pub(crate) fn processes(job: &Job, records: &[&Record]) -> u32 {
    match records {
        _ if records.iter().any(|it| it.rank.is_none()) => job.nprocs,
        [_] => 1,
        _ => users(job, records.iter().copied()).min(job.nprocs),
    }
}

impl Factors {
    /// Of some of a job's records, in which each file's are together. `counts` is the job's
    /// [`counts_once`](Job::counts_once).
    pub fn of(job: &Job, records: &[&Record], counts: impl Fn(&Record) -> bool) -> Self {
        let through = |interface| {
            let records = records.iter().copied().filter(|it| it.interface == interface);
            let [mut both, write] = Side::totals(records.filter(|it| !it.is_stream));
            both.add(&write);
            both
        };
        let (posix, mpiio) = (through(Interface::Posix), through(Interface::MpiIo));
        let counted = || records.iter().copied().filter(|it| counts(it));
        let [read, write] = Side::totals(counted());
        let metadata_s = counted().fold(0.0, |sum, it| sum + it.metadata_s.max(0.0));
        let of_requests = |part: u64| share(part as f64, posix.requests as f64);
        let firsts = counted().filter(|it| it.interface == Interface::Posix).flat_map(|record| {
            let ranks = if record.rank.is_some() { 1 } else { job.nprocs.into() };
            record.sides.iter().map(move |it| it.requests.min(ranks))
        });

        let mut targets = FxHashSet::default();
        for file in records.chunk_by(|a, b| a.file == b.file).map(|it| it[0].file) {
            let Some(layout) = job.layouts.get(&file) else { continue };
            let mount = job.mount_of(file);
            targets.extend(layout.targets.iter().map(|it| (mount, it)));
        }
        let targets = Some(targets.len() as u32).filter(|it| *it > 0);
        let (processes, busiest) = (processes(job, records), Busiest::of(job, counted()));
        let bytes = read.bytes as f64 + write.bytes as f64;
        Self {
            bytes_read: read.bytes,
            bytes_written: write.bytes,
            reads: read.requests,
            writes: write.requests,
            small_share: of_requests(posix.up_to_1kib()),
            up_to_1mib_share: of_requests(posix.up_to_1mib()),
            nonconsecutive_share: of_requests(posix.consecutive).map(|it| 1.0 - it),
            processes,
            targets,
            ranks_per_target: targets.map(|it| f64::from(processes) / f64::from(it)),
            collective_share: share(
                sum([mpiio.collective, mpiio.split]) as f64,
                mpiio.requests as f64,
            ),
            metadata_s,
            metadata_share: share(metadata_s, metadata_s + read.time_s + write.time_s),
            busiest_rank: busiest.rank.filter(|_| bytes > 0.0),
            busiest_bytes: busiest.bytes.round() as u64,
            busiest_share: share(busiest.bytes, bytes).filter(|_| busiest.rank.is_some()),
            jumps: posix.requests.saturating_sub(sum(firsts.chain([posix.consecutive]))),
            posix,
            longest_metadata_s: busiest.metadata_s,
            opens: sum(counted().map(|it| it.opens)),
        }
    }

    /// Read and written.
    pub fn bytes(&self) -> u64 {
        sum([self.bytes_read, self.bytes_written])
    }
}

/// The most bytes of any rank, with its children, and the most metadata time of any process.
struct Busiest {
    rank: Option<u32>,
    bytes: f64,
    metadata_s: f64,
}

impl Busiest {
    /// What the slowest rank of a shared record did not do is spread evenly over the others.
    fn of<'a>(job: &Job, records: impl Iterator<Item = &'a Record>) -> Self {
        let [mut each, mut metadata]: [FxHashMap<u32, f64>; 2] = Default::default();
        let (mut even_bytes, mut even_s, ranks) = (0.0, 0.0, f64::from(job.nprocs));
        for record in records {
            let bytes = record.bytes() as f64;
            if let Some(rank) = record.rank {
                *each.entry(rank).or_default() += bytes;
                *metadata.entry(record.process).or_default() += record.metadata_s;
                continue;
            }
            even_s += record.metadata_s / ranks;
            let Some(slowest) = record.slowest else {
                even_bytes += bytes / ranks;
                continue;
            };
            let known = bytes.min(slowest.bytes as f64);
            let others = (bytes - known) / (ranks - 1.0).max(1.0);
            even_bytes += others;
            *each.entry(slowest.rank).or_default() += known - others;
        }
        let most = each.iter().max_by(|a, b| a.1.total_cmp(b.1).then(b.0.cmp(a.0)));
        // If the slowest moved less than the others, the busiest is one of those.
        let most = most.filter(|(_, own)| **own >= 0.0);
        Self {
            rank: most.map(|(rank, _)| *rank),
            bytes: even_bytes + most.map_or(0.0, |(_, own)| *own),
            metadata_s: even_s + metadata.into_values().fold(0.0, f64::max),
        }
    }
}
