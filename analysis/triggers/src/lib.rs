//! What decides which events a triggered run keeps, after SIOX. It has no clock, threads or I/O.
//!
//! In each process, a [`Watch`] finds unusually long regions, waits and lateness. In one process of
//! each node, a [`Reasoner`] does the same for the node's metrics, and says what state it is in.
//! Each anomaly opens a window in a [`Recorder`], which hands over the events in it, past and future.
#![forbid(unsafe_code)]

mod budget;
mod options;
mod reasoner;
mod recorder;
mod series;
mod tail;
mod watch;
mod windows;

pub use budget::Bucket;
pub use options::{Budget, Detector, Excess, Metric, Options, Reach};
pub use reasoner::{Observation, Reasoner, Sample, State, Verdict};
pub use recorder::{Event, Outcome, Recorder};
pub use watch::{Finding, Watch};
pub use windows::Period;
