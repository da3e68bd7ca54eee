//! The records of each module. All begin with a file's id and a rank.

use anyhow::{Result, ensure};

use super::region::{Region, Words};
use super::{heatmaps, libraries};
use crate::{Interface, Job, Layout, Log, Operation, Record, Side, Slowest, Trace};

/// The id and the rank.
pub const BASE: usize = 2;

/// Where one version of a module keeps its counters. Pairs are of reading and writing.
#[derive(Clone, Copy)]
struct Shape {
    interface: Interface,
    ints: usize,
    floats: usize,
    requests: [usize; 2],
    bytes: [usize; 2],
}

/// Adds a module's records to a job. `false` if the module or its version is not known.
pub fn read(
    name: &str,
    version: u32,
    region: &mut Region,
    job: &mut Job,
    log: &mut Log,
) -> Result<bool> {
    use Interface::*;
    let (interface, ints, floats, requests, bytes) = match (name, version) {
        ("POSIX", 1) => (Posix, 68, 15, [1, 2], [13, 14]),
        ("POSIX", 2) => (Posix, 64, 15, [1, 2], [9, 10]),
        ("POSIX", 3) => (Posix, 64, 17, [1, 2], [9, 10]),
        ("POSIX", 4) => (Posix, 69, 17, [3, 4], [14, 15]),
        ("MPI-IO", 1 | 2) => (MpiIo, 51, 15, [2, 3], [14, 15]),
        ("MPI-IO", 3) => (MpiIo, 51, 17, [2, 3], [14, 15]),
        ("STDIO", 1) => (Stdio, 13, 15, [1, 2], [6, 5]),
        ("STDIO", 2) => (Stdio, 14, 15, [2, 3], [7, 6]),
        ("LUSTRE", 1 | 2) => return layouts(version, region, job, log).map(|()| true),
        ("DXT_POSIX", 1 | 2) => return traces(Posix, version, region, job).map(|()| true),
        ("DXT_MPIIO", 1..=3) => return traces(MpiIo, version, region, job).map(|()| true),
        ("HEATMAP", 1) => return heatmaps::read(region, job, log).map(|()| true),
        _ => return libraries::read(name, version, region, job),
    };
    let (shape, mut mixed) = (Shape { interface, ints, floats, requests, bytes }, 0);
    while !region.is_over()? {
        region.budget.spend(size_of::<Record>())?;
        let words = region.words(BASE + ints + floats)?;
        // The first version counted stdio's calls here too, and they cannot be told apart.
        if (name, version) == ("POSIX", 1) && words.count(BASE + 6) > 0 {
            mixed += 1;
        } else {
            job.records.push(shape.record(words, job.nprocs)?);
        }
    }
    if mixed > 0 {
        job.lacks_records = true;
        job.notes.push(format!("left out {mixed} POSIX records that are mixed with stdio's"));
    }
    Ok(true)
}

/// `None` for a record of all ranks.
pub fn rank(words: Words, nprocs: u32) -> Result<Option<u32>> {
    let rank = words.int(1);
    let is_sane = (-1..nprocs.into()).contains(&rank);
    ensure!(is_sane, "it is corrupt: a record is of rank {rank}, in a job of {nprocs}");
    Ok(rank.try_into().ok())
}

impl Shape {
    fn record(self, words: Words, nprocs: u32) -> Result<Record> {
        let (count, seconds) =
            (|at: usize| words.count(BASE + at), |at: usize| words.seconds(BASE + self.ints + at));
        // Two timestamps, of opening and closing, were added between the first and the last.
        let added = self.floats - 15;
        let (first, last, time, metadata) = match self.interface {
            Interface::Stdio => ([6, 5], [10, 9], [2, 1], 0),
            _ => ([1, 2], [3 + added, 4 + added], [6 + added, 7 + added], 8 + added),
        };
        let side = |at: usize| {
            let mut side = Side {
                requests: count(self.requests[at]),
                bytes: count(self.bytes[at]),
                time_s: seconds(time[at]),
                first_s: seconds(first[at]),
                last_s: seconds(last[at]),
                ..Side::default()
            };
            if self.interface == Interface::Posix {
                let from = self.bytes[0];
                (side.consecutive, side.sequential) = (count(from + 4 + at), count(from + 6 + at));
                side.sizes = std::array::from_fn(|bucket| count(from + 15 + 10 * at + bucket));
            } else if self.interface == Interface::MpiIo {
                [side.collective, side.split, side.nonblocking] =
                    [4, 6, 8].map(|it| count(it + at));
                let all = [side.requests, side.collective, side.split, side.nonblocking];
                side.requests = crate::sum(all);
            }
            side
        };
        let rank = rank(words, nprocs)?;
        let slowest = u32::try_from(words.int(BASE + self.ints - 2)).ok();
        let slowest = slowest.filter(|it| rank.is_none() && *it < nprocs).map(|rank| Slowest {
            rank,
            bytes: count(self.ints - 1),
            time_s: seconds(self.floats - 3),
        });
        let collective_opens = (self.interface == Interface::MpiIo).then(|| count(1));
        Ok(Record {
            file: words.int(0) as u64,
            rank,
            process: rank.unwrap_or(0),
            interface: self.interface,
            is_stream: false,
            opens: count(0) + collective_opens.unwrap_or(0),
            collective_opens,
            sides: [side(0), side(1)],
            metadata_s: words.difference(BASE + self.ints + metadata),
            slowest,
            hints: None,
        })
    }
}

