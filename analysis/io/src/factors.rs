//! What may have made the I/O of a file, or of a whole job, slow.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::busiest::Busiest;
use crate::{FileId, Interface, Job, Layers, Record, Side, share, sum};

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
    /// What reached the storage, the longest first.
    #[serde(skip)]
    pub calls: Vec<Calls>,
    /// The same for the libraries above those, where the program called one.
    #[serde(skip)]
    pub library_calls: Vec<Calls>,
    /// The most time that one process spent on metadata.
    #[serde(skip)]
    pub longest_metadata_s: f64,
    /// How often it was opened.
    #[serde(skip)]
    pub opens: u64,
}

/// The requests in one direction through one interface.
#[derive(Clone, Copy, Debug)]
pub struct Calls {
    /// Through what.
    pub interface: Interface,
    /// Reading is 0, and writing 1.
    pub direction: usize,
    /// Their sums.
    pub side: Side,
    /// How often their files were opened.
    pub opens: u64,
    /// Those that are known not to be consecutive, and are not a process's first.
    pub jumps: u64,
    /// The rank that moved most.
    pub busiest_rank: Option<u32>,
    /// What it moved.
    pub busiest_bytes: f64,
    /// The most time that one process spent in them.
    pub longest_s: f64,
    /// That, of the sum over its list.
    pub time_share: f64,
}

/// A job's records, with those of each file together.
pub struct Files<'a> {
    records: Vec<&'a Record>,
    /// Which of them count.
    pub layers: Layers,
}

impl<'a> Files<'a> {
    /// Sorts them.
    pub fn of(job: &'a Job) -> Self {
        let mut records: Vec<_> = job.records.iter().collect();
        records.sort_by_key(|it| it.file);
        Self { records, layers: Layers::of(job) }
    }

    /// Every record.
    pub fn all(&self) -> &[&'a Record] {
        &self.records
    }

    /// Each file's records.
    pub fn each(&self) -> impl Iterator<Item = &[&'a Record]> {
        self.records.chunk_by(|a, b| a.file == b.file)
    }

    /// One file's.
    pub fn get(&self, file: FileId) -> &[&'a Record] {
        let rest = &self.records[self.records.partition_point(|it| it.file < file)..];
        &rest[..rest.partition_point(|it| it.file == file)]
    }

    /// How the files with most of the bytes are shared: `N-1` by all processes, `N-N` one each,
    /// `N-M` between those, and `1-1` if one process does nearly all. `None` without bytes.
    pub fn pattern(&self, job: &Job) -> Option<&'static str> {
        let counts = |it: &Record| self.layers.stores(it);
        let mut private = FxHashMap::<u32, f64>::default();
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
    /// Of some of a job's records, in which each file's are together.
    pub fn of(job: &Job, records: &[&Record], layers: &Layers) -> Self {
        let through = |interface| {
            let records = records.iter().copied().filter(|it| it.interface == interface);
            let [mut both, write] = Side::totals(records.filter(|it| !it.is_stream));
            both.add(&write);
            both
        };
        let (posix, mpiio) = (through(Interface::Posix), through(Interface::MpiIo));
        let counted = || records.iter().copied().filter(|it| layers.stores(it));
        let [read, write] = Side::totals(counted());
        let metadata_s = counted().fold(0.0, |sum, it| sum + it.metadata_s.max(0.0));
        let of_requests = |part: u64| share(part as f64, posix.requests as f64);

        let mut targets = FxHashSet::default();
        for file in records.chunk_by(|a, b| a.file == b.file).map(|it| it[0].file) {
            let Some(layout) = job.layouts.get(&file) else { continue };
            let mount = job.mount_of(file);
            targets.extend(layout.targets.iter().map(|it| (mount, it)));
        }
        let targets = Some(targets.len() as u32).filter(|it| *it > 0);
        let processes = processes(job, records);
        let bytes = |it: &Record| (it.bytes() as f64, it.slowest.map(|it| it.bytes as f64));
        let busiest = Busiest::rank(job, counted(), bytes);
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
            busiest_rank: busiest.who.filter(|_| bytes > 0.0),
            busiest_bytes: busiest.amount.round() as u64,
            busiest_share: share(busiest.amount, bytes).filter(|_| busiest.who.is_some()),
            calls: Calls::all(job, records, |it| layers.stores(it)),
            library_calls: Calls::all(job, records, |it| layers.is_above(it)),
            longest_metadata_s: Busiest::process(job, counted(), |it| (it.metadata_s, None)).amount,
            opens: sum(counted().map(|it| it.opens)),
        }
    }

    /// Read and written.
    pub fn bytes(&self) -> u64 {
        sum([self.bytes_read, self.bytes_written])
    }

    /// Whether the program made any collective request.
    pub fn is_collective(&self) -> bool {
        self.collective_share > Some(0.0)
            || self.library_calls.iter().any(|it| it.side.collective > 0)
    }

    /// Whether these are reads that a library made while the program was writing: they took far longer than
    /// the program's own reads through it.
    pub fn are_for_sieving(&self, calls: &Calls) -> bool {
        let own_reads = self.library_calls.iter().filter(|it| it.direction == 0);
        let is_writing = self.library_calls.first().is_some_and(|it| it.direction == 1);
        is_writing
            && (calls.interface, calls.direction) == (Interface::Posix, 0)
            && self.library_calls[0].longest_s > calls.longest_s
            && calls.longest_s > 2.0 * own_reads.map(|it| it.longest_s).sum::<f64>()
    }

    /// Of one file: the share of its time in a library that the calls below that account for.
    pub fn storage_share(&self) -> Option<f64> {
        let time_s = |calls: &[Calls]| calls.iter().map(|it| it.longest_s).sum::<f64>();
        share(time_s(&self.calls), time_s(&self.library_calls)).filter(|_| !self.calls.is_empty())
    }
}

