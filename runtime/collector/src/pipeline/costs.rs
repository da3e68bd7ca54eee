//! What the collector's own work takes from the application.

use crate::host::system::thread_cpu_ns;

/// A smaller pass is mostly its fixed cost.
const FEWEST_SLOTS: u64 = 4096;
/// On a CPU of its own, one over this of its time still counts, so that it keeps up with room to spare.
const SPARE_CPU_PART: u64 = 16;

#[derive(Default)]
pub(super) struct Costs {
    /// The CPU time of the thread that collects, when it was last taken.
    taken_at_ns: u64,
    /// The recent passes' slots and time, each halved at every pass.
    recent: (u64, u64),
    pub was_in_the_way: bool,
}

impl Costs {
    /// Call on the thread that carries on after a pause.
    pub fn resume(&mut self) {
        self.taken_at_ns = thread_cpu_ns();
    }

    /// Tells the threads' budgets what a slot costs, after a drain that began at this CPU time.
    pub fn learn(&mut self, slots: u64, began_ns: u64, is_in_the_way: bool) {
        if slots >= FEWEST_SLOTS {
            let busy_ns =
                (thread_cpu_ns() - began_ns) / if is_in_the_way { 1 } else { SPARE_CPU_PART };
            self.recent = (self.recent.0 / 2 + slots, self.recent.1 / 2 + busy_ns);
            laggard_probe::set_collector_cost(self.recent.1 / self.recent.0);
        }
    }

    /// Its CPU time since the last call, or 0 if that cost the application nothing.
    pub fn take(&mut self, cpu_ns: u64, is_in_the_way: bool) -> u64 {
        let since_ns = cpu_ns.saturating_sub(std::mem::replace(&mut self.taken_at_ns, cpu_ns));
        self.was_in_the_way = is_in_the_way;
        if is_in_the_way { since_ns } else { 0 }
    }
}
