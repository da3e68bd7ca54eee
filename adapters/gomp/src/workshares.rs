//! Loops, sections, `single` and barriers.

use laggard_probe::{ThreadRecorder, ticks, warn_of_doacross};
use laggard_record::{Context, Kind};

use crate::entry::Call;
use crate::functions::Work;
use crate::record;

/// A loop's iterations, and the distance between two.
pub(crate) struct Range {
    pub iterations: u64,
    pub stride: u64,
}

impl Range {
    pub fn signed([start, end, step]: [usize; 3]) -> Self {
        let (start, end, step) = (start as i64, end as i64, step as i64);
        let has_any = if step > 0 { start < end } else { start > end };
        Self::new(if has_any { start.abs_diff(end) } else { 0 }, step.unsigned_abs())
    }

    /// Counting down, the step is negated.
    pub fn unsigned(counts_up: bool, [start, end, step]: [usize; 3]) -> Self {
        match counts_up {
            true => Self::new(end.saturating_sub(start) as u64, step as u64),
            false => Self::new(start.saturating_sub(end) as u64, step.wrapping_neg() as u64),
        }
    }

    fn new(distance: u64, stride: u64) -> Self {
        let stride = stride.max(1);
        Self { iterations: distance.div_ceil(stride), stride }
    }
}

impl Work {
    pub fn kind(self) -> Kind {
        if self == Self::Sections { Kind::Sections } else { Kind::Loop }
    }

    /// Those of the whole team, from the arguments from `at` on.
    #[inline(always)]
    pub fn iterations(self, call: &Call, at: usize) -> u64 {
        let three = |at: usize| [0, 1, 2].map(|next| call.argument(at + next));
        match self {
            Self::Loop => Range::signed(three(at)).iterations,
            Self::UnsignedLoop => {
                Range::unsigned(is_true(call.argument(at)), three(at + 1)).iterations
            }
            // SAFETY: that is an array of at least one length.
            Self::Doacross => unsafe { (call.argument(at + 1) as *const u64).read() },
            Self::Sections => 0,
        }
    }
}

/// A C `bool`.
pub(crate) fn is_true(word: usize) -> bool {
    word as u8 != 0
}

/// Records something about the thread's team, unless the call is about another: that of a region
/// that was not seen, of a `target` region, or of another runtime.
#[inline(always)]
fn record_in_team(call: &Call, event: impl FnOnce(&mut ThreadRecorder)) -> bool {
    let size = call.runtime().team_size();
    record(|thread| (thread.team_size().unwrap_or(1) == size).then(|| event(thread)))
        .flatten()
        .is_some()
}

#[inline(never)]
pub(crate) fn begin(call: &mut Call, work: Work) -> usize {
    // For a static loop with a scan or task reductions, GCC asks only for memory, and passes no
    // place for its share. The bounds then mean nothing.
    const SHARE_AT: usize = 5;
    let iterations = work.iterations(call, 0);
    let has_bounds = work != Work::Loop || iterations != 1 || call.argument(SHARE_AT) != 0;
    record_in_team(call, |thread| {
        thread.begin_workshare(work.kind(), call.site(), if has_bounds { iterations } else { 0 });
        if work == Work::Doacross {
            thread.obscure_stretch();
            warn_of_doacross();
        }
    });
    call.forward()
}

#[inline(never)]
pub(crate) fn end(call: &mut Call) -> usize {
    record_in_team(call, ThreadRecorder::end_workshare);
    call.forward()
}

#[inline(never)]
pub(crate) fn barrier(call: &mut Call, ends_workshare: bool, can_be_cancelled: bool) -> usize {
    let has_arrived = record_in_team(call, |thread| {
        let (own, workshare) = (call.site(), thread.workshare_site());
        let sites = if ends_workshare { [workshare, own] } else { [own, workshare] };
        if ends_workshare {
            thread.end_workshare();
        }
        // With no site at all, it must still not pass for the join.
        thread.arrive(sites.into_iter().find(|&site| site != 0).unwrap_or(Context::NOWHERE));
    });
    let result = call.forward();
    // After a cancellation some threads go straight to the join, so this barrier stands for that.
    if has_arrived && !(can_be_cancelled && is_true(result)) {
        record(ThreadRecorder::depart);
    }
    result
}

#[inline(never)]
pub(crate) fn reduction_barrier(call: &mut Call) -> usize {
    let is_cancelled = is_true(call.argument(0));
    if is_cancelled { call.forward() } else { barrier(call, false, false) }
}

/// GCC makes no call at the end of a `single`, so the next barrier or construct ends it.
fn pass_single(call: &Call, thread: &mut ThreadRecorder, runs_it: bool) {
    match (runs_it, thread.team_size()) {
        (_, None) => {}
        (true, _) => thread.begin_open_single(call.site()),
        (false, _) => thread.skip_open_single(call.site()),
    }
}

#[inline(never)]
pub(crate) fn single(call: &mut Call) -> usize {
    let result = call.forward();
    record_in_team(call, |thread| pass_single(call, thread, is_true(result)));
    result
}

/// The threads that do not run it wait inside the call for the data, copy that, and go to a barrier.
#[inline(never)]
pub(crate) fn single_with_copy(call: &mut Call) -> usize {
    let called = ticks();
    let data = call.forward();
    record_in_team(call, |thread| {
        pass_single(call, thread, data == 0);
        if data != 0 {
            thread.backdate_next_arrival(called);
        }
    });
    data
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loops_of_any_direction_and_extent_are_counted() {
        let signed = |bounds: [i64; 3]| Range::signed(bounds.map(|it| it as usize)).iterations;
        assert_eq!([[0, 10, 3], [10, 0, -3], [5, 5, 1], [9, 2, 1]].map(signed), [4, 4, 0, 0]);
        assert_eq!(signed([i64::MIN, i64::MAX, 1]), u64::MAX);
        assert_eq!(Range::unsigned(false, [1000, 0, usize::MAX]).iterations, 1000);
        assert_eq!(Range::unsigned(true, [usize::MAX - 9, usize::MAX, 2]).iterations, 5);
        assert_eq!(Range::unsigned(false, [3, 8, usize::MAX]).iterations, 0);
    }
}
