//! Origins across ranks: follows each wait in MPI back to the computation that caused it.
//!
//! [`Engine`] pulls every rank's [`Call`]s from a [`Source`], and visits their entries and exits in
//! time order. So whoever a call waited for has always been seen, and memory follows the messages
//! in flight, not the length of the run. The same pass gives the critical path and the efficiency.
//! `docs/ranks.md` has the rules. Nothing here reads a clock or a file.
#![forbid(unsafe_code)]

mod behaviours;
mod call;
mod debt;
mod engine;
mod explain;
mod feed;
mod leaving;
mod ledger;
mod matching;
mod outcome;
mod path;
mod polling;
mod stretch;
mod timeline;
mod waits;

pub use behaviours::{Behaviours, Group};
pub use call::{Call, Clock, End, Next, Part, Polls, Source};
pub use engine::Engine;
pub use outcome::{
    Efficiency, Key, Origin, Outcome, PathShare, RankTimes, Unmatched, Waiting, Where,
};
