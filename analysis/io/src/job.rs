//! One job's I/O, whoever recorded it. Times are seconds since its start.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;
use sha2::{Digest, Sha256};

/// Stands for a path, alike in all of a job's processes.
pub type FileId = u64;

/// A job, or one program that it ran.
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// In hexadecimal, a SHA-256 that a copy shares and no other job does.
    pub key: String,
    /// `None` for a run of Laggard's own.
    pub log: Option<Log>,
    /// The scheduler's number for it. Without a scheduler Darshan gives a process id.
    pub job_id: Option<u64>,
    /// The user's number.
    pub uid: Option<u64>,
    /// The command line.
    pub command: String,
    /// Its ranks: 1 without MPI or a launcher.
    pub nprocs: u32,
    /// Seconds since 1970.
    pub start_unix_s: f64,
    /// The same.
    pub end_unix_s: f64,
    /// How long it ran.
    pub run_time_s: f64,
    /// Whether some of its I/O went unrecorded.
    pub lacks_records: bool,
    /// Whether a part of its log was not read.
    pub has_unread_parts: bool,
    /// Each file's path.
    pub paths: FxHashMap<FileId, Arc<str>>,
    /// Where Lustre file systems were mounted.
    pub lustre_mounts: Vec<String>,
    /// The totals of each process, file and interface.
    pub records: Vec<Record>,
    /// Where files lay on Lustre.
    pub layouts: FxHashMap<FileId, Layout>,
    /// Single reads and writes, if they were traced.
    pub traces: Vec<Trace>,
    /// By a record's place and side, its calls between pauses, where all were seen.
    pub bursts: FxHashMap<(usize, usize), Vec<Burst>>,
    /// What a reader of the results should know.
    pub notes: Vec<String>,
}

/// What only a Darshan log has.
#[derive(Clone, Debug, Default)]
pub struct Log {
    /// That of the format.
    pub version: String,
    /// That of the Darshan that wrote it.
    pub library_version: Option<String>,
    /// Its byte order.
    pub big_endian: bool,
    /// Those with data, read or not, by name.
    pub modules: Vec<(String, Module)>,
    /// How many records told of layouts, and how many of those were shared.
    pub layout_records: [u64; 2],
    /// By the name of the module whose bytes each counts.
    pub heatmaps: BTreeMap<String, Heatmap>,
}

/// A part of a Darshan log.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Module {
    /// That of its records.
    pub version: u32,
    /// Whether Darshan ran out of memory for it.
    pub partial: bool,
}

/// How a program reached a file. Some go through others, and so count the same bytes and time again:
/// see [`Layers`](crate::Layers).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Interface {
    #[default]
    Posix,
    Stdio,
    /// DAOS's objects.
    Daos,
    /// DAOS's files, which are made of those.
    Dfs,
    MpiIo,
    Hdf5,
    Pnetcdf,
}

/// What all ranks moved through one interface, over time.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Heatmap {
    /// The length of a bin. The first begins with the job.
    pub bin_s: f64,
    /// In each bin.
    pub bytes_read: Vec<u64>,
    /// The same.
    pub bytes_written: Vec<u64>,
}

/// What a process, or all of them together, did to one file through one interface.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// Which file.
    pub file: FileId,
    /// `None` if the record is shared: summed over all ranks.
    pub rank: Option<u32>,
    /// Tells apart processes that have one rank. In a log it is the rank.
    pub process: u32,
    /// Through what.
    pub interface: Interface,
    /// Whether the file is a pipe, a terminal or the like, and so stores nothing.
    pub is_stream: bool,
    /// How often it was opened.
    pub opens: u64,
    /// Of those, collectively, if that is known.
    pub collective_opens: Option<u64>,
    /// Reading, and then writing.
    pub sides: [Side; 2],
    /// The time in other calls. In a log it may be just below 0.
    pub metadata_s: f64,
    /// In a shared record, the rank that took longest.
    pub slowest: Option<Slowest>,
    /// The MPI-IO hints that the program gave, as sorted lines of `key=value`.
    pub hints: Option<Arc<str>>,
}

/// The names of a record's [`sides`](Record::sides).
pub const DIRECTIONS: [&str; 2] = ["read", "write"];

