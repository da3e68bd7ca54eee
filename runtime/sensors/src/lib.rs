//! What Laggard reads from the machine. Whatever cannot be read is `None`, never a guess.
#![deny(unsafe_code)]

mod binding;
mod cpu_list;
mod files;
mod host;
mod metrics;
mod parts;
mod powercap;
mod switches;
mod topology;
mod traffic;

pub use binding::binding;
pub use cpu_list::{format_cpu_list, parse_cpu_list};
pub use files::entries;
pub use host::{clock_id, clock_sources, host_name, pid_namespace};
pub use metrics::Meter;
pub use parts::parts;
pub use powercap::{POWERCAP_ROOT, Powercap, Unreadable};
pub use switches::{FAULT_PERIOD, SchedulerTotals, Switch, Switches};
pub use topology::{SYSTEM_ROOT, cpus};
pub use traffic::{process_traffic, thread_traffic};
