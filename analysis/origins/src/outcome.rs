//! What comes out.

use std::hash::BuildHasher;

use laggard_analysts::{Analyst, Broken};
use laggard_blame::Spent;
use laggard_matching::Channel;
use laggard_record::Causes;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use crate::LateThread;

/// Where a stretch lost its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Where {
    /// On the calling thread.
    Own {
        /// The [`Part::Region`](crate::Part::Region) in which it lost most.
        region: Option<u32>,
        /// The [`Part::Team`](crate::Part::Team) in which it lost at least half.
        team: Option<u32>,
    },
    /// At least half in this [`Part::Thread`](crate::Part::Thread).
    Thread(LateThread),
    /// In Laggard.
    Tool,
}

/// What makes one origin distinct from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    /// The rank.
    pub rank: u32,
    /// The thread that called MPI.
    pub thread: u32,
    /// The call that ends the late stretch.
    pub site: u32,
    /// Where in the stretch.
    pub within: Where,
}

impl Key {
    /// A number that stands for it, which any analyst can tell without asking. A double holds it.
    #[inline]
    pub fn id(&self) -> u64 {
        FxBuildHasher.hash_one(self) >> (u64::BITS - f64::MANTISSA_DIGITS)
    }
}

/// A place at which a rank ran longer than its peers, and others waited for it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// How much longer it ran, in total.
    pub delay_ns: u64,
    /// The parts of that which are known.
    pub causes: Causes,
    /// The part that it spent in calls on files.
    pub io_ns: u64,
    /// The file of the [`Part::Io`](crate::Part::Io) in its largest such delay.
    pub file: Option<u32>,
    /// What Laggard's own work added to those stretches. It is not in `delay_ns`.
    pub tool_ns: u64,
    /// The waiting that this caused, directly or passed on.
    pub wait_ns: u64,
    /// Entry `k` counts the delays in `2^k..2^(k+1)` nanoseconds.
    pub delay_counts: Vec<u64>,
    /// Entry `k` is the sum of those delays.
    pub delay_sums_ns: Vec<u64>,
    /// The times that the rank made this call, after any computation to speak of.
    pub executions: u64,
    /// The largest single delay.
    pub worst_ns: u64,
    /// When that stretch began.
    pub worst_start: i64,
    /// What a peer took instead, on average over the delay.
    pub usual_ns: f64,
}

/// A time in which one call waited for another rank to enter its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    /// Who waited.
    pub rank: u32,
    /// Its thread's number.
    pub thread: u32,
    /// As in the call.
    pub context: u32,
    /// When the wait began.
    pub start: i64,
    /// How long it was until the partner came.
    pub wait_ns: u64,
    /// The rank that it waited for. In a collective, the last to come.
    pub partner: u32,
    /// The delay that most of it is charged to, if any is.
    pub origin: Option<Blamed>,
}

/// One delay, as the cause of a [`Wait`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blamed {
    /// The [`Key::id`] of its origin.
    pub origin: u64,
    /// Whose it is.
    pub rank: u32,
    /// When its stretch began.
    pub start: i64,
    /// How long the delay was, seen from the waiter. Of several like stretches in a row, the mean.
    pub delay_ns: u64,
    /// The part of the wait that is charged to it.
    pub wait_ns: u64,
    /// The parts of `delay_ns`, if any are known.
    pub why: Option<Box<Spent>>,
}

/// Time in which a call waited for another rank to enter its own, summed over ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiting {
    /// All of it.
    pub total_ns: u64,
    /// The part that is charged to origins.
    pub charged_ns: u64,
    /// The part that Laggard's own work explains.
    pub tool_ns: u64,
    /// The part that may only be a difference between clocks, or come from missing calls.
    pub unsure_ns: u64,
    /// The part in which a master waited for its workers, as it is meant to.
    pub serving_ns: u64,
}

impl Waiting {
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            total_ns: self.total_ns.saturating_add(other.total_ns),
            charged_ns: self.charged_ns.saturating_add(other.charged_ns),
            tool_ns: self.tool_ns.saturating_add(other.tool_ns),
            unsure_ns: self.unsure_ns.saturating_add(other.unsure_ns),
            serving_ns: self.serving_ns.saturating_add(other.serving_ns),
        }
    }
}

/// One rank's time between the start and the end of MPI, on the thread that started it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RankTimes {
    /// Outside MPI.
    pub compute_ns: u64,
    /// Inside, waiting for another rank.
    pub wait_ns: u64,
    /// All of it.
    pub elapsed_ns: u64,
    /// The longest that another of its threads waited, which only listens for messages.
    pub listening_ns: u64,
}