/// Reading or writing. Order is known only for POSIX, and sizes also for DAOS.
#[derive(Clone, Copy, Debug, Default)]
pub struct Side {
    /// How many calls.
    pub requests: u64,
    /// What they moved.
    pub bytes: u64,
    /// The time in them.
    pub time_s: f64,
    /// When the first began.
    pub first_s: f64,
    /// When the last ended.
    pub last_s: f64,
    /// Those that began where the one before ended.
    pub consecutive: u64,
    /// Those that began there or later. Only in a log.
    pub sequential: u64,
    /// The collective ones, other than the next two kinds.
    pub collective: u64,
    /// The split collective ones. Only in a log.
    pub split: u64,
    /// The non-blocking ones, which may be collective or not. Only in a log.
    pub nonblocking: u64,
    /// Those up to 100 B, 1 KiB, 10 KiB, 100 KiB, 1 MiB, 4 MiB, 10 MiB, 100 MiB, 1 GiB, and larger.
    /// A run fills only the buckets that end at 1 KiB and 1 MiB.
    pub sizes: [u64; 10],
}

/// The rank of a shared record that spent most time on the file.
#[derive(Clone, Copy, Debug)]
pub struct Slowest {
    /// Which.
    pub rank: u32,
    /// Read and written.
    pub bytes: u64,
    /// In all calls.
    pub time_s: f64,
}

/// Where a file lies on Lustre.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// In bytes.
    pub stripe_size: u64,
    /// Of a layout with several components, that of the widest.
    pub stripe_count: u32,
    /// Its storage targets, sorted, each once.
    pub targets: Vec<u32>,
    /// How many the file system has, if that is known.
    pub available: Option<u32>,
}

/// The reads and writes of one process on one file.
#[derive(Clone, Debug)]
pub struct Trace {
    /// Which file.
    pub file: FileId,
    /// Whose.
    pub rank: u32,
    /// Through what.
    pub interface: Interface,
    /// Reads, and then writes.
    pub sides: [Vec<Operation>; 2],
}

/// One read or write.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    /// Where in the file, if that is known.
    pub offset: Option<u64>,
    /// How much.
    pub bytes: u64,
    /// When it began.
    pub start_s: f64,
    /// When it ended.
    pub end_s: f64,
}

/// Reads or writes with no long pause between them.
#[derive(Clone, Copy, Debug)]
pub struct Burst {
    /// When the first began.
    pub first_s: f64,
    /// When the last ended.
    pub last_s: f64,
    /// The time in them.
    pub time_s: f64,
    /// What they moved.
    pub bytes: u64,
}

impl Burst {
    /// Takes in another.
    pub fn add(&mut self, other: &Self) {
        (self.first_s, self.last_s) =
            (self.first_s.min(other.first_s), self.last_s.max(other.last_s));
        self.time_s += other.time_s;
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

impl Interface {
    /// Each of them, from the storage upwards.
    pub const ALL: [Self; 7] =
        [Self::Posix, Self::Stdio, Self::Daos, Self::Dfs, Self::MpiIo, Self::Hdf5, Self::Pnetcdf];

    /// As people write it.
    pub fn title(self) -> &'static str {
        ["POSIX", "stdio", "DAOS", "DFS", "MPI-IO", "HDF5", "PnetCDF"][self as usize]
    }

    /// As in the table `io_files`.
    pub fn named(name: &str) -> Option<Self> {
        let all = [("posix", Self::Posix), ("stdio", Self::Stdio), ("mpiio", Self::MpiIo)];
        all.into_iter().find(|it| it.0 == name).map(|it| it.1)
    }
}

impl Side {
    /// Whether there was any call. One that moved nothing still took time.
    pub fn is_used(&self) -> bool {
        self.requests > 0 || self.nonblocking > 0 || self.bytes > 0
    }

    /// The bytes of a request.
    pub fn mean_bytes(&self) -> u64 {
        self.bytes / self.requests.max(1)
    }

    /// Requests of at most 1,024 bytes.
    pub fn up_to_1kib(&self) -> u64 {
        crate::sum(self.sizes[..2].iter().copied())
    }

    /// Requests of at most 1,048,576 bytes.
    pub fn up_to_1mib(&self) -> u64 {
        crate::sum(self.sizes[..5].iter().copied())
    }

