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
/// Each time that a thread's sampled life doubles from this, its rate is halved, down to one tick in so many periods. A loss
/// that matters beside that life still gets as many samples.
const YOUNG_NS: u64 = 4_000_000_000;
const MOST_PERIODS_FOR_AGE: u64 = 8;
/// The least time over which all this is judged.
const TRIAL_NS: u64 = 100_000_000;
/// A thread that must not be sampled at all mostly shows it by then.
const FIRST_LOOK_NS: u64 = 10_000_000;

/// How far into a thread's trial the next look is. There are only two, since each takes a CPU from the program.
pub(super) fn next_look_ns(elapsed_ns: u64) -> u64 {
    if elapsed_ns < FIRST_LOOK_NS { FIRST_LOOK_NS } else { TRIAL_NS }
}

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
    pub(super) fn pace(&self, elapsed_ns: u64, sampled_ns: u64, peers: Peers) -> Option<Pace> {
        if self.turns > elapsed_ns.max(TRIAL_NS) / SHORTEST_TURN_NS {
            return Some(Pace::Stopped);
        }
        let for_age = sampled_ns.div_ceil(YOUNG_NS).min(MOST_PERIODS_FOR_AGE).next_power_of_two();
        let periods = self.periods_for(peers, elapsed_ns).max(for_age);
        (elapsed_ns >= TRIAL_NS).then_some(Pace::Every(periods as u32))
    }

    /// The periods between ticks at which they cost the run as much as a thread's with one peer do.
    pub(super) fn periods_for(&self, peers: Peers, elapsed_ns: u64) -> u64 {
        let if_often = |count: u64, peers: u64| {
            if count > elapsed_ns / SHORTEST_STRETCH_NS { peers } else { 1 }
        };
        let waiting = if_often(self.barriers, peers.threads) * if_often(self.calls, peers.ranks);
        waiting.div_ceil(FULL_RATE_PEERS).next_power_of_two().min(MOST_PERIODS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_more_peers_wait_for_each_sample_the_fewer_are_taken() {
        let pace = |turns, barriers, calls, threads, ranks| {
            Activity { turns, barriers, calls }.pace(1_000_000_000, 0, Peers { threads, ranks })
        };
        assert_eq!(pace(0, 100, 100, 128, 1000), Some(Pace::Every(1)));
        assert_eq!(pace(0, 100_000, 0, 2, 1), Some(Pace::Every(1)));
        assert_eq!(pace(0, 100_000, 100, 128, 1000), Some(Pace::Every(64)));
        assert_eq!(pace(0, 100_000, 10_000, 128, 1000), Some(Pace::Every(256)));
        assert_eq!(pace(50_000, 0, 0, 2, 1), Some(Pace::Stopped));
    }

    #[test]
    fn a_long_run_needs_fewer() {
        let peers = Peers { threads: 2, ranks: 1 };
        let pace =
            |seconds: u64| Activity::default().pace(TRIAL_NS, seconds * 1_000_000_000, peers);
        assert_eq!([4, 5, 9, 17, 3600].map(pace), [1, 2, 4, 8, 8].map(|it| Some(Pace::Every(it))));
    }
}
