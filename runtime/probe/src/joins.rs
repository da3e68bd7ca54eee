//! Gives workers' spans their true end.
//!
//! A worker learns that its team has joined only at the next fork, or never. Its spans end when
//! thread 0's parallel region did; otherwise every serial gap would read as waiting.

use laggard_record::{Span, TeamId, long_stretch_ns};
use rustc_hash::FxHashMap;

use crate::reader::Sink;
use crate::thinning::Sampling;

/// More joins than this await a worker only when workers' records were dropped.
const MAX_JOINS: usize = 8192;
/// A worker's report follows thread 0's or is microseconds ahead, unless that one was dropped.
const PATIENCE_NS: u64 = 2_000_000_000;

/// A worker's span up to its arrival at the join.
#[derive(Clone, Copy)]
pub(crate) struct Unjoined {
    pub span: Span,
    /// Whether this is the parallel region, in which the rest is nested, or the barrier.
    pub is_parallel: bool,
    pub sampling: Sampling,
}

impl Unjoined {
    fn deliver(mut self, join_ns: u64, sink: &mut impl Sink) {
        let rest_ns = join_ns.saturating_sub(self.span.end_ns());
        self.span.duration_ns += rest_ns;
        self.span.nested_ns += if self.is_parallel { rest_ns } else { 0 };
        self.span.nested_ns = self.span.nested_ns.min(self.span.duration_ns);
        // Only now is it known to be long, and so to stand for no others.
        let is_long = rest_ns >= long_stretch_ns(self.span.thread + 1);
        if is_long { Sampling::WHOLE } else { self.sampling }.deliver(&self.span, sink);
    }
}

/// Matches workers' spans with their teams' joins, whichever is drained first.
#[derive(Default)]
pub struct Joins {
    /// When each team joined, and how many of its workers have yet to report.
    joined: FxHashMap<TeamId, (u64, u64)>,
    /// With the time at which each was first found still waiting.
    parked: Vec<(Unjoined, Option<u64>)>,
    /// Whether a team has joined since those were last tried.
    has_news: bool,
    lost: u64,
}

impl Joins {
    pub(crate) fn join(&mut self, primary: &Span, size: u64) {
        if let (Some(team), 2..) = (primary.team, size) {
            self.joined.insert(team, (primary.end_ns(), size - 1));
            self.has_news = true;
        }
    }

    pub(crate) fn worker(&mut self, unjoined: Unjoined, sink: &mut impl Sink) {
        // A team's last span makes its join forgotten, so the earlier ones go first.
        self.settle(sink);
        match self.join_of(&unjoined) {
            Some(join_ns) => unjoined.deliver(join_ns, sink),
            None => self.parked.push((unjoined, None)),
        }
    }

    fn join_of(&mut self, unjoined: &Unjoined) -> Option<u64> {
        let team = unjoined.span.team?;
        let (join_ns, workers) = self.joined.get_mut(&team)?;
        let join_ns = *join_ns;
        *workers -= u64::from(unjoined.is_parallel);
        if *workers == 0 {
            self.joined.remove(&team);
        }
        Some(join_ns)
    }

    /// Delivers the spans that came before their join, if that has come since.
    pub fn settle(&mut self, sink: &mut impl Sink) {
        if !std::mem::take(&mut self.has_news) {
            return;
        }
        let mut parked = std::mem::take(&mut self.parked);
        parked.retain(|(unjoined, _)| {
            self.join_of(unjoined).inspect(|&join_ns| unjoined.deliver(join_ns, sink)).is_none()
        });
        self.parked = parked;
    }

    /// Gives up on what can no longer be matched. Call once every ring is drained up to `now_ns`.
    pub fn expire(&mut self, now_ns: u64) {
        let before = self.parked.len();
        self.parked
            .retain_mut(|(_, since_ns)| now_ns <= *since_ns.get_or_insert(now_ns) + PATIENCE_NS);
        self.lost += (before - self.parked.len()) as u64;
        if self.joined.len() > MAX_JOINS {
            let mut times: Vec<u64> = self.joined.values().map(|(join_ns, _)| *join_ns).collect();
            let oldest_kept = *times.select_nth_unstable(self.joined.len() - MAX_JOINS / 2).1;
            self.joined.retain(|_, (join_ns, _)| *join_ns >= oldest_kept);
        }
    }

    /// At exit, ends the spans of teams that never joined. If records were dropped, a team may have
    /// joined unseen, so they are counted as lost instead.
    pub fn finish(&mut self, now_ns: u64, nothing_dropped: bool, sink: &mut impl Sink) {
        self.settle(sink);
        for (unjoined, _) in self.parked.drain(..) {
            match nothing_dropped {
                true => unjoined.deliver(now_ns, sink),
                false => self.lost += 1,
            }
        }
    }

    /// The number of spans given up because their join was dropped.
    pub fn lost(&self) -> u64 {
        self.lost
    }
}

#[cfg(test)]
mod tests {
    use laggard_record::Record;

    use super::*;

    #[test]
    fn a_join_may_come_before_between_or_after_a_workers_two_spans() {
        let span = Span { team: TeamId::new(7), start_ns: 10, duration_ns: 5, ..Span::default() };
        for join_at in 0..3 {
            let (mut joins, mut records) = (Joins::default(), Vec::new());
            for at in 0..3 {
                if at == join_at {
                    joins.join(&Span { duration_ns: 90, ..span }, 2);
                }
                if at < 2 {
                    joins.worker(
                        Unjoined { span, is_parallel: at == 1, sampling: Sampling::WHOLE },
                        &mut records,
                    );
                }
            }
            joins.settle(&mut records);
            let ended = |nested_ns| Record::Span(Span { duration_ns: 90, nested_ns, ..span });
            assert_eq!(records, [ended(0), ended(85)], "{join_at}");
        }
    }
}
