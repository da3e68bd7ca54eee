//! What Laggard reads from the machine. Whatever cannot be read is `None`, never a guess.
#![deny(unsafe_code)]

mod binding;
mod cpu_list;
mod files;
mod host;
mod metrics;
mod parts;
mod switches;
mod topology;

pub use binding::binding;
pub use cpu_list::{format_cpu_list, parse_cpu_list};
pub use host::{clock_id, clock_sources, host_name, pid_namespace};
pub use metrics::Meter;
pub use parts::parts;
pub use switches::{FAULT_PERIOD, SchedulerTotals, Switch, Switches};
pub use topology::{SYSTEM_ROOT, cpus};