impl Calls {
    /// The records are of one interface.
    fn of(job: &Job, records: &[&Record], direction: usize) -> Option<Self> {
        let (all, ranks) = (|| records.iter().copied(), job.nprocs);
        let (interface, side) = (records.first()?.interface, Side::totals(all())[direction]);
        if !side.is_used() {
            return None;
        }
        let firsts = all().map(|it| {
            it.sides[direction].requests.min(if it.rank.is_some() { 1 } else { ranks.into() })
        });
        let in_order = sum(firsts.chain([side.consecutive]));
        let bytes =
            |it: &Record| (it.sides[direction].bytes as f64, it.slowest_bytes(direction, ranks));
        let time = |it: &Record| (it.sides[direction].time_s, it.slowest_s(direction, ranks));
        let busiest = Busiest::rank(job, all(), bytes);
        Some(Self {
            interface,
            direction,
            side,
            opens: sum(all().filter(|it| it.sides[direction].is_used()).map(|it| it.opens)),
            jumps: match interface {
                Interface::Posix => side.requests.saturating_sub(in_order),
                _ => 0,
            },
            busiest_rank: busiest.who,
            busiest_bytes: busiest.amount,
            longest_s: Busiest::process(job, all(), time).amount,
            time_share: 0.0,
        })
    }

    /// Of each interface and direction among some records, the longest first.
    fn all(job: &Job, records: &[&Record], counts: impl Fn(&Record) -> bool) -> Vec<Self> {
        let mut records: Vec<_> = records.iter().copied().filter(|it| counts(it)).collect();
        records.sort_by_key(|it| it.interface);
        let interfaces = records.chunk_by(|a, b| a.interface == b.interface);
        let both = |records| [0, 1].map(|direction| Self::of(job, records, direction));
        let mut all: Vec<_> = interfaces.flat_map(both).flatten().collect();
        let whole_s = all.iter().map(|it| it.longest_s).sum();
        all.iter_mut().for_each(|it| it.time_share = share(it.longest_s, whole_s).unwrap_or(0.0));
        all.sort_by(|a, b| b.longest_s.total_cmp(&a.longest_s));
        all
    }

    /// The busiest rank's share of the bytes, or 0 if that rank is not known.
    pub fn busiest_share(&self) -> f64 {
        self.busiest_rank.and(share(self.busiest_bytes, self.side.bytes as f64)).unwrap_or(0.0)
    }
}
