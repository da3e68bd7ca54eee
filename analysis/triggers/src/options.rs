//! What can be set, and the defaults.

/// What found an anomaly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detector {
    /// A region or construct ran long, or the computation before an MPI call did.
    Region,
    /// A thread was late at a barrier.
    Lateness,
    /// An MPI call took long.
    Mpi,
    /// A metric lay beyond its extreme quantiles.
    Quantile,
    /// A metric moved to a new level.
    Change,
    /// CPU use for each watt left its running distribution.
    Efficiency,
    /// The program asked.
    Application,
    /// Somebody asked from outside.
    User,
    /// Another process of the node found one.
    Node,
}

impl Detector {
    /// Every detector, in the order of its discriminant.
    pub const ALL: [Self; 9] = {
        use Detector::*;
        [Region, Lateness, Mpi, Quantile, Change, Efficiency, Application, User, Node]
    };

    /// The spelling in tables and settings.
    pub fn name(self) -> &'static str {
        [
            "region",
            "lateness",
            "mpi",
            "quantile",
            "change",
            "efficiency",
            "application",
            "user",
            "node",
        ][self as usize]
    }
}

/// Something that is measured of a whole node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// The share of CPU time that is busy.
    Cpu,
    /// The share of memory that is not available.
    Memory,
    /// The share of time in which some task waited for I/O.
    Io,
    /// Bytes a second, to and from local disks.
    Disk,
    /// Bytes a second, sent and received.
    Network,
    /// Watts.
    Power,
}

impl Metric {
    /// Every metric, in the order of its discriminant.
    pub const ALL: [Self; 6] =
        [Self::Cpu, Self::Memory, Self::Io, Self::Disk, Self::Network, Self::Power];

    /// The spelling in tables and settings.
    pub fn name(self) -> &'static str {
        ["cpu", "memory", "io", "disk", "network", "power"][self as usize]
    }

    /// The least move from `usual` that matters. A steady metric's extremes are still usual.
    pub(crate) fn margin(self, usual: f64) -> f64 {
        match self {
            Self::Cpu | Self::Io => 0.25,
            Self::Memory => 0.05,
            Self::Disk | Self::Network => (usual / 2.0).max(50e6),
            Self::Power => usual / 5.0,
        }
    }
}

/// A time is unusual from this many times the usual one, and this much more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Excess {
    /// At least 1.
    pub factor: f64,
    /// In nanoseconds.
    pub least_ns: u64,
}

/// How far a window reaches from its anomaly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// So many of the program's iterations.
    Iterations(f64),
    /// So many nanoseconds.
    Time(u64),
}

impl Reach {
    /// Given how long an iteration takes.
    pub fn ns(self, pace_ns: u64) -> u64 {
        match self {
            Self::Iterations(count) => (count * pace_ns as f64) as u64,
            Self::Time(ns) => ns,
        }
    }
}

/// The events that a process may write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    /// What it starts with, and the most that it can save up.
    pub burst: f64,
    /// What it earns for each event.
    pub share: f64,
    /// The most that it earns in an hour.
    pub hourly: f64,
}

/// Everything in `LAGGARD_TRIGGERS`.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// By [`Detector`].
    pub is_on: [bool; Detector::ALL.len()],
    /// For regions, lateness and MPI, by [`Detector`].
    pub excess: [Excess; 3],
    /// The values that a detector sees before it judges any.
    pub warmup: usize,
    /// The samples that a node's detectors remember.
    pub history: usize,
    /// The time between two of those.
    pub period_ns: u64,
    /// The share of values at either end that is extreme.
    pub quantile: f64,
    /// Those that [`Detector::Quantile`] follows.
    pub quantile_metrics: Vec<Metric>,
    /// A change is sudden from this many deviations.
    pub change_sigmas: f64,
    /// Those that [`Detector::Change`] follows.
    pub change_metrics: Vec<Metric>,
    /// An efficiency is unusual from this many deviations.
    pub efficiency_sigmas: f64,
    /// What the metrics' margins are multiplied by.
    pub margin: f64,
    /// The lead-up.
    pub before: Reach,
    /// The aftermath.
    pub after: Reach,
    /// The flight recorder's memory.
    pub recorder_bytes: usize,
    /// What bounds a noisy run.
    pub budget: Budget,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            is_on: [true; Detector::ALL.len()],
            excess: [Excess { factor: 2.0, least_ns: 10_000_000 }; 3],
            warmup: 25,
            history: 600,
            period_ns: 100_000_000,
            quantile: 0.05,
            quantile_metrics: vec![Metric::Memory, Metric::Io, Metric::Power],
            change_sigmas: 6.0,
            change_metrics: vec![Metric::Cpu, Metric::Memory, Metric::Power],
            efficiency_sigmas: 4.0,
            margin: 1.0,
            before: Reach::Iterations(5.0),
            after: Reach::Iterations(2.0),
            recorder_bytes: 16 << 20,
            budget: Budget { burst: 250e3, share: 0.01, hourly: 1e6 },
        }
    }
}

impl Options {
    /// Whether a detector is on.
    pub fn has(&self, detector: Detector) -> bool {
        self.is_on[detector as usize]
    }
}
