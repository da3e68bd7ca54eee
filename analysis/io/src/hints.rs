//! Which MPI-IO hints were fastest for an access pattern.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::factors::processes;
use crate::{Interface, Job, Record, Side, quantile, sum};

/// Ends the pattern of collective writes that leave some bytes between them unwritten.
pub const WITH_GAPS: &str = ", with gaps";

/// How fast one job used one file through MPI-IO.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The job's key.
    pub job: Arc<str>,
    /// What the program asked for, which no hint changes, in words.
    pub pattern: Arc<str>,
    /// Sorted lines of `key=value`, of which there may be none. A Darshan log does not say.
    pub hints: Option<Arc<str>>,
    /// Bytes for each second that the slowest process spent on the file.
    pub bandwidth: f64,
}

/// The best that other jobs did with a pattern.
#[derive(Clone, Debug, Serialize)]
pub struct Advice {
    /// As in a trial.
    pub pattern: String,
    /// Each `key=value`. With none, the defaults were fastest.
    pub hints: Vec<String>,
    /// Their median, in bytes a second.
    pub bandwidth: f64,
    /// The jobs that used them.
    pub runs: usize,
    /// How many sets of hints were compared, with this job's if that is known.
    pub sets: usize,
    /// This job's.
    pub own_bandwidth: f64,
    /// Whether this job gave the same.
    pub in_use: bool,
}

impl Trial {
    /// Of one file's records. `None` if MPI-IO moved nothing, or may have moved it after its calls.
    pub fn of(job: &Job, records: &[&Record]) -> Option<Self> {
        let is_mpiio = |it: &&Record| it.interface == Interface::MpiIo;
        let is_posted = |it: &&Record| is_mpiio(it) && it.sides.iter().any(|it| it.nonblocking > 0);
        if records.iter().any(is_posted) || job.hides_bytes(records) {
            return None;
        }
        let [_, below] =
            Side::totals(records.iter().copied().filter(|it| it.interface == Interface::Posix));
        let records: Vec<_> = records.iter().copied().filter(is_mpiio).collect();
        let [read, write] = Side::totals(records.iter().copied());
        let (bytes, mut times) = (sum([read.bytes, write.bytes]), FxHashMap::<u32, f64>::default());
        for it in &records {
            let own = it.metadata_s + it.time_s();
            *times.entry(it.process).or_default() += it.slowest.map_or(own, |it| it.time_s);
        }
        let time_s = times.into_values().reduce(f64::max).filter(|it| *it > 0.0 && bytes > 0)?;

        let direction = match (read.bytes / 9 >= write.bytes, write.bytes / 9 >= read.bytes) {
            (true, false) => "reads",
            (false, true) => "writes",
            _ => "reads and writes",
        };
        let requests = sum([read.requests, write.requests]).max(1);
        let collective = sum([read.collective, read.split, write.collective, write.split]);
        let manner = if collective >= requests.div_ceil(2) { "collective" } else { "independent" };
        let power = (bytes / requests).max(1).ilog(4);
        let size = |power: u32| {
            let unit = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize / 5];
            format!("{} {unit}", 4u32.pow(power % 5))
        };
        let ranks = match 1u64 << processes(job, &records).ilog2() {
            1 => "one rank".into(),
            least => format!("{least} to {} ranks", 2 * least - 1),
        };
        let (least, most) = (size(power), size(power + 1));
        // MPI-IO reads and writes back what lies between the pieces that it was given.
        let gaps = if manner == "collective" && below.bytes > write.bytes { WITH_GAPS } else { "" };
        let given = records.iter().find_map(|it| it.hints.clone());
        Some(Self {
            job: job.key.as_str().into(),
            pattern: format!("{manner} {direction} of {least} to {most} by {ranks}{gaps}").into(),
            hints: job.log.is_none().then(|| given.unwrap_or_default()),
            bandwidth: bytes as f64 / time_s,
        })
    }

    /// `None` if no other job had this pattern with known hints, or other hints were no faster.
    pub fn advice(&self, earlier: &[Self]) -> Option<Advice> {
        let mut sets = BTreeMap::<&str, Vec<&Self>>::new();
        for trial in earlier.iter().filter(|it| it.pattern == self.pattern && it.job != self.job) {
            trial.hints.iter().for_each(|hints| sets.entry(hints).or_default().push(trial));
        }
        let median = |trials: &[&Self]| quantile(trials.iter().map(|it| it.bandwidth), 0.5);
        let medians = sets.iter().map(|(hints, trials)| (*hints, trials, median(trials)));
        let (hints, trials, bandwidth) = medians.max_by(|a, b| a.2.total_cmp(&b.2))?;
        let is_new = self.hints.as_ref().is_some_and(|own| !sets.contains_key(&**own));
        let in_use = self.hints.as_deref() == Some(hints);
        (in_use || bandwidth > self.bandwidth).then(|| Advice {
            pattern: self.pattern.to_string(),
            hints: hints.lines().map(Into::into).collect(),
            bandwidth,
            runs: trials.iter().map(|it| &it.job).collect::<BTreeSet<_>>().len(),
            sets: sets.len() + usize::from(is_new),
            own_bandwidth: self.bandwidth,
            in_use,
        })
    }
}
