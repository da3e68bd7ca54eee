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
pub use machine::{Cpu, Module, Thread, is_runtime};
pub use plain::{Join, PlainSlice, PlainSlices, Share, Stretch};
pub use polls::{PollAllowance, Seen};
pub use summary::{Barrier, Origin, Profile, SliceMember};
pub use task::{Action, Creation, Edge, EdgeKind, Execution, TaskEvent, TaskGraph, TaskSite, Use};
pub use thinning::{
    Estimate, LONG_SPAN_NS, MOST_ESTIMATED_NS, Skipped, TaskPart, Weight, long_stretch_ns,
};
