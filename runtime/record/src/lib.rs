//! The records and summaries that Laggard's stages exchange.
//!
//! Threads produce [`Record`]s. Each refers to a [`Context`], a node in the tree of regions and
//! constructs. Operators turn records into summaries: [`Profile`], [`SliceMember`], [`Barrier`]
//! and [`Origin`]. Every time is in nanoseconds on the host's `CLOCK_MONOTONIC_RAW`.
#![forbid(unsafe_code)]

mod causes;
mod communication;
mod context;
mod event;
mod frontier;
mod hints;
mod ids;
mod io;
mod launch;
mod machine;
mod plain;
mod polls;
mod summary;
mod task;
mod thinning;

pub use causes::Causes;
pub use communication::{Communication, OneSided, Operation, PlainRow, Transfer, WORLD};
pub use context::{Context, Kind};
pub use event::{Access, Activity, Arrival, Attribute, Gap, GapKind, Leaf, Object, Record, Span};
pub use frontier::Frontier;
pub use hints::HintsPlan;
pub use ids::{ContextId, RankId, TaskId, TeamId, TimelineId};
pub use io::{Interface, IoAction, IoCall, IoOperation};
pub use launch::Launch;
pub use machine::{Cpu, Module, OPENMP_RUNTIMES, Thread, is_openmp, is_runtime};
pub use plain::{Join, PlainSlice, PlainSlices, Share, Stretch};
pub use polls::{PollAllowance, Seen};
pub use summary::{Barrier, Origin, Profile, SliceMember};
pub use task::{Action, Creation, Edge, EdgeKind, Execution, TaskEvent, TaskGraph, TaskSite, Use};
pub use thinning::{
    Estimate, LONG_SPAN_NS, MOST_ESTIMATED_NS, Skipped, TaskPart, Weight, long_stretch_ns,
};

/// About the most that a fault on a small page takes, with its share of unmapping the page again. The kernel tells
/// when faults happen, and not how long they take.
pub const FAULT_NS: u64 = 5000;
/// A call, or a run of polls, that has lasted this long counts as one that has not returned.
pub const PENDING_NS: u64 = 100_000_000;

/// The first so many plain threads are recorded. Giving one its ring takes as long as creating it.
pub const MOST_PLAIN_THREADS: usize = 512;

/// FNV-1a, which every host and release computes alike.
pub fn stable_hash(bytes: impl Iterator<Item = u8>) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    bytes.fold(0xcbf2_9ce4_8422_2325, step)
}