/// A number of things that follow, each of which takes `bytes` to keep.
pub fn how_many(count: i64, bytes: usize, region: &mut Region) -> Result<usize> {
    ensure!((0..1 << 32).contains(&count), "it is corrupt: a record has {count} parts");
    region.budget.spend((count as usize).saturating_mul(bytes))?;
    Ok(count as usize)
}

fn layouts(version: u32, region: &mut Region, job: &mut Job, log: &mut Log) -> Result<()> {
    let mut targets = Vec::new();
    while !region.is_over()? {
        region.budget.spend(2 * size_of::<Layout>())?;
        let words = region.words(if version == 1 { BASE + 5 } else { BASE + 2 })?;
        let (file, is_shared) = (words.int(0) as u64, rank(words, job.nprocs)?.is_none());
        let mut layout = Layout::default();
        let (stored, mut used) = (words.int(if version == 1 { 6 } else { 3 }), u64::MAX);
        if version == 1 {
            (layout.stripe_size, layout.stripe_count) = (words.count(5), words.count(6) as u32);
            // Some releases write 1 for a number that they did not ask for.
            layout.available = u32::try_from(words.int(2)).ok().filter(|it| *it > 1);
        } else {
            let (components, mut is_used) = (words.int(2), true);
            used = 0;
            for _ in 0..how_many(components, 72, region)? {
                let words = region.words(9)?;
                is_used &= words.int(0) != -1;
                let count = if is_used { words.count(1).min(u32::MAX.into()) } else { 0 };
                used += count;
                if count > layout.stripe_count.into() {
                    (layout.stripe_size, layout.stripe_count) = (words.count(0), count as u32);
                }
            }
        }
        targets.clear();
        for at in 0..how_many(stored, 8, region)? {
            // A component that no write has reached has no targets yet.
            let target = u32::try_from(region.words(1)?.int(0)).ok().filter(|it| *it != u32::MAX);
            targets.extend(target.filter(|_| (at as u64) < used));
        }
        targets.sort_unstable();
        targets.dedup();
        log.layout_records[0] += 1;
        log.layout_records[1] += u64::from(is_shared);
        job.layouts.entry(file).or_insert_with(|| Layout { targets: targets.clone(), ..layout });
    }
    Ok(())
}

fn traces(interface: Interface, version: u32, region: &mut Region, job: &mut Job) -> Result<()> {
    let has_offsets = (interface, version) != (Interface::MpiIo, 1);
    let has_thread = version >= if interface == Interface::Posix { 2 } else { 3 };
    while !region.is_over()? {
        region.budget.spend(size_of::<Trace>())?;
        // A flag and the host's name come before the counts.
        let words = region.words(BASE + 11)?;
        let (file, rank) = (words.int(0) as u64, rank(words, job.nprocs)?.unwrap_or(0));
        let mut sides = [Vec::new(), Vec::new()];
        for (side, count) in [(1, words.int(11)), (0, words.int(12))] {
            let count = how_many(count, size_of::<Operation>(), region)?;
            sides[side].reserve(count.min(1 << 16));
            for _ in 0..count {
                let words = region.words(4 + usize::from(has_thread))?;
                sides[side].push(Operation {
                    offset: words.int(0).try_into().ok().filter(|_| has_offsets),
                    bytes: words.count(1),
                    start_s: words.seconds(2),
                    end_s: words.seconds(3),
                });
            }
        }
        job.traces.push(Trace { file, rank, interface, sides });
    }
    Ok(())
}
