//! The report's part on memory: where each object's accesses went, and what to do about it.

mod gather;
mod judge;
mod model;
mod slowdown;
mod sources;

pub(crate) use gather::Locality;
pub use gather::Sites;
pub use model::{
    AtLevel, Counts, Finding, FirstTouch, InPlace, InSlice, Latency, Memory, Object, OnCpu,
    OnThread, Parts, Route,
};
pub(crate) use slowdown::{Scope, Slowdowns};
