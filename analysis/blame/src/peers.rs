//! Who made a group of peers wait at a synchronisation. Arithmetic alone, for any collective.

use crate::{Sharing, lower_median, median_hides, scale};

/// One peer's stretch before the synchronisation.
#[derive(Clone, Copy, Debug)]
pub struct Peer {
    /// When it began.
    pub start_ns: u64,
    /// Its length, less any time in which it was idle.
    pub work_ns: u64,
}

impl Peer {
    /// When it would have been done had it never been idle.
    fn done_ns(self) -> u64 {
        self.start_ns + self.work_ns
    }
}

/// A peer that ran long, and its share of the others' waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Late {
    /// Its place among the peers.
    pub peer: usize,
    /// How much later it was done for that.
    pub delay_ns: u64,
    /// The waiting that is charged to it.
    pub wait_ns: u64,
}

/// The verdict on one synchronisation. It is reused, to keep its memory.
#[derive(Default)]
pub struct Blame {
    /// The peer that the others are compared with.
    pub baseline: usize,
    /// In ascending order of delay.
    pub late: Vec<Late>,
    keys: Vec<u64>,
}

/// Packs a time with its peer: words sort several times faster than pairs. Among a million peers a
/// time is cut at five hours, and among a thousand at 200 days.
#[derive(Clone, Copy)]
struct Packing {
    peer_bits: u32,
}

impl Packing {
    #[inline(always)]
    fn for_peers(count: usize) -> Self {
        Self { peer_bits: count.next_power_of_two().ilog2() }
    }

    #[inline(always)]
    fn key(self, time_ns: u64, peer: usize) -> u64 {
        time_ns.min(u64::MAX >> self.peer_bits) << self.peer_bits | peer as u64
    }

    #[inline(always)]
    fn peer(self, key: u64) -> usize {
        (key & ((1 << self.peer_bits) - 1)) as usize
    }
}

impl Blame {
    /// Judges two or more peers.
    ///
    /// A wait is *explained* as far as the last peer worked longer than the waiter. A peer that is
    /// last only because it started late is not to blame.
    #[inline(always)]
    pub fn judge(&mut self, peers: &[Peer]) {
        self.late.clear();
        match *peers {
            [first, second] => self.judge_pair([first, second]),
            _ => self.judge_many(peers),
        }
    }

    /// What [`judge_many`](Self::judge_many) comes to, for the commonest team.
    #[inline(always)]
    fn judge_pair(&mut self, peers: [Peer; 2]) {
        self.baseline = usize::from(peers[1].work_ns < peers[0].work_ns);
        let (peer, usual) = (1 - self.baseline, peers[self.baseline]);
        let behind_ns = peers[peer].done_ns().saturating_sub(usual.done_ns());
        if let delay_ns @ 1.. = behind_ns.min(peers[peer].work_ns - usual.work_ns) {
            self.late.push(Late { peer, delay_ns, wait_ns: delay_ns });
        }
    }

    #[inline(never)]
    fn judge_many(&mut self, peers: &[Peer]) {
        let Some(&last) = peers.iter().max_by_key(|peer| peer.done_ns()) else { return };
        let (mut explained_ns, mut first_done_ns) = (0, u64::MAX);
        for peer in peers {
            explained_ns +=
                (last.done_ns() - peer.done_ns()).min(last.work_ns.saturating_sub(peer.work_ns));
            first_done_ns = first_done_ns.min(peer.done_ns());
        }
        self.choose_baseline(peers, last);
        if explained_ns == 0 {
            return;
        }
        let usual_ns = peers[self.baseline].work_ns;
        let (packing, mut count) = (Packing::for_peers(peers.len()), 0);
        for (at, peer) in peers.iter().enumerate() {
            let delay_ns =
                peer.work_ns.saturating_sub(usual_ns).min(peer.done_ns() - first_done_ns);
            // Half are late, by chance, so a branch would be mispredicted.
            self.keys[count] = packing.key(delay_ns, at);
            count += usize::from(delay_ns > 0);
        }
        self.keys[..count].sort_unstable();
        let late = |&key: &u64| Late {
            peer: packing.peer(key),
            delay_ns: key >> packing.peer_bits,
            wait_ns: 0,
        };
        self.late.extend(self.keys[..count].iter().map(late));
        self.share(explained_ns, peers.len());
    }

