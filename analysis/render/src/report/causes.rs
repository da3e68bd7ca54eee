//! An origin's causes in words.

use laggard_report::{Cause, Finding, Instructions, Origin};
use laggard_units::percent;
use laggard_words::{abridge, tail};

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
pub fn describe(origin: &Origin, finding: &Finding) -> Option<String> {
    let Origin { causes: split, holder, spun_in, file, .. } = origin;
    let total_ns: f64 = split.parts().iter().map(|(_, ns)| *ns as f64).sum();
    let describe = |(cause, ns): (Cause, u64)| {
        let words = match cause {
            Cause::Work => on_its_cpu(finding),
            Cause::Preempted => "preempted: something else had its CPU".into(),
            Cause::Blocked => "blocked: asleep, or waiting in the kernel".into(),
            Cause::PageFaults if origin.has_few_faults => {
                "in the kernel: system calls, or faults on huge pages".into()
            }
            Cause::PageFaults => "page faults or other time in the kernel".into(),
            Cause::RemoteMemory => "remote memory: its data is on another NUMA node".into(),
            Cause::Tool => "Laggard's own work".into(),
            Cause::Lock => match (spun_in, holder) {
                (Some(site), _) => format!("spinning in {}", abridge(site, 80)),
                (_, Some(site)) => format!("waiting for a lock, held at {}", abridge(site, 80)),
                _ => "waiting for a lock".into(),
            },
            Cause::Io => {
                file.as_ref().map_or("I/O".into(), |it| format!("I/O on {}", tail(it, 56)))
            }
            Cause::Unknown => "unknown".to_owned(),
        };
        (ns as f64 >= WORTH_MENTIONING * total_ns)
            .then(|| format!("{} {words}", percent(ns as f64 / total_ns)))
    };
    let is_known = (split.unknown_ns as f64) < (1.0 - WORTH_MENTIONING) * total_ns;
    is_known.then(|| split.parts().into_iter().filter_map(describe).collect::<Vec<_>>().join("; "))
}