    /// Adds the counts and the time of another.
    pub fn add(&mut self, other: &Self) {
        macro_rules! add {
            ($($count:ident),*) => { $(self.$count = self.$count.saturating_add(other.$count);)* };
        }
        add!(requests, bytes, consecutive, sequential, collective, split, nonblocking);
        self.sizes.iter_mut().zip(other.sizes).for_each(|(a, b)| *a = a.saturating_add(b));
        self.time_s += other.time_s;
    }

    /// The sums of reading and of writing.
    pub fn totals<'a>(records: impl IntoIterator<Item = &'a Record>) -> [Self; 2] {
        let mut totals = [Self::default(); 2];
        for record in records {
            totals.iter_mut().zip(&record.sides).for_each(|(total, side)| total.add(side));
        }
        totals
    }
}

impl Record {
    /// Read and written.
    pub fn bytes(&self) -> u64 {
        crate::sum(self.sides.iter().map(|it| it.bytes))
    }

    /// In reads and writes.
    pub fn time_s(&self) -> f64 {
        self.sides[0].time_s + self.sides[1].time_s
    }

    /// Of a shared record, the time of its slowest rank on one side. The log has only that rank's time
    /// in all calls, which is split as everybody's is.
    pub fn slowest_s(&self, side: usize, ranks: u32) -> Option<f64> {
        let (all_s, ranks) = (self.sides[side].time_s, f64::from(ranks));
        let moving_s = self.slowest.filter(|it| it.time_s > 0.0)?.time_s - self.metadata_s / ranks;
        let own_s = moving_s * crate::share(all_s, self.time_s())?;
        Some(own_s.clamp(all_s / ranks, all_s))
    }

    /// The same for its bytes. What it moved beyond its share is put down to the side with more time.
    pub fn slowest_bytes(&self, side: usize, ranks: u32) -> Option<f64> {
        let longer = usize::from(self.sides[1].time_s >= self.sides[0].time_s);
        let [of_longer, of_other] = [longer, 1 - longer].map(|at| self.sides[at].bytes as f64);
        let own = self.slowest?.bytes as f64;
        let in_longer = (own - of_other / f64::from(ranks)).clamp(0.0, of_longer);
        Some(if side == longer { in_longer } else { (own - in_longer).min(of_other) })
    }
}

impl Job {
    /// A [`key`](Self::key) from whatever identifies a job.
    pub fn key_of(identity: &[u8]) -> String {
        format!("{:x}", Sha256::digest(identity))
    }

    /// Whether the results may lack anything.
    pub fn is_partial(&self) -> bool {
        self.lacks_records || self.has_unread_parts
    }

    /// A file's path, or else its id.
    pub fn path(&self, file: FileId) -> Arc<str> {
        self.paths.get(&file).cloned().unwrap_or_else(|| format!("<file {file}>").into())
    }

    /// The program's name, without its directory.
    pub fn program(&self) -> &str {
        let first = self.command.split_whitespace().next().unwrap_or_default();
        first.trim_matches('\'').rsplit('/').next().unwrap_or_default()
    }

    /// The place in [`lustre_mounts`](Self::lustre_mounts) of the file system that holds a file.
    pub fn mount_of(&self, file: FileId) -> Option<usize> {
        let path = self.paths.get(&file)?;
        let holds = |(_, mount): &(usize, &String)| {
            path.strip_prefix(mount.trim_end_matches('/')).is_some_and(|rest| rest.starts_with('/'))
        };
        let mounts = self.lustre_mounts.iter().enumerate().filter(holds);
        mounts.max_by_key(|(_, mount)| mount.len()).map(|(at, _)| at)
    }

    /// Tells apart a record's rank or, without MPI, its process.
    pub(crate) fn user_of(&self, record: &Record) -> u32 {
        record.rank.filter(|_| self.nprocs > 1).unwrap_or(record.process)
    }

    /// Whether MPI-IO moved one file's bytes by calls that a run does not see, as `aio` does.
    pub fn hides_bytes(&self, records: &[&Record]) -> bool {
        let [[read, written], [seen_read, seen_written]] = [Interface::MpiIo, Interface::Posix]
            .map(|through| {
                Side::totals(records.iter().copied().filter(|it| it.interface == through))
            });
        // One collective read may serve many ranks.
        let hides_reads = read.bytes > 0 && seen_read.requests == 0;
        self.log.is_none() && (hides_reads || written.bytes / 2 > seen_written.bytes)
    }
}
