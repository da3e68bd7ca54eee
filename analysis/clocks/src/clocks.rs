//! The result: a map from each rank's times to the reference clock.

use serde::{Deserialize, Serialize};

/// One clock, against the reference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Domain {
    /// Its lowest rank.
    pub first_rank: u32,
    /// A time on this clock: about that of its first communication.
    pub since_ns: i64,
    /// How far it was ahead of the reference then.
    pub offset_ns: i64,
    /// What it gains for each of its own nanoseconds: 1e-6 is a part per million.
    pub drift: f64,
    /// The most by which a corrected time is wrong, between its first communication and its last.
    /// `None` if communication does not bound it on both sides, so that the prior offset stands.
    pub error_ns: Option<u64>,
}

impl Domain {
    #[inline]
    pub(crate) fn correct(&self, ns: i64) -> i64 {
        let corrected = ns.saturating_sub(self.offset_ns);
        if self.drift == 0.0 {
            return corrected;
        }
        corrected.saturating_sub((ns.saturating_sub(self.since_ns) as f64 * self.drift) as i64)
    }

    /// Whether it changes any time.
    pub fn is_corrected(&self) -> bool {
        self.offset_ns != 0 || self.drift != 0.0
    }
}

/// Every rank's clock. The default leaves all times as they are, and calls them exact.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Clocks {
    pub(crate) by_rank: Vec<u32>,
    pub(crate) domains: Vec<Domain>,
    pub(crate) reference: usize,
    pub(crate) slack_ns: u64,
}

impl Clocks {
    /// From each rank's clock, and the lowest rank of the reference.
    pub fn of_ranks(ranks: &[Domain], reference: u32, slack_ns: u64) -> Self {
        let mut domains = ranks.to_vec();
        domains.sort_by_key(|domain| domain.first_rank);
        domains.dedup_by_key(|domain| domain.first_rank);
        let place = |first_rank| domains.partition_point(|it| it.first_rank < first_rank);
        let by_rank = ranks.iter().map(|domain| place(domain.first_rank) as u32).collect();
        Self { by_rank, reference: place(reference), domains, slack_ns }
    }

    /// One of a rank's times, on the reference clock. A later time never maps to an earlier one.
    #[inline]
    pub fn correct(&self, rank: u32, ns: i64) -> i64 {
        self.domain(rank).map_or(ns, |domain| domain.correct(ns))
    }

    /// The most by which a rank's corrected times are wrong, if that is known. A difference between
    /// ranks is wrong by at most the sum of theirs, unless they are on the [same
    /// clock](Self::same_clock).
    pub fn error_ns(&self, rank: u32) -> Option<u64> {
        self.domain(rank).map_or(Some(0), |domain| domain.error_ns)
    }

    /// Whether two ranks read one clock.
    pub fn same_clock(&self, one: u32, other: u32) -> bool {
        self.by_rank.get(one as usize) == self.by_rank.get(other as usize)
    }

    /// A rank's clock.
    #[inline]
    pub fn domain(&self, rank: u32) -> Option<&Domain> {
        self.domains.get(*self.by_rank.get(rank as usize)? as usize)
    }

    /// The clocks, in the order of their lowest ranks.
    pub fn domains(&self) -> &[Domain] {
        &self.domains
    }

    /// The clock that the others are mapped to.
    pub fn reference(&self) -> Option<&Domain> {
        self.domains.get(self.reference)
    }

    /// Zero if steady drifts explain all communication. Otherwise how much too early messages had
    /// to be allowed to arrive; the errors include it, but are then estimates and not bounds.
    pub fn slack_ns(&self) -> u64 {
        self.slack_ns
    }
}
