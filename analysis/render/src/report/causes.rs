//! An origin's causes in words.

use laggard_report::{Cause, Split};
use laggard_units::percent;

/// A part is mentioned from this share of the delay.
const WORTH_MENTIONING: f64 = 0.15;

/// The larger parts in words, unless nothing is known. Time on a CPU is called more work only with
/// evidence: `has_own_code` says that the late one ran functions that its peers did not.
pub fn describe(
    split: &Split,
    holder: Option<&str>,
    file: Option<&str>,
    has_own_code: bool,
) -> Option<String> {
    let total_ns: f64 = split.parts().iter().map(|(_, ns)| *ns as f64).sum();
    let describe = |(cause, ns): (Cause, u64)| {
        let words = match cause {
            Cause::Work if has_own_code => "more work".into(),
            Cause::Work => "on its CPU: more work, slower work, or spinning".into(),
            Cause::Preempted => "preempted: something else had its CPU".into(),
            Cause::Blocked => "blocked: asleep, or waiting in the kernel".into(),
            Cause::PageFaults => "page faults or other time in the kernel".into(),
            Cause::RemoteMemory => "remote memory: its data is on another NUMA node".into(),
            Cause::Tool => "Laggard's own work".into(),
            Cause::Lock => holder.map_or("waiting for a lock".into(), |site| {
                format!("waiting for a lock, held at {site}")
            }),
            Cause::Io => file.map_or("I/O".into(), |file| format!("I/O on {file}")),
            Cause::Unknown => "unknown".to_owned(),
        };
        (ns as f64 >= WORTH_MENTIONING * total_ns)
            .then(|| format!("{} {words}", percent(ns as f64 / total_ns)))
    };
    let is_known = (split.unknown_ns as f64) < (1.0 - WORTH_MENTIONING) * total_ns;
    is_known.then(|| split.parts().into_iter().filter_map(describe).collect::<Vec<_>>().join("; "))
}
