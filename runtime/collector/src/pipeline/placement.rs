//! Keeps the collector off the CPUs of the threads that it drains.
//!
//! The kernel likes to wake a thread on its waker's CPU, even beside an idle one, and can keep that
//! up for a whole run. The application's thread then pays for the analysis as well.

use crate::host::system::Affinity;

/// Passes for which the kernel chooses, after a spare CPU proved too busy to keep up on.
const PASSES_AFTER_DROP: u32 = 1000;

pub(crate) struct Placement {
    /// The CPUs that the process started with. The collector never leaves them.
    allowed: Option<Affinity>,
    current: Option<Affinity>,
    dropped: u64,
    hands_off: u32,
}

impl Placement {
    pub fn new(allowed: Option<Affinity>) -> Self {
        Self { allowed, current: allowed, dropped: 0, hands_off: 0 }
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
