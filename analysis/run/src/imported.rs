//! What marks a run that was made from another tool's trace.

/// The `clock` of an imported run's processes.
pub const CLOCK: &str = "imported";
/// The setting that holds an imported run's time at its trace's time 0.
pub const ORIGIN_SETTING: &str = "TRACE_ORIGIN_NS";
