//! Streaming operators: a profile, logical-time slices, lateness and its origins.
//!
//! [`Analysis`] takes each thread's records in that thread's order, with any interleaving of
//! threads, and a [`Frontier`](laggard_record::Frontier) now and then. It reads no clock and does
//! no I/O, so a live run and the replay of its dump give the same results.
//!
//! ```
//! use laggard_record::{Context, ContextId, Kind, Span};
//! use laggard_stream::Analysis;
//!
//! let solve = ContextId(1);
//! let mut analysis = Analysis::default();
//! analysis.define(&Context::ROOT);
//! analysis.define(&Context {
//!     context: solve,
//!     parent: Some(ContextId::ROOT),
//!     kind: Kind::Region,
//!     name: Some("solve".into()),
//!     ..Context::ROOT
//! });
//! analysis.span(&Span { context: solve, duration_ns: 70, nested_ns: 20, ..Span::default() });
//!
//! let profile = analysis.profile().next().unwrap();
//! assert_eq!((profile.count, profile.total_ns, profile.exclusive_ns), (1, 70, 50));
//! ```
#![forbid(unsafe_code)]

mod activity;
mod analysis;
mod assembly;

mod by_thread;
mod calls;
mod causes;
mod debt;
mod estimates;
mod head_starts;
mod histogram;
mod lamport;
mod ledger;
mod plain;
mod pool;
mod profile;
mod solver;
mod tasks;
mod tree;
mod usage;
mod worst;

pub use analysis::Analysis;

pub use plain::Slices;
pub use worst::WorstSlices;
