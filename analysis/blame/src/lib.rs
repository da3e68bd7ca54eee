//! The rules of blame, for threads, tasks and ranks alike.
//!
//! 1. Each piece of work is compared with a **baseline**: the [`lower_median`] of its peers, unless
//!    that [hides the imbalance](median_hides). What it took beyond that is its *excess*.
//! 2. While several peers are still to come, they **share** the others' waiting ([`Sharing`]).
//! 3. An excess that nobody has waited for yet is a **[`Debt`]**. Whoever waits takes it on.
//!
//! [`Blame`] applies the first two to peers that all meet at once, and [`thresholds`] has every
//! figure by which anything is judged. Who counts as a peer is for each engine to say.
#![forbid(unsafe_code)]

mod debt;
mod notable;
mod peers;
mod spent;
pub mod thresholds;

pub use debt::Debt;
pub use notable::smallest_notable;
pub use peers::{Blame, Late, Peer};
pub use spent::Spent;

/// The place of the baseline among so many peers, shortest first. Noise barely moves it, and of two
/// peers it is the shorter.
#[inline]
pub fn lower_median(count: usize) -> usize {
    count.saturating_sub(1) / 2
}

/// Whether most peers are late, so that the first of them must be the baseline. The arguments say
/// how far the last is beyond the median, and beyond the first.
#[inline]
pub fn median_hides(beyond_median_ns: u64, beyond_first_ns: u64) -> bool {
    beyond_median_ns < thresholds::MEDIAN_SHOWS.of(beyond_first_ns)
}

/// What a peer is charged, while it and some others are still to come. They share the rest's waiting
/// equally. So a long delay is not diluted by many short ones, and two equal delays get equal blame.
#[derive(Default)]
pub struct Sharing(f64);

impl Sharing {
    /// Adds a time in which so many were waiting, and so many running. Returns the share so far.
    #[inline]
    pub fn add(&mut self, time_ns: u64, waiting: usize, running: usize) -> u64 {
        self.0 += time_ns as f64 * waiting as f64 / running as f64;
        self.0 as u64
    }
}

/// `amount × part / whole`, rounded down, and 0 for an empty whole.
#[inline]
pub fn scale(amount: u64, part: u64, whole: u64) -> u64 {
    match whole {
        0 => 0,
        _ if part == whole => amount,
        _ => match amount.checked_mul(part) {
            Some(product) => product / whole,
            None => (u128::from(amount) * u128::from(part) / u128::from(whole)) as u64,
        },
    }
}
