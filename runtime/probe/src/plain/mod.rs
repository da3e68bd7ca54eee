//! Plain stretches: how they lie in a ring, and how the rings of a team are read side by side.
//!
//! [`PlainSlices`](laggard_record::PlainSlices) says what they are.

pub(crate) mod wire;
mod zipper;

pub use zipper::Zipper;
