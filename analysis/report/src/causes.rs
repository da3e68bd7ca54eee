//! An origin's delay by cause.

use laggard_record::Causes;
use serde::Serialize;

/// Why a stretch took longer than its peers'.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// It ran for longer on a CPU.
    Work,
    /// Something else had its CPU.
    Preempted,
    /// It slept, or waited in the kernel.
    Blocked,
    /// It waited for a lock, or spun until another thread let it go on.
    Lock,
    /// It was in calls on files.
    Io,
    /// The kernel was mapping its pages, or working for it otherwise.
    PageFaults,
    /// Its data was on another NUMA node.
    RemoteMemory,
    /// Laggard's own work held it up.
    Tool,
    /// There is no evidence.
    Unknown,
}

/// The parts add up to the delay. Those that the kernel tells of are `None` if it told nothing, and
/// so are remote memory without samples, and I/O where none was seen.
#[derive(Clone, Serialize)]
pub struct Split {
    /// For [`Cause::Work`].
    pub work_ns: Option<u64>,
    /// For [`Cause::Preempted`].
    pub preempted_ns: Option<u64>,
    /// For [`Cause::Blocked`].
    pub blocked_ns: Option<u64>,
    /// For [`Cause::PageFaults`].
    pub page_faults_ns: Option<u64>,
    /// For [`Cause::RemoteMemory`].
    pub remote_memory_ns: Option<u64>,
    /// For [`Cause::Io`].
    pub io_ns: Option<u64>,
    /// For [`Cause::Lock`].
    pub lock_ns: u64,
    /// For [`Cause::Tool`].
    pub tool_ns: u64,
    /// The rest.
    pub unknown_ns: u64,
}

impl Split {
    /// `causes`, `lock_ns` and `io_ns` are parts of `recorded_ns`, of which `delay_ns` is reported.
    pub(crate) fn new(
        causes: Causes,
        lock_ns: u64,
        io_ns: u64,
        recorded_ns: u64,
        delay_ns: u64,
    ) -> Self {
        let whole_ns =
            recorded_ns.max(causes.total_ns().saturating_add(lock_ns).saturating_add(io_ns));
        let causes = causes.scaled(delay_ns, whole_ns);
        let [lock_ns, io_ns] =
            [lock_ns, io_ns].map(|ns| laggard_blame::scale(delay_ns, ns, whole_ns));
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
    pub(crate) fn with_tool(self, tool_ns: u64) -> Self {
        Self { tool_ns, ..self }
    }

    /// The time on a CPU that is not explained otherwise.
    pub(crate) fn work_ns(&self) -> u64 {
        self.work_ns.unwrap_or(0)
    }

    /// Moves a share of that to remote memory.
    pub(crate) fn set_remote_share(&mut self, share: f64) {
        if let Some(work_ns) = &mut self.work_ns {
            let remote_ns = ((*work_ns as f64 * share) as u64).min(*work_ns);
            (*work_ns, self.remote_memory_ns) = (*work_ns - remote_ns, Some(remote_ns));
        }
    }

    /// Moves time out of it, so that the kernel's part is at least `kernel_ns`.
    pub(crate) fn set_kernel_ns(&mut self, kernel_ns: u64) {
        if let (Some(work_ns), Some(faults_ns)) = (&mut self.work_ns, &mut self.page_faults_ns) {
            let more_ns = kernel_ns.saturating_sub(*faults_ns).min(*work_ns);
            (*work_ns, *faults_ns) = (*work_ns - more_ns, *faults_ns + more_ns);
        }
    }

    /// Moves a share of it to waiting for a lock, which is what spinning amounts to.
    pub(crate) fn set_spun_share(&mut self, share: f64) {
        if let Some(work_ns) = &mut self.work_ns {
            let spun_ns = ((*work_ns as f64 * share) as u64).min(*work_ns);
            (*work_ns, self.lock_ns) = (*work_ns - spun_ns, self.lock_ns.saturating_add(spun_ns));
        }
    }

    /// Each cause with its time, largest first.
    pub fn parts(&self) -> [(Cause, u64); 9] {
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

    /// The cause of the largest part.
    pub fn largest(&self) -> Cause {
        self.parts()[0].0
    }
}
