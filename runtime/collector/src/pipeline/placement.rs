//! Keeps the collector off the CPUs of the threads that it drains.
//!
//! The kernel likes to wake a thread on its waker's CPU, even beside an idle one, and can keep that
//! up for a whole run. The application's thread then pays for the analysis as well.

use crate::host::session::Config;
use crate::host::system::Affinity;

/// Passes for which the kernel chooses, after a spare CPU proved too busy to keep up on.
const PASSES_AFTER_DROP: u32 = 1000;

pub(crate) struct Placement {
    /// The CPUs that the process started with. The collector never leaves them.
    allowed: Option<Affinity>,
    current: Option<Affinity>,
    dropped: u64,
    hands_off: u32,
    /// Those of the host.
    ranks: usize,
    cpus: usize,
}

impl Placement {
    pub fn new(Config { affinity, ranks_here, cpus, .. }: &Config) -> Self {
        Self {
            allowed: *affinity,
            current: *affinity,
            dropped: 0,
            hands_off: 0,
            ranks: *ranks_here,
            cpus: *cpus,
        }
    }

    /// Whether a pass took its CPU from the application. `busy` has each working thread's, in order.
    /// Two that share one have been pushed aside. Other ranks are taken to be as busy as this one.
    pub fn is_in_the_way(&self, own_cpu: Option<u16>, busy: &[u16]) -> bool {
        own_cpu.is_none_or(|own| busy.contains(&own))
            || busy.windows(2).any(|pair| pair[0] == pair[1])
            || (self.ranks > 1 && self.ranks * busy.len() >= self.cpus)
    }

    /// Call after each pass, with the CPUs on which its records were made.
    pub fn update(&mut self, own_cpu: Option<u16>, busy: &[u16], dropped: u64) {
        let Some(allowed) = self.allowed else { return };
        let has_dropped = std::mem::replace(&mut self.dropped, dropped) < dropped;
        self.hands_off =
            if has_dropped { PASSES_AFTER_DROP } else { self.hands_off.saturating_sub(1) };
        let wanted = match self.hands_off {
            0 if own_cpu.is_some_and(|own| busy.contains(&own)) => {
                allowed.without(busy).unwrap_or(allowed)
            }
            0 => return,
            _ => allowed,
        };
        if self.current.replace(wanted) != Some(wanted) {
            wanted.apply_to_this_thread();
        }
    }
}

#[test]
fn threads_that_share_a_cpu_have_lost_one_to_the_collector() {
    let alone =
        Placement { allowed: None, current: None, dropped: 0, hands_off: 0, ranks: 1, cpus: 4 };
    assert!(!alone.is_in_the_way(Some(3), &[0, 1, 2]));
    assert!(alone.is_in_the_way(Some(3), &[0, 1, 2, 3]));
    assert!(alone.is_in_the_way(Some(3), &[0, 1, 1, 2]));
}