/// The factors whose product is the share of all ranks' time that is spent outside MPI.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Efficiency {
    /// The mean computation, over the longest.
    pub load_balance: f64,
    /// The longest computation, over the run time if MPI itself took none.
    pub serialisation: f64,
    /// That ideal run time, over the real one.
    pub transfer: f64,
}

impl Efficiency {
    pub(crate) fn of(
        analyst: &Analyst,
        own: impl Iterator<Item = RankTimes>,
        ideal_ns: u64,
    ) -> Result<Option<Self>, Broken> {
        let of_one = |it: RankTimes| Sums {
            ranks: 1,
            all_ns: it.compute_ns.into(),
            longest_ns: it.compute_ns,
            elapsed_ns: it.elapsed_ns,
        };
        let own = own.map(of_one).fold(Sums::default(), Sums::and);
        let sums = analyst.share(own)?.into_iter().fold(Sums::default(), Sums::and);
        let (longest, elapsed) = (sums.longest_ns as f64, sums.elapsed_ns as f64);
        let ideal = (ideal_ns as f64).min(elapsed).max(longest);
        Ok((longest > 0.0).then(|| Self {
            load_balance: sums.all_ns as f64 / sums.ranks as f64 / longest,
            serialisation: longest / ideal,
            transfer: ideal / elapsed,
        }))
    }
}

/// Some ranks' computation: all of it, and the longest; and the longest time that one took.
#[derive(Default, Serialize, Deserialize)]
struct Sums {
    ranks: u64,
    all_ns: u128,
    longest_ns: u64,
    elapsed_ns: u64,
}

impl Sums {
    fn and(self, other: Self) -> Self {
        Self {
            ranks: self.ranks + other.ranks,
            all_ns: self.all_ns + other.all_ns,
            longest_ns: self.longest_ns.max(other.longest_ns),
            elapsed_ns: self.elapsed_ns.max(other.elapsed_ns),
        }
    }
}

/// One site's part in the longest chain of computation and messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PathShare {
    /// The call.
    pub site: u32,
    /// The computation before it.
    pub compute_ns: u64,
    /// The time inside it, without waiting.
    pub mpi_ns: u64,
    /// The rank that certainly holds over half of both, if one does.
    pub rank: Option<u32>,
}

impl PathShare {
    /// Sorts the largest first.
    pub(crate) fn order(&self) -> impl Ord + use<> {
        (std::cmp::Reverse(self.compute_ns.saturating_add(self.mpi_ns)), self.site)
    }
}

/// What could not be paired.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unmatched {
    /// Sends and receives without the other end.
    pub messages: u64,
    /// Collectives that some member is not known to have joined.
    pub collectives: u64,
    /// Sends, receives and collectives whose records were dropped.
    pub lost: u64,
    /// Messages and requests that were not followed, since too many were under way.
    pub excess: u64,
    /// The channel of one of the messages.
    pub example: Option<Channel>,
}

impl Unmatched {
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            messages: self.messages.saturating_add(other.messages),
            collectives: self.collectives.saturating_add(other.collectives),
            lost: self.lost.saturating_add(other.lost),
            excess: self.excess.saturating_add(other.excess),
            example: self.example.into_iter().chain(other.example).min(),
        }
    }
}

/// Everything found so far. An analyst has the origins and times of its own ranks, and the rest for the whole job.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// In order of key.
    pub origins: Vec<(Key, Origin)>,
    /// By site: as [`Origin::delay_counts`], for the largest delay of any rank in each execution.
    pub site_delay_counts: Vec<(u32, Vec<u64>)>,
    /// The waiting of all ranks.
    pub waiting: Waiting,
    /// In order of rank.
    pub ranks: Vec<RankTimes>,
    /// The run time, if MPI itself took none.
    pub ideal_ns: u64,
    /// If the job has gaps, the time in its windows. The sums are then estimates for all of it.
    pub seen_ns: Option<u64>,
    /// `None` if nothing was computed between calls.
    pub efficiency: Option<Efficiency>,
    /// Largest first.
    pub critical_path: Vec<PathShare>,
    /// The messages that have both ends.
    pub messages: u64,
    /// The collectives that have all members.
    pub collectives: u64,
    /// While ranks are running, this includes what is merely under way.
    pub unmatched: Unmatched,
}
