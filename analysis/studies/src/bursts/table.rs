//! Bursts, a column at a time.

use std::borrow::Cow;

use laggard_bursts::Sequences;

use crate::sheet::key;

/// The name of the metric that is a burst's length.
pub const DURATION: &str = "duration";
pub const UNKNOWN_SITE: &str = "unknown site";
/// The metrics that are ratios of two others.
pub const RATIOS: [(&str, [&str; 2]); 2] =
    [("ipc", ["instructions", "cycles"]), ("on_cpu", ["task_clock", DURATION])];

/// A thread of a process.
#[derive(Clone, Default)]
pub struct Lane {
    /// The name of its files.
    pub process: String,
    /// The process's.
    pub rank: u32,
    /// The thread's id in the run.
    pub timeline: u32,
}

/// Each column has a value for every burst, or is empty because the input lacks it.
#[derive(Clone, Default)]
pub struct Bursts {
    /// The number of bursts.
    pub len: usize,
    /// A place in `lanes`.
    pub lane: Vec<u32>,
    /// A place in `sites`.
    pub site: Vec<u32>,
    /// When it began, on a clock that all lanes share.
    pub time: Vec<f64>,
    /// The thread's number in its team.
    pub thread: Vec<u32>,
    /// On its process's clock, as in a run's tables.
    pub start_ns: Vec<u64>,
    /// The duration, the counters, and whatever else was asked for. NaN is unknown.
    pub metrics: Vec<(String, Vec<f64>)>,
    /// Whether durations are known to be nanoseconds.
    pub is_in_ns: bool,
    /// The threads that they ran on.
    pub lanes: Vec<Lane>,
    /// The calls and constructs that end bursts.
    pub sites: Vec<String>,
    /// The share of their threads' time that they hold, if that is known.
    pub coverage: Option<f64>,
    /// What the user should know about how they were read.
    pub notes: Vec<String>,
}

/// Some rows of a column. One that is empty stays so.
pub fn pick<T: Copy>(column: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().filter_map(|&row| column.get(row as usize).copied()).collect()
}

impl Bursts {
    fn stored(&self, wanted: &str) -> Option<&[f64]> {
        let (_, values) = self.metrics.iter().find(|(name, _)| key(name) == wanted)?;
        values.iter().any(|it| !it.is_nan()).then_some(values)
    }

    pub(crate) fn ratio(&self, over: &str, under: &str) -> Option<Vec<f64>> {
        Some(self.stored(over)?.iter().zip(self.stored(under)?).map(|(a, b)| a / b).collect())
    }

    /// The metric with this key, if it is known for any burst.
    pub fn metric(&self, wanted: &str) -> Option<Cow<'_, [f64]>> {
        self.stored(wanted).map(Cow::Borrowed).or_else(|| {
            let (_, [over, under]) = RATIOS.iter().find(|it| it.0 == wanted)?;
            self.ratio(over, under).filter(|_| wanted == "ipc" || self.is_in_ns).map(Cow::Owned)
        })
    }

    /// What stands for a burst's time, and its name: the duration, or cycles, or failing those 1.
    pub fn weights(&self) -> (&'static str, Vec<f64>) {
        let known = [("time", DURATION), ("cycles", "cycles")].into_iter();
        let found = known.filter_map(|(name, wanted)| Some((name, self.stored(wanted)?))).next();
        found.map_or(("bursts", vec![1.0; self.len]), |(name, values)| {
            (name, values.iter().map(|it| it.max(0.0)).collect())
        })
    }

    pub(crate) fn sequences(&self) -> Sequences {
        let mut threads = vec![Vec::new(); self.lanes.len()];
        (0..).zip(&self.lane).for_each(|(burst, &lane)| threads[lane as usize].push(burst));
        threads.retain(|thread| !thread.is_empty());
        for thread in threads.iter_mut().filter(|_| !self.time.is_empty()) {
            thread.sort_by(|&a: &u32, &b| self.time[a as usize].total_cmp(&self.time[b as usize]));
        }
        Sequences { threads, sites: self.site.clone() }
    }

    pub(crate) fn select(&self, rows: &[u32]) -> Self {
        Self {
            len: rows.len(),
            lane: pick(&self.lane, rows),
            site: pick(&self.site, rows),
            time: pick(&self.time, rows),
            thread: pick(&self.thread, rows),
            start_ns: pick(&self.start_ns, rows),
            metrics: self.metrics.iter().map(|it| (it.0.clone(), pick(&it.1, rows))).collect(),
            is_in_ns: self.is_in_ns,
            lanes: self.lanes.clone(),
            sites: self.sites.clone(),
            coverage: None,
            notes: Vec::new(),
        }
    }
}
