//! The phases of a program's computation: a [`Method`] reads [`Bursts`] and clusters them, and a
//! [`Summary`] says what each cluster is like.

mod dimension;
mod from_run;
mod from_sheet;
mod live;
mod method;
mod sampled;
mod space;
mod stretches;
pub(crate) mod summary;
pub(crate) mod table;

pub use dimension::{Dimension, Keep};
pub use from_run::read as of_run;
pub use live::{Live, Phases};
pub use method::{Clustering, Method};
pub use space::{Axis, Space};
pub use summary::{Cluster, CpiStack, Place, Step, Summary};
pub use table::{Bursts, DURATION, Lane};
