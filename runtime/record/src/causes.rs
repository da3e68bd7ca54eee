//! Where a thread's time went, as far as the kernel tells.

use crate::{Arrival, Origin, TaskEvent};

/// Parts of a stretch, or of a delay. Whatever they leave of it is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Causes {
    /// On a CPU, running the program.
    pub work_ns: u64,
    /// Able to run, while something else had the CPU.
    pub preempted_ns: u64,
    /// Asleep, or waiting in the kernel.
    pub blocked_ns: u64,
    /// In dense runs of minor page faults.
    pub faults_ns: u64,
}

impl Causes {
    /// From the four parts, in the order of the fields.
    pub fn new([work_ns, preempted_ns, blocked_ns, faults_ns]: [u64; 4]) -> Self {
        Self { work_ns, preempted_ns, blocked_ns, faults_ns }
    }

    /// The inverse of [`new`](Self::new).
    pub fn parts(self) -> [u64; 4] {
        [self.work_ns, self.preempted_ns, self.blocked_ns, self.faults_ns]
    }

    /// The time that they account for.
    pub fn total_ns(self) -> u64 {
        self.parts().into_iter().fold(0, u64::saturating_add)
    }

    /// Adds another's parts.
    pub fn add(&mut self, more: Self) {
        *self =
            Self::new(std::array::from_fn(|at| self.parts()[at].saturating_add(more.parts()[at])));
    }

    /// Each part times `to_ns / from_ns`.
    pub fn scaled(self, to_ns: u64, from_ns: u64) -> Self {
        Self::new(
            self.parts()
                .map(|ns| (u128::from(ns) * u128::from(to_ns) / u128::from(from_ns.max(1))) as u64),
        )
    }

    /// Explains `delay_ns` of a stretch by how each part grew against a peer's, whose length was
    /// `peer_ns`. What is unknown of the peer could have been any part, so it counts against each.
    ///
    /// ```
    /// use laggard_record::Causes;
    /// let (late, peer) = (Causes::new([30, 0, 70, 0]), Causes::new([10, 0, 10, 0]));
    /// assert_eq!(late.beyond(peer, 20, 80), Causes::new([20, 0, 60, 0]));
    /// assert_eq!(late.beyond(Causes::default(), 20, 80), Causes::new([10, 0, 50, 0]));
    /// ```
    pub fn beyond(self, peer: Self, peer_ns: u64, delay_ns: u64) -> Self {
        let unknown_ns = peer_ns.saturating_sub(peer.total_ns());
        let grown = Self::new(std::array::from_fn(|at| {
            self.parts()[at].saturating_sub(peer.parts()[at]).saturating_sub(unknown_ns)
        }));
        if grown.total_ns() > delay_ns { grown.scaled(delay_ns, grown.total_ns()) } else { grown }
    }

    /// Leaves out a wait that is explained already, and in which the thread slept or spun.
    pub fn without_wait(mut self, mut wait_ns: u64) -> Self {
        for part in [&mut self.blocked_ns, &mut self.work_ns, &mut self.preempted_ns] {
            let taken_ns = wait_ns.min(*part);
            (*part, wait_ns) = (*part - taken_ns, wait_ns - taken_ns);
        }
        self
    }
}

macro_rules! with_causes {
    ($($row:ty),*) => {$(
        impl $row {
            /// Its parts that are known.
            pub fn causes(&self) -> Causes {
                Causes::new([self.worked_ns, self.preempted_ns, self.blocked_ns, self.faults_ns])
            }

            /// Adds to those.
            pub fn add_causes(&mut self, mut causes: Causes) {
                causes.add(self.causes());
                [self.worked_ns, self.preempted_ns, self.blocked_ns, self.faults_ns] = causes.parts();
            }
        }
    )*};
}
with_causes!(Arrival, Origin, TaskEvent);
