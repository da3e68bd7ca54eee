//! An origin's causes in words.

use laggard_report::{Cause, Finding, Instructions, Split};
use laggard_units::percent;

/// A part is mentioned from this share of the delay.
const WORTH_MENTIONING: f64 = 0.15;

/// Time on a CPU is called more work, or slower work, only with evidence.
fn on_its_cpu(finding: &Finding) -> String {
    match finding.instructions {
        Some(Instructions { ratio, is_more_work: true }) => {
            format!("more work: {ratio:.2} times its peers' instructions")
        }
        Some(Instructions { ratio, .. }) => format!(
            "slower work, as by cache misses or a slower CPU: {ratio:.2} times its peers' instructions"
        ),
        None if finding.functions.first().is_some_and(|it| it.is_own) => "more work".into(),
        None => "on its CPU: more work, slower work, or spinning".into(),
    }
}

/// The larger parts in words, unless nothing is known.
pub fn describe(
    split: &Split,
    holder: Option<&str>,
    file: Option<&str>,
    finding: &Finding,
) -> Option<String> {
    let total_ns: f64 = split.parts().iter().map(|(_, ns)| *ns as f64).sum();
    let describe = |(cause, ns): (Cause, u64)| {
        let words = match cause {
            Cause::Work => on_its_cpu(finding),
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
