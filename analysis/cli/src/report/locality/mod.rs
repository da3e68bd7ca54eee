//! The report's part on memory: where each object's accesses went, and what to do about it.

mod gather;
mod judge;
mod model;
mod slowdown;
mod sources;
mod text;

pub use gather::{Locality, Sites};
pub use model::{Memory, Object};
pub use slowdown::{Scope, Slowdowns};
pub use text::{explain, render};
