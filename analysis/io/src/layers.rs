//! Which of a job's records count, where one interface goes through another.
//!
//! HDF5 and PnetCDF call MPI-IO or POSIX, MPI-IO calls POSIX or DFS, and DFS calls DAOS. Bytes and
//! requests count where they reach the storage. Time counts where the program called.

use rustc_hash::FxHashMap;

use crate::{FileId, Interface, Job, Record};

/// The layers of one job.
pub struct Layers {
    /// By interface, whether it is the lowest that the job has records of.
    is_lowest: [bool; Interface::ALL.len()],
    /// Of the files that a library was used for, the [`level`] that holds their time.
    called: FxHashMap<FileId, usize>,
    /// Whether a library's files are DAOS's too, which knows them by other ids.
    covers_daos: bool,
}

fn level(interface: Interface) -> usize {
    match interface {
        Interface::Posix | Interface::Stdio | Interface::Daos | Interface::Dfs => 0,
        Interface::MpiIo => 1,
        Interface::Hdf5 | Interface::Pnetcdf => 2,
    }
}

impl Layers {
    /// A layer's time includes that of those below it. So the one with most is the highest that was
    /// called, unless the program went around it, or its calls returned before the data had moved.
    pub fn of(job: &Job) -> Self {
        use Interface::*;
        let mut has = [false; Interface::ALL.len()];
        let mut times = FxHashMap::<FileId, [f64; 3]>::default();
        for record in &job.records {
            has[record.interface as usize] = true;
            if level(record.interface) > 0 {
                times.entry(record.file).or_default();
            }
        }
        for record in &job.records {
            if let Some(times) = times.get_mut(&record.file) {
                times[level(record.interface)] += record.time_s();
            }
        }
        let lacks = |lower: &[Interface]| lower.iter().all(|it| !has[*it as usize]);
        let is_lowest = Interface::ALL.map(|interface| match interface {
            Posix | Stdio | Dfs => true,
            Daos => lacks(&[Dfs]),
            MpiIo => lacks(&[Posix, Daos, Dfs]),
            Hdf5 | Pnetcdf => lacks(&[Posix, Daos, Dfs, MpiIo]),
        });
        let covers_daos = times.values().any(|it| it[0] == 0.0 && it[1] + it[2] > 0.0);
        // Of equals, this gives the last.
        let longest = |times: [f64; 3]| (0..3).max_by(|a, b| times[*a].total_cmp(&times[*b]));
        let called = times.into_iter().filter_map(|(file, times)| Some((file, longest(times)?)));
        Self { is_lowest, called: called.collect(), covers_daos }
    }

    /// These records count each byte once. A stream's bytes are no file's.
    pub fn stores(&self, record: &Record) -> bool {
        !record.is_stream && self.is_lowest[record.interface as usize]
    }

    /// These count each moment once.
    pub fn holds_time(&self, record: &Record) -> bool {
        match (record.interface, self.called.get(&record.file)) {
            (Interface::Daos | Interface::Dfs, _) => self.stores(record) && !self.covers_daos,
            (interface, Some(called)) => level(interface) == *called && !record.is_stream,
            (_, None) => self.stores(record),
        }
    }

    /// Whether it holds the time, and others count its bytes.
    pub fn is_above(&self, record: &Record) -> bool {
        self.holds_time(record) && !self.stores(record)
    }
}
