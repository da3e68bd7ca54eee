//! The structure of a program's computation, from its bursts. No I/O.
//!
//! ```
//! use laggard_bursts::{NOISE, Points, dbscan};
//!
//! let points = Points::new(1, vec![0.10, 0.11, 0.12, 0.5, 0.90, 0.91]);
//! assert_eq!(dbscan(&points, 0.015, 2), [0, 0, 0, NOISE, 1, 1]);
//! ```
#![forbid(unsafe_code)]

mod align;
mod classify;
mod dbscan;
mod eps;
mod fold;
mod labels;
mod points;
mod refine;
mod score;
mod sequences;
mod sets;
mod spline;
mod track;
mod tree;

pub use classify::Classifier;
pub use dbscan::dbscan;
pub use eps::{EpsSeries, eps_series};
pub use fold::{Curve, STEPS, usual_durations};
pub use labels::{Label, NOISE, count_clusters, renumber};
pub use points::Points;
pub use refine::{Refinement, Step, refine};
pub use score::{Scores, join_simultaneous};
pub use sequences::Sequences;
pub use track::{Frame, track};
