//! Why was a job's I/O slow? This follows IOMiner's method.
//!
//! A [`Job`] comes from a [`darshan`] log or from a recorded run. Its [`Summary`] has the totals.
//! A [`sweep`] over its [`intervals`] finds the files that kept it waiting, and a [`diagnosis`]
//! weighs their [`factors`]. [`slurm`] and [`lmt`] say what the centre knew at the time, and
//! [`hints`] what worked for earlier jobs.
#![deny(unsafe_code)]

mod busiest;
pub mod darshan;
pub mod diagnosis;
pub mod factors;
pub mod hints;
pub mod intervals;
mod job;
mod layers;
pub mod lmt;
pub mod slurm;
pub mod summary;
pub mod sweep;
pub mod targets;
pub mod text;
pub mod tuning;
mod zone;

pub use job::*;
pub use layers::Layers;
pub use summary::Summary;
pub use zone::{Zone, utc};

/// A sum that a damaged input cannot overflow.
fn sum(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, u64::saturating_add)
}

/// `None` if there is no whole.
fn share(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| (part / whole).clamp(0.0, 1.0))
}

/// The value with at most that share of the others below it. There must be one.
fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    let at = ((values.len() - 1) as f64 * share) as usize;
    *values.select_nth_unstable_by(at, f64::total_cmp).1
}
