//! Chooses a loop's policy: in turn while exploring, or by a saved model.
//!
//! A loop is [declared](declare) once, and asks at each execution. Asking takes no lock and
//! allocates nothing, except that exploring does both on first sight of some features.
//!
//! ```
//! use laggard_policy::{Node, Rule, Signature};
//!
//! let signature = Signature {
//!     name: "axpy".into(),
//!     policies: vec!["sequential".into(), "parallel".into()],
//!     features: vec!["size".into()],
//! };
//! let split = Node::Split { feature: 0, threshold: 2000.0, above: 2 };
//! let rule = Rule { signature, trees: vec![vec![split, Node::Leaf(0), Node::Leaf(1)]] };
//! assert_eq!([100.0, 1e6].map(|size| rule.choose(&[size])), [0, 1]);
//! ```
#![forbid(unsafe_code)]

mod cases;
mod ladder;
pub mod model;
mod rule;
mod tuner;

pub use cases::{Case, Tally, rounded};
pub use rule::{Node, Rule, Signature};
pub use tuner::{
    Choice, Explored, Loop, Source, begin, declare, end, explored, forget_trials, hold, start,
};

/// The loops of a process, or of a model.
pub const MAX_LOOPS: usize = 4096;
/// The policies of one loop.
pub const MAX_POLICIES: usize = 64;
/// The features of one loop.
pub const MAX_FEATURES: usize = 16;
/// The trees that vote on one loop.
pub const MAX_TREES: usize = 100;
/// The splits from a tree's root to a leaf.
pub const MAX_DEPTH: usize = 32;
