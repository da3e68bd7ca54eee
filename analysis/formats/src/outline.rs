//! What is known about a trace without going through its events.

use std::collections::BTreeMap;

use laggard_record::Kind;
use serde::{Deserialize, Serialize};

/// A trace's regions and processes, and what it lacks.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    /// By id.
    pub regions: Vec<Region>,
    /// MPI's ranks in order, and then any others.
    pub processes: Vec<Process>,
    /// How many of those are ranks.
    pub ranks: u32,
    /// How many there are of each thing that is not read, or is missing.
    pub skipped: BTreeMap<Skipped, u64>,
    /// The processes that have fewer records than the trace's definitions say.
    pub short_processes: Vec<u32>,
    /// The time of the earliest event.
    pub start_ns: i64,
}

/// A function, or an OpenMP construct.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Region {
    /// Its name.
    pub name: String,
    /// What it is.
    pub kind: Kind,
    /// Where it is.
    pub site: Site,
}

/// A place in the source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// Its file and line.
    pub line: Option<(String, u32)>,
    /// Of an MPI call, the function that it is in.
    pub function: Option<String>,
    /// The same, for those through which that was reached.
    pub callers: Option<String>,
}

/// A process of a trace.
#[derive(Debug, Serialize, Deserialize)]
pub struct Process {
    /// Its host.
    pub host: String,
    /// Its threads' numbers in the trace, with its main thread's first. That one's is the process's own.
    pub threads: Vec<u32>,
}

/// What a trace has and Laggard does not read, or what it lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Skipped {
    /// Accelerators' streams that have events.
    Devices,
    /// Records of one-sided communication.
    OneSided,
    /// OpenMP's tasks, whose dependences are unknown.
    Tasks,
    /// Locks that were acquired, and threads that were waited for.
    ThreadWaits,
    /// Samples and entries that name a calling context, and no region.
    CallingContexts,
    /// Times at which recording was switched off.
    Pauses,
    /// Parallel regions that come without their team.
    Teamless,
    /// Receives that are posted, and neither completed nor cancelled.
    OpenReceives,
    /// Non-blocking collectives that their thread never completes.
    OpenCollectives,
    /// Calls of `MPI_Sendrecv`, if none of them has a message.
    EmptyExchanges,
    /// Messages and collectives on other threads than a rank's main one. Only steps lack these.
    CallsOfThreads,
}

impl Region {
    /// Whether it is one of OpenMP's. Steps see through those.
    pub fn is_construct(&self) -> bool {
        !matches!(self.kind, Kind::Region | Kind::Mpi | Kind::Io | Kind::Root)
    }
}
