//! One ledger of the time of all the threads that a run holds. `docs/method/findings.md` defines its parts.
//!
//! Waiting is measured by the adapters, and time in the kernel or off the CPU by samples. What is left
//! is useful work. Each part is taken from what the earlier ones left, so they always add up.

mod process;
mod sampled;

use serde::Serialize;

use crate::add;
pub(crate) use process::{Account, Times};
pub(crate) use sampled::Sampled;

/// Where the time went, summed over threads. The other fields add up to the first.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Ledger {
    /// Each process's time, times the threads of its largest team.
    pub whole_ns: u64,
    /// In the program's own code, or asleep there.
    pub useful_ns: u64,
    /// Waiting for a late peer.
    pub imbalance_ns: u64,
    /// Idle while one thread ran between parallel regions.
    pub serial_ns: u64,
    /// Waiting for peers that were not late, as in a pipeline.
    pub dependence_ns: u64,
    /// In MPI, after the partner had come.
    pub transfer_ns: u64,
    /// Waiting for locks.
    pub locks_ns: u64,
    /// Starting, waking and scheduling threads and tasks.
    pub runtime_ns: u64,
    /// In page faults and other work of the kernel.
    pub page_faults_ns: u64,
    /// In calls on files.
    pub io_ns: u64,
    /// Without a CPU.
    pub preempted_ns: u64,
    /// A master waiting for its workers, which holds nobody up.
    pub serving_ns: u64,
    /// Waiting because of Laggard.
    pub tool_ns: u64,
    /// Lost in a way that cannot be told.
    pub unknown_ns: u64,
}

impl Ledger {
    /// Each part in words with its time, largest first.
    pub fn parts(&self) -> [(&'static str, u64); 13] {
        let mut copy = *self;
        let mut parts = copy.parts_mut().map(|(name, ns)| (name, *ns));
        parts.sort_by_key(|(_, ns)| std::cmp::Reverse(*ns));
        parts
    }

    /// A time as a fraction of the whole.
    pub fn share(&self, ns: u64) -> f64 {
        ns as f64 / self.whole_ns.max(1) as f64
    }

    fn parts_mut(&mut self) -> [(&'static str, &mut u64); 13] {
        [
            ("useful", &mut self.useful_ns),
            ("imbalance", &mut self.imbalance_ns),
            ("serial", &mut self.serial_ns),
            ("dependence", &mut self.dependence_ns),
            ("transfer", &mut self.transfer_ns),
            ("locks", &mut self.locks_ns),
            ("runtime", &mut self.runtime_ns),
            ("kernel", &mut self.page_faults_ns),
            ("I/O", &mut self.io_ns),
            ("preempted", &mut self.preempted_ns),
            ("serving", &mut self.serving_ns),
            ("Laggard", &mut self.tool_ns),
            ("unknown", &mut self.unknown_ns),
        ]
    }

    /// Makes the losses fit into the whole, which estimates may exceed, and the rest useful.
    pub(crate) fn balanced(mut self) -> Self {
        let whole_ns = self.whole_ns;
        let lost_ns = self.parts().iter().fold(0u64, |sum, (_, ns)| sum.saturating_add(*ns));
        let mut left_ns = whole_ns;
        for (_, ns) in self.parts_mut() {
            *ns = laggard_blame::scale(*ns, whole_ns.min(lost_ns), lost_ns).min(left_ns);
            left_ns -= *ns;
        }
        Self { useful_ns: left_ns, ..self }
    }

    pub(crate) fn of(accounts: &[Account]) -> Self {
        let mut sum = Self::default();
        for mut own in accounts.iter().map(|account| account.ledger) {
            add(&mut sum.whole_ns, own.whole_ns);
            sum.parts_mut()
                .into_iter()
                .zip(own.parts_mut())
                .for_each(|((_, sum), (_, ns))| add(sum, *ns));
        }
        sum
    }
}
