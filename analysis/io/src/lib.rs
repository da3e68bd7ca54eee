//! Readers of a centre's logs.

pub mod slurm;
pub mod text;
mod zone;

pub use zone::{Zone, utc};
