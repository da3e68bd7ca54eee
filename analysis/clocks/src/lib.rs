//! Offset and drift between clocks, with an error bound, from communication that happened anyway.
//!
//! Ranks that share a clock form a *domain*. No message is received before it is sent, and nobody
//! leaves a synchronising collective before everybody has entered it. Each such fact bounds one
//! domain's clock by another's. `docs/method/clocks.md` has the method and what it assumes.
//!
//! ```
//! use laggard_analysts::Analyst;
//! use laggard_clocks::{Envelope, Estimator, Layout};
//!
//! // Rank 1's clock is 5,000 ahead, and a message takes 10.
//! let analyst = Analyst::alone();
//! let mut estimator = Estimator::new(&analyst, Layout::of_hosts([("a", 0), ("b", 0)]));
//! let with = |peer| Envelope { peer, communicator: 0, tag: 0 };
//! estimator.send(0, with(1), 100);
//! estimator.receive(1, with(0), 5110);
//! estimator.send(1, with(0), 5110);
//! estimator.receive(0, with(1), 120);
//! let clocks = estimator.finish().unwrap();
//! assert!(clocks.correct(1, 5110).abs_diff(110) <= clocks.error_ns(1).unwrap());
//! assert!(clocks.error_ns(1).unwrap() < 20);
//! ```
#![forbid(unsafe_code)]

mod clocks;
mod estimator;
mod evidence;
mod fit;
mod hull;
mod layout;
mod pairing;
mod paths;
mod solve;

pub use clocks::{Clocks, Domain};
pub use estimator::{Estimator, estimate};
pub use laggard_matching::Envelope;
pub use layout::Layout;

/// Keeps a time within some 36 years of zero, so that sums of a few cannot overflow.
fn sane(ns: i64) -> i64 {
    ns.clamp(-1 << 60, 1 << 60)
}
