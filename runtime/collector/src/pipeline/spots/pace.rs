//! How often a thread may be sampled, so that this costs the run about half a percent.
//!
//! A sample interrupts its thread for up to 12 µs in a virtual machine. Peers that meet more often than
//! that happens all wait for each one, so the cost to the run grows with their number.

/// Peers that meet less often than once in this time lose little to a sample in each meeting.
const SHORTEST_STRETCH_NS: u64 = 2_000_000;
/// So many peers may each be sampled at the full rate.
const FULL_RATE_PEERS: u64 = 2;
/// About one sample a second. The system itself interrupts more often.
const MOST_PERIODS: u64 = 256;
/// The kernel sets a timer whenever a sampled thread gets a CPU, which takes some 4 µs. So one that does
/// that more often than once in this time is not sampled at all.
const SHORTEST_TURN_NS: u64 = 500_000;
/// The least time over which all this is judged.
const TRIAL_NS: u64 = 100_000_000;

/// Who may be waiting for a thread.
#[derive(Clone, Copy)]
pub(crate) struct Peers {
    pub threads: u64,
    pub ranks: u64,
}

/// What a thread has done since its pace was last judged.
#[derive(Default)]
pub(crate) struct Activity {
    pub turns: u64,
    pub barriers: u64,
    pub calls: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pace {
    Stopped,
    /// One tick in so many periods.
    Every(u32),
}

impl Activity {
    /// `None` if it is too soon to tell.
    pub(super) fn pace(&self, elapsed_ns: u64, peers: Peers) -> Option<Pace> {
        if self.turns > elapsed_ns.max(TRIAL_NS) / SHORTEST_TURN_NS {
            return Some(Pace::Stopped);
        }
        let if_often = |count: u64, peers: u64| {
            if count > elapsed_ns / SHORTEST_STRETCH_NS { peers } else { 1 }
        };
        let waiting = if_often(self.barriers, peers.threads) * if_often(self.calls, peers.ranks);
        let periods = waiting.div_ceil(FULL_RATE_PEERS).next_power_of_two().min(MOST_PERIODS);
        (elapsed_ns >= TRIAL_NS).then_some(Pace::Every(periods as u32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_more_peers_wait_for_each_sample_the_fewer_are_taken() {
        let pace = |turns, barriers, calls, threads, ranks| {
            Activity { turns, barriers, calls }.pace(1_000_000_000, Peers { threads, ranks })
        };
        assert_eq!(pace(0, 100, 100, 128, 1000), Some(Pace::Every(1)));
        assert_eq!(pace(0, 100_000, 0, 2, 1), Some(Pace::Every(1)));
        assert_eq!(pace(0, 100_000, 100, 128, 1000), Some(Pace::Every(64)));
        assert_eq!(pace(0, 100_000, 10_000, 128, 1000), Some(Pace::Every(256)));
        assert_eq!(pace(50_000, 0, 0, 2, 1), Some(Pace::Stopped));
    }
}