    #[inline(always)]
    fn choose_baseline(&mut self, peers: &[Peer], last: Peer) {
        let packing = Packing::for_peers(peers.len());
        self.keys.clear();
        self.keys.extend(peers.iter().enumerate().map(|(at, peer)| packing.key(peer.work_ns, at)));
        let (below, &mut median, _) = self.keys.select_nth_unstable(lower_median(peers.len()));
        let [shortest, median] =
            [below.iter().fold(median, |a, &b| a.min(b)), median].map(|key| packing.peer(key));
        let beyond = |at: usize| last.work_ns.saturating_sub(peers[at].work_ns);
        self.baseline =
            if median_hides(beyond(median), beyond(shortest)) { shortest } else { median };
    }

    /// Divides the explained waiting in proportion to the shares.
    #[inline(always)]
    fn share(&mut self, explained_ns: u64, size: usize) {
        let running = self.late.len();
        let (mut below_ns, mut sharing, mut total) = (0, Sharing::default(), 0);
        for (done, late) in self.late.iter_mut().enumerate() {
            late.wait_ns =
                sharing.add(late.delay_ns - below_ns, size - running + done, running - done);
            below_ns = late.delay_ns;
            total = late.wait_ns.saturating_add(total);
        }
        for late in &mut self.late {
            late.wait_ns = scale(explained_ns, late.wait_ns, total);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `(peer, delay, wait)` for stretches of `(start, work)`.
    fn judge(stretches: &[(u64, u64)]) -> Vec<(usize, u64, u64)> {
        let peers: Vec<Peer> =
            stretches.iter().map(|&(start_ns, work_ns)| Peer { start_ns, work_ns }).collect();
        let mut blame = Blame::default();
        blame.judge(&peers);
        blame.late.iter().map(|late| (late.peer, late.delay_ns, late.wait_ns)).collect()
    }

    #[test]
    fn a_pair_is_judged_as_any_team_is() {
        for code in 0..6u64.pow(4) {
            let [a, b, c, d] = [1, 6, 36, 216].map(|place| code / place % 6 * 10);
            let peers = [Peer { start_ns: a, work_ns: b }, Peer { start_ns: c, work_ns: d }];
            let (mut pair, mut many) = (Blame::default(), Blame::default());
            pair.judge(&peers);
            many.judge_many(&peers);
            assert_eq!((pair.baseline, pair.late), (many.baseline, many.late), "{peers:?}");
        }
    }

    #[test]
    fn one_long_stretch_takes_all_the_waiting() {
        assert_eq!(judge(&[(0, 100), (0, 150), (0, 100), (0, 100)]), [(1, 50, 150)]);
    }

    #[test]
    fn equal_stretches_blame_nobody_however_late_they_start() {
        assert_eq!(judge(&[(0, 100), (4000, 100), (20, 100)]), []);
    }

    #[test]
    fn a_long_stretch_that_delays_nobody_is_not_late() {
        assert_eq!(judge(&[(0, 500), (400, 100)]), []);
    }

    #[test]
    fn only_the_work_counts_when_a_thread_starts_late_and_runs_long() {
        assert_eq!(judge(&[(0, 100), (300, 150)]), [(1, 50, 50)]);
    }

    #[test]
    fn two_late_peers_share_the_time_in_which_both_ran() {
        assert_eq!(judge(&[(0, 10), (0, 70), (0, 40), (0, 10)]), [(2, 30, 30), (1, 60, 120)]);
    }

    #[test]
    fn an_idle_peer_is_the_baseline_when_all_others_are_long() {
        let late = judge(&[(0, 100), (0, 100), (0, 100), (0, 10)]);
        assert_eq!(late, [(0, 90, 30), (1, 90, 30), (2, 90, 30)]);
    }
}
