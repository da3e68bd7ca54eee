//! Origins across ranks: follows each wait in MPI back to the computation that caused it.
//!
//! A job is taken a [`Window`] of time at once, so that memory does not grow with its length and a
//! running job can be followed. Each window goes through five stages, which several
//! [analysts](laggard_analysts) may share, each with a block of the ranks.
//!
//! | Stage | Gives | Analysts exchange |
//! |---|---|---|
//! | `number` | Each call with the *stretch* of computation before it, and which execution of that it is | Where the window ends |
//! | `join` | Each end with its message or collective | The ends that cross their borders |
//! | `baseline` | Each long stretch with the usual one | A sample of each execution |
//! | `propagate` | Each wait with the delays behind it; and the critical path | The state of ranks that others' ranks waited for |
//! | `ledger` | Each origin's totals | Charges to others' ranks |
//!
//! [`Windows`] does the first, and [`Engine`] the rest, so that the two can run side by side. The answer
//! does not depend on the number of analysts, and on the size of the windows only at the limits of memory and where
//! several hold a lock in turn. `docs/method/ranks.md` has the
//! rules. A change to them must raise `RULES` in `laggard_dump::derived`, or stored answers would outlive it.
//! Nothing here reads a clock or a file.
//!
//! # A worked example
//!
//! Three ranks pass a message round a ring, twice. Each computes for 100 ns first, but in the first
//! round rank 1 takes 150.
//!
//! ```text
//!           0        100   150       200   250
//! rank 0    |-work---|S R--work------|S Rwait|
//! rank 1    |-work---------|S R--work------|S R
//! rank 2    |-work---|S Rwait|--work-------|S R
//! ```
//!
//! 1. *Number.* Each rank's first stretch is execution 0 of the one between the start and the send.
//! 2. *Join.* Rank 2's first receive goes with rank 1's first send, which began 50 ns after it.
//! 3. *Baseline.* Rank 1's stretch is 50 ns longer than the lower median of 100, 100 and 150. That
//!    excess becomes its *debt*.
//! 4. *Propagate.* Rank 2's wait of 50 ns is charged to that debt, and rank 2 takes the debt on. In the
//!    second round rank 0 waits for rank 2, which has done nothing slowly, and so rank 1 is charged again.
//! 5. *Ledger.* Rank 1's origin gets both waits, and its delay once.
//!
//! ```
//! use laggard_analysts::Analyst;
//! use laggard_origins::{Call, Clock, End, Engine, Windows};
//! use laggard_record::Operation::{Receive, Send};
//!
//! // For each round: when the rank sent, and when its receive ended.
//! let times = [[(100, 100), (200, 250)], [(150, 150), (250, 250)], [(100, 150), (250, 250)]];
//! let mut ranks = [0, 1, 2].map(|rank: u32| {
//!     let call = |operation, peer: u32, enter, exit| {
//!         let ends = [End { operation, peer: Some(peer % 3), ..End::default() }].into();
//!         Call { site: operation as u32, enter, exit, ends, ..Call::default() }
//!     };
//!     let mut calls = vec![Call { is_start: true, ..Call::default() }];
//!     for (sent, done) in times[rank as usize] {
//!         calls.extend([call(Send, rank + 1, sent, sent), call(Receive, rank + 2, sent, done)]);
//!     }
//!     calls.into_iter()
//! });
//!
//! let analyst = Analyst::alone();
//! let mut windows = Windows::new(analyst.blocks(3));
//! let mut engine = Engine::new(&analyst, vec![Clock::default(); 3]);
//! while let Some(window) = windows.next(&analyst, &mut ranks)? {
//!     engine.add(&analyst, &window)?;
//! }
//! let [(key, origin)] = &engine.outcome(&analyst)?.origins[..] else { panic!() };
//! assert_eq!((key.rank, origin.delay_ns, origin.wait_ns), (1, 50, 100));
//! # Ok::<(), laggard_analysts::Broken>(())
//! ```
#![forbid(unsafe_code)]

mod baseline;
mod call;
mod engine;
mod join;
mod lateness;
mod ledger;
mod number;
mod outcome;
mod propagate;
mod sample;
mod window;
mod work;

pub use call::{Call, Clock, End, LateThread, Next, Part, Polls, Source};
pub use engine::Engine;
pub use lateness::{Group, Lateness, groups};
pub use number::Windows;
pub use outcome::{
    Blamed, Efficiency, Key, Origin, Outcome, PathShare, RankTimes, Unmatched, Wait, Waiting, Where,
};
pub use window::Window;

/// The time from `earlier` to `later`, or 0.
#[inline]
fn since(earlier: i64, later: i64) -> u64 {
    if later > earlier { later.abs_diff(earlier) } else { 0 }
}

/// A sum that damaged input cannot overflow.
#[inline]
fn add(sum_ns: &mut u64, more_ns: u64) {
    *sum_ns = sum_ns.saturating_add(more_ns);
}

/// The same, of many.
#[inline]
fn total(amounts: impl Iterator<Item = u64>) -> u64 {
    amounts.fold(0, u64::saturating_add)
}
