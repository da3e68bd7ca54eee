//! The modules of HDF5, PnetCDF and DAOS.
//!
//! A dataset or a variable becomes a record of its file. A file's own record adds its opening and, for
//! PnetCDF, the waits in which its non-blocking requests move their data.

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::modules::{BASE, rank};
use super::region::{Region, Words};
use crate::{FileId, Interface, Job, Record, Side, Slowest, share, sum};

/// Where a module keeps its counters. Pairs are of reading and writing.
#[derive(Default)]
struct Shape {
    interface: Interface,
    /// Whether its file's id comes before the counters.
    names_file: bool,
    ints: usize,
    floats: usize,
    /// Words after those, which are not used.
    rest: usize,
    opens: &'static [usize],
    /// Several counters of each kind add up. Without any, it is a file's own record.
    requests: [&'static [usize]; 2],
    collective: Option<[usize; 2]>,
    /// The bytes written follow the bytes read.
    bytes: usize,
    /// The histogram of sizes, of reads and then writes.
    sizes: Option<usize>,
    /// In a file's own record, the time in calls that move no data. Old versions have none.
    metadata: Option<usize>,
}

/// Adds a module's records to a job. `false` if the module or its version is not known.
pub fn read(name: &str, version: u32, region: &mut Region, job: &mut Job) -> Result<bool> {
    let Some(shape) = Shape::of(name, version) else { return Ok(false) };
    // Before datasets named their file, only the start of their own names did.
    let ids: FxHashMap<_, _> = match (name, version) {
        ("H5D", 1) => job.paths.iter().map(|(id, path)| (path.clone(), *id)).collect(),
        _ => FxHashMap::default(),
    };
    let counters = BASE + usize::from(shape.names_file);
    while !region.is_over()? {
        region.budget.spend(size_of::<Record>())?;
        let words = region.words(counters + shape.ints + shape.floats + shape.rest)?;
        let own = words.int(0) as FileId;
        let by_name = || ids.get(job.paths.get(&own)?.split_once(":/")?.0).copied();
        let file = if shape.names_file { Some(words.int(BASE) as FileId) } else { by_name() };
        let rank = rank(words, job.nprocs)?;
        let mut record = shape.record(words.after(counters), rank, job.nprocs);
        record.file = file.unwrap_or(own);
        if (name, version) == ("PNETCDF_FILE", 3) {
            record.sides = waits(words.after(counters));
        }
        job.records.push(record);
    }
    Ok(true)
}

/// The time in a PnetCDF file's waits, split by the file's bytes. Its variables have counted those.
fn waits(words: Words) -> [Side; 2] {
    let (waits, seconds) =
        (sum([words.count(3), words.count(4)]), |at: usize| words.seconds(9 + at));
    let bytes = [6, 7].map(|at| words.count(at) as f64);
    bytes.map(|own| match share(own, bytes[0] + bytes[1]).filter(|it| *it > 0.0) {
        None => Side::default(),
        Some(share) => Side {
            nonblocking: waits,
            time_s: share * seconds(7),
            first_s: seconds(2),
            last_s: seconds(5),
            ..Side::default()
        },
    })
}

impl Shape {
    fn of(name: &str, version: u32) -> Option<Self> {
        use Interface::*;
        let file = |interface, opens, ints, floats, metadata| Self {
            interface,
            opens,
            ints,
            floats,
            metadata,
            ..Self::default()
        };
        Some(match (name, version) {
            ("H5F", 1) => file(Hdf5, &[0], 1, 2, None),
            ("H5F", 2) => file(Hdf5, &[0], 1, 4, None),
            ("H5F", 3) => file(Hdf5, &[0], 3, 5, Some(4)),
            ("PNETCDF_FILE", 1) => file(Pnetcdf, &[0, 1], 2, 2, None),
            ("PNETCDF_FILE", 2) => file(Pnetcdf, &[0, 1], 2, 4, None),
            ("PNETCDF_FILE", 3) => file(Pnetcdf, &[0, 1], 9, 8, Some(6)),
            ("H5D", 1 | 2) => Self {
                names_file: version == 2,
                requests: [&[1], &[2]],
                bytes: 4,
                ..file(Hdf5, &[], 94, 17, None)
            },
            ("PNETCDF_VAR", 1) => Self {
                names_file: true,
                requests: [&[1, 3, 5], &[2, 4, 6]],
                collective: Some([3, 4]),
                bytes: 7,
                ..file(Pnetcdf, &[], 120, 17, None)
            },
            ("DFS", 1) => Self {
                requests: [&[4, 5], &[6, 7]],
                bytes: 14,
                sizes: Some(19),
                rest: 4,
                ..file(Dfs, &[0, 1, 2], 52, 15, None)
            },
            // Of objects, arrays, and stores of keys and values.
            ("DAOS", 1) => Self {
                requests: [&[1, 10, 18], &[2, 11, 19]],
                bytes: 24,
                sizes: Some(29),
                rest: 6,
                ..file(Daos, &[0, 9, 17], 64, 15, None)
            },
            _ => return None,
        })
    }

    fn record(&self, words: Words, rank: Option<u32>, nprocs: u32) -> Record {
        let count = |places: &[usize]| sum(places.iter().map(|at| words.count(*at)));
        let seconds = |at: usize| words.seconds(self.ints + at);
        let record = Record {
            rank,
            process: rank.unwrap_or(0),
            interface: self.interface,
            opens: count(self.opens),
            metadata_s: self.metadata.map_or(0.0, seconds),
            ..Record::default()
        };
        if self.requests[0].is_empty() {
            return record;
        }
        let side = |at: usize| Side {
            requests: count(self.requests[at]),
            bytes: words.count(self.bytes + at),
            first_s: seconds(1 + at),
            last_s: seconds(5 + at),
            time_s: seconds(8 + at),
            collective: self.collective.map_or(0, |places| words.count(places[at])),
            sizes: std::array::from_fn(|bucket| {
                self.sizes.map_or(0, |first| words.count(first + 10 * at + bucket))
            }),
            ..Side::default()
        };
        let slowest = u32::try_from(words.int(self.ints - 2)).ok();
        let slowest = slowest.filter(|it| rank.is_none() && *it < nprocs).map(|rank| Slowest {
            rank,
            bytes: words.count(self.ints - 1),
            time_s: seconds(14),
        });
        Record { sides: [side(0), side(1)], metadata_s: seconds(10), slowest, ..record }
    }
}
