//! Why one piece of work was longer than a peer's.

use laggard_record::Causes;

/// A stretch's or a task's time, and the parts of it that are known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Spent {
    /// All of it.
    pub work_ns: u64,
    /// Waiting for locks.
    pub lock_ns: u64,
    /// In calls on files.
    pub io_ns: u64,
    /// What the kernel told of the rest.
    pub causes: Causes,
}

impl Spent {
    /// The parts of a delay against a peer. Waits are known for what they are, and so come first.
    #[inline]
    pub fn beyond(self, peer: Self, delay_ns: u64) -> Self {
        let lock_ns = self.lock_ns.saturating_sub(peer.lock_ns).min(delay_ns);
        let io_ns = self.io_ns.saturating_sub(peer.io_ns).min(delay_ns - lock_ns);
        let peer_ns = peer.work_ns.saturating_sub(peer.lock_ns.saturating_add(peer.io_ns));
        let causes = self.causes.beyond(peer.causes, peer_ns, delay_ns - lock_ns - io_ns);
        Self { work_ns: delay_ns, lock_ns, io_ns, causes }
    }

    /// That of so many like it.
    #[inline]
    pub fn times(self, weight: u64) -> Self {
        let [work_ns, lock_ns, io_ns] =
            [self.work_ns, self.lock_ns, self.io_ns].map(|ns| ns * weight);
        Self {
            work_ns,
            lock_ns,
            io_ns,
            causes: Causes::new(self.causes.parts().map(|ns| ns * weight)),
        }
    }

    /// The same proportions, of another length.
    pub fn scaled_to(self, work_ns: u64) -> Self {
        let [lock_ns, io_ns] =
            [self.lock_ns, self.io_ns].map(|ns| crate::scale(ns, work_ns, self.work_ns));
        Self { work_ns, lock_ns, io_ns, causes: self.causes.scaled(work_ns, self.work_ns) }
    }
}
