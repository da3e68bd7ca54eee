//! Who made a group of peers wait at a synchronisation. Arithmetic alone, for any collective.

/// One peer's stretch before the synchronisation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Peer {
    pub start_ns: u64,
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
pub(crate) struct Late {
    pub peer: usize,
    pub delay_ns: u64,
    pub wait_ns: u64,
}

/// The verdict on one synchronisation. It is reused, to keep its memory.
#[derive(Default)]
pub(crate) struct Blame {
    /// The peer that the others are compared with.
    pub baseline: usize,
    /// In ascending order of delay.
    pub late: Vec<Late>,
    by_work: Vec<usize>,
}

impl Blame {
    /// Judges two or more peers.
    ///
    /// A wait is *explained* as far as the last peer worked longer than the waiter. A peer that is
    /// last only because it started late is not to blame.
    pub fn judge(&mut self, peers: &[Peer]) {
        self.late.clear();
        let Some(&last) = peers.iter().max_by_key(|peer| peer.done_ns()) else { return };
        let explained_ns = (peers.iter())
            .map(|peer| {
                (last.done_ns() - peer.done_ns()).min(last.work_ns.saturating_sub(peer.work_ns))
            })
            .sum();
        self.choose_baseline(peers, last);
        let usual_ns = peers[self.baseline].work_ns;
        let first_done_ns = peers.iter().map(|peer| peer.done_ns()).min().unwrap_or(0);
        self.late.extend(peers.iter().enumerate().filter_map(|(at, peer)| {
            let delay_ns =
                peer.work_ns.saturating_sub(usual_ns).min(peer.done_ns() - first_done_ns);
            (delay_ns > 0 && explained_ns > 0).then_some(Late { peer: at, delay_ns, wait_ns: 0 })
        }));
        self.late.sort_unstable_by_key(|late| (late.delay_ns, late.peer));
        self.share(explained_ns, peers.len());
    }

    /// The lower median, which noise barely moves. Where most peers are long, the median would hide
    /// the imbalance, and the shortest stretch is the baseline.
    fn choose_baseline(&mut self, peers: &[Peer], last: Peer) {
        self.by_work.clear();
        self.by_work.extend(0..peers.len());
        self.by_work.sort_unstable_by_key(|&at| (peers[at].work_ns, at));
        let (shortest, median) = (self.by_work[0], self.by_work[(peers.len() - 1) / 2]);
        let beyond = |at: usize| last.work_ns.saturating_sub(peers[at].work_ns);
        self.baseline = if beyond(median) * 2 >= beyond(shortest) { median } else { shortest };
    }

    /// While some peers are still running, they share the waiting of the rest equally. So a
    /// long delay is not diluted by many short ones, and two equal delays get equal blame.
    fn share(&mut self, explained_ns: u64, size: usize) {
        let running = self.late.len();
        let (mut below_ns, mut weight, mut total) = (0, 0, 0);
        for (done, late) in self.late.iter_mut().enumerate() {
            let (running, waiting) = ((running - done) as u64, (size - running + done) as u64);
            weight += ((late.delay_ns - below_ns) * waiting).div_ceil(running);
            below_ns = late.delay_ns;
            late.wait_ns = weight;
            total += weight;
        }
        for late in &mut self.late {
            late.wait_ns = scale(explained_ns, late.wait_ns, total);
        }
    }
}

/// `amount × part / whole`, rounded down, and 0 for an empty whole.
pub fn scale(amount: u64, part: u64, whole: u64) -> u64 {
    match whole {
        0 => 0,
        _ if part == whole => amount,
        _ => match amount.checked_mul(part) {
            Some(product) => product / whole,
            None => (u128::from(amount) * u128::from(part) / u128::from(whole)) as u64,
        },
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
