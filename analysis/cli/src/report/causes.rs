//! An origin's delay by cause, and what to say about it.

use laggard_record::Causes;
use serde::Serialize;

use crate::terminal::percent;

/// A part is mentioned from this share of the delay.
const WORTH_MENTIONING: f64 = 0.15;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Work,
    Preempted,
    Blocked,
    Lock,
    Io,
    PageFaults,
    RemoteMemory,
    Tool,
    Unknown,
}

/// The parts add up to the delay. Those that the kernel tells of are `None` if it told nothing, and
/// so are remote memory without samples, and I/O where none was seen.
#[derive(Clone, Serialize)]
pub struct Split {
    work_ns: Option<u64>,
    preempted_ns: Option<u64>,
    blocked_ns: Option<u64>,
    page_faults_ns: Option<u64>,
    remote_memory_ns: Option<u64>,
    io_ns: Option<u64>,
    lock_ns: u64,
    tool_ns: u64,
    unknown_ns: u64,
}

impl Split {
    /// `causes`, `lock_ns` and `io_ns` are parts of `recorded_ns`, of which `delay_ns` is reported.
    pub fn new(causes: Causes, lock_ns: u64, io_ns: u64, recorded_ns: u64, delay_ns: u64) -> Self {
        let whole_ns =
            recorded_ns.max(causes.total_ns().saturating_add(lock_ns).saturating_add(io_ns));
        let causes = causes.scaled(delay_ns, whole_ns);
        let [lock_ns, io_ns] =
            [lock_ns, io_ns].map(|ns| laggard_stream::scale(delay_ns, ns, whole_ns));
        let [work_ns, preempted_ns, blocked_ns, page_faults_ns] =
            causes.parts().map(|ns| (causes.total_ns() > 0).then_some(ns));
        let unknown_ns = delay_ns
            .saturating_sub(causes.total_ns())
            .saturating_sub(lock_ns)
            .saturating_sub(io_ns);
        Self {
            work_ns,
            preempted_ns,
            blocked_ns,
            page_faults_ns,
            remote_memory_ns: None,
            io_ns: (io_ns > 0).then_some(io_ns),
            lock_ns,
            tool_ns: 0,
            unknown_ns,
        }
    }

    /// Adds Laggard's own time, which was not in the delay.
    pub fn with_tool(self, tool_ns: u64) -> Self {
        Self { tool_ns, ..self }
    }

    /// The time on a CPU that is not explained otherwise.
    pub fn work_ns(&self) -> u64 {
        self.work_ns.unwrap_or(0)
    }

    /// Moves a share of that to remote memory.
    pub fn set_remote_share(&mut self, share: f64) {
        if let Some(work_ns) = &mut self.work_ns {
            let remote_ns = ((*work_ns as f64 * share) as u64).min(*work_ns);
            (*work_ns, self.remote_memory_ns) = (*work_ns - remote_ns, Some(remote_ns));
        }
    }

    /// Largest first.
    fn parts(&self) -> [(Cause, u64); 9] {
        let mut parts = [
            (Cause::Unknown, Some(self.unknown_ns)),
            (Cause::Work, self.work_ns),
            (Cause::Preempted, self.preempted_ns),
            (Cause::Blocked, self.blocked_ns),
            (Cause::PageFaults, self.page_faults_ns),
            (Cause::RemoteMemory, self.remote_memory_ns),
            (Cause::Lock, Some(self.lock_ns)),
            (Cause::Io, self.io_ns),
            (Cause::Tool, Some(self.tool_ns)),
        ]
        .map(|(cause, ns)| (cause, ns.unwrap_or(0)));
        parts.sort_by_key(|(_, ns)| std::cmp::Reverse(*ns));
        parts
    }

    pub fn largest(&self) -> Cause {
        self.parts()[0].0
    }

    /// The larger parts in words, unless nothing is known.
    pub fn describe(&self, holder: Option<&str>, file: Option<&str>) -> Option<String> {
        let total_ns: f64 = self.parts().iter().map(|(_, ns)| *ns as f64).sum();
        let describe = |(cause, ns): (Cause, u64)| {
            let words = match cause {
                Cause::Work => "more work".into(),
                Cause::Preempted => "preempted: something else had its CPU".into(),
                Cause::Blocked => "blocked: asleep, or waiting in the kernel".into(),
                Cause::PageFaults => "page faults".into(),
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
        let is_known = (self.unknown_ns as f64) < (1.0 - WORTH_MENTIONING) * total_ns;
        is_known
            .then(|| self.parts().into_iter().filter_map(describe).collect::<Vec<_>>().join("; "))
    }
}
