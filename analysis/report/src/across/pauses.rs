//! Leaves a rank's pauses, and the gaps between a long job's windows, out of the comparison. A call in one only
//! keeps the places of its messages, as one that was lost does.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use laggard_analysts::Analyst;
use laggard_dump::Run;
use laggard_dump::tables::{CALL_GAPS, PAUSES};
use laggard_origins::{Call, End};
use laggard_record::Operation;
use laggard_run::ranks::{Clocks, Rank, World};

/// The times in which some rank's calls were only counted: in order, apart, and on the common clock.
pub fn gaps(
    analyst: &Analyst,
    run: &Run,
    world: &World,
    clocks: &Clocks,
) -> Result<Vec<Range<i64>>> {
    let mut all = Vec::new();
    for (number, rank) in world.present().filter(|(_, rank)| run.has(&CALL_GAPS, &rank.process)) {
        let time = |time_ns| clocks.correct(number, time_ns);
        let own = run.read(&CALL_GAPS, &rank.process)?;
        all.extend(own.iter().map(|gap| time(gap.start_ns)..time(gap.end_ns.max(gap.start_ns))));
        all = united(all);
    }
    Ok(united(analyst.share(all)?.concat()))
}

fn united(mut gaps: Vec<Range<i64>>) -> Vec<Range<i64>> {
    gaps.sort_by_key(|gap| gap.start);
    gaps.dedup_by(|next, gap| {
        let overlaps = next.start <= gap.end;
        gap.end = if overlaps { gap.end.max(next.end) } else { gap.end };
        overlaps
    });
    gaps
}

#[derive(Default)]
struct Periods {
    /// The times at which they begin and end, in turn.
    changes: Arc<[i64]>,
    /// How many of those the calls have passed.
    passed: usize,
}

impl Periods {
    /// Returns whether one has ended since the last time.
    fn reach(&mut self, time: i64) -> bool {
        let ended_before = self.passed / 2;
        while self.changes.get(self.passed).is_some_and(|&change| change <= time) {
            self.passed += 1;
        }
        self.passed / 2 > ended_before
    }

    fn is_inside(&self) -> bool {
        self.passed % 2 == 1
    }
}

#[derive(Default)]
pub struct Pauses {
    own: Periods,
    gaps: Periods,
    /// Whether the rank's own window has begun, although another's has not yet.
    is_open: bool,
    /// When the last call began.
    reached: Option<i64>,
    /// The ends that only look lost.
    pub left_out: u64,
}

impl Pauses {
    /// Takes those that the rank has had so far, and the starts and ends of the job's gaps.
    pub fn read(
        &mut self,
        run: &Run,
        rank: &Rank,
        time: impl Fn(u64) -> i64,
        gaps: &Arc<[i64]>,
    ) -> Result<()> {
        if rank.row.paused_ns.is_some() {
            let rows = run.rows(&PAUSES, &rank.process)?;
            self.own.changes =
                rows.map(|row| row.map(|it| time(it.time_ns))).collect::<Result<_, _>>()?;
        }
        // The last gap of a running job grows.
        let passed = gaps.partition_point(|&change| Some(change) <= self.reached);
        self.gaps = Periods { changes: gaps.clone(), passed };
        Ok(())
    }

    /// Whether there is nothing to leave out.
    #[inline]
    pub fn are_none(&self) -> bool {
        self.own.changes.is_empty() && self.gaps.changes.is_empty()
    }

    /// Moves on to a call that starts at this time. Returns whether a pause has ended just before it, so
    /// that the computation before it is not whole.
    pub fn reach(&mut self, time: i64) -> bool {
        self.reached = Some(time);
        let was_shut = self.gaps.reach(time) && !std::mem::take(&mut self.is_open);
        self.own.reach(time) || was_shut
    }

    /// The call that was reached, as the analysis is to see it.
    #[inline]
    pub fn apply(&mut self, call: &mut Call) {
        let is_count = call.lost > 0;
        if (self.gaps.is_inside() && (is_count || !self.is_open))
            || (self.own.is_inside() && !is_count)
        {
            // A gap's counts are written as it ends.
            self.is_open |= is_count;
            self.leave_out(call);
        }
    }

    #[cold]
    fn leave_out(&mut self, call: &mut Call) {
        call.ends.retain(|&mut End { operation, .. }| {
            matches!(operation, Operation::Send | Operation::Receive) || operation.is_collective()
        });
        call.lost = call.lost.max(1);
        crate::add(&mut self.left_out, call.lost.saturating_mul(call.ends.len() as u64));
    }
}
