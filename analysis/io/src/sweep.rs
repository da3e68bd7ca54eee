//! The sweep line: the few intervals that cover all the time in which any I/O went on.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde::Serialize;

/// A time in which one process read or wrote one file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// Its place in the job's records.
    pub record: usize,
    /// Reading is 0, and writing 1.
    pub side: usize,
    /// In seconds.
    pub start: f64,
    /// Later than the start.
    pub end: f64,
    /// What it moved.
    pub bytes: f64,
}

/// A stretch without a pause in I/O.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Phase {
    /// Since the job began.
    pub start_s: f64,
    /// The same.
    pub end_s: f64,
    /// What all processes moved in it.
    pub bytes: u64,
}

/// What the sweep found.
#[derive(Clone, Debug, Default)]
pub struct Sweep {
    /// The covering set in order, each with the seconds by which it outlasts the one before.
    pub covering: Vec<(Interval, f64)>,
    /// In order.
    pub phases: Vec<Phase>,
    /// The length of the intervals' union.
    pub union_s: f64,
}

impl Interval {
    /// In seconds.
    pub fn length(&self) -> f64 {
        self.end - self.start
    }
}

/// A phase begins with the next interval to start. When the chosen one ends, the longest of those
/// still going on is chosen. Ties go to the longer, and then to the one given first.
pub fn sweep(intervals: &[Interval]) -> Sweep {
    let mut order: Vec<usize> = (0..intervals.len()).collect();
    order.sort_unstable_by(|a, b| intervals[*a].start.total_cmp(&intervals[*b].start));
    let (mut waiting, mut begun) = (order.into_iter().peekable(), BinaryHeap::new());
    let mut found = Sweep::default();
    while let Some(&first) = waiting.peek() {
        let (start_s, mut bytes) = (intervals[first].start, 0.0);
        let mut now = start_s;
        loop {
            while let Some(at) = waiting.next_if(|at| intervals[*at].start <= now) {
                // The bits of positive numbers are in the numbers' order.
                begun.push((intervals[at].length().to_bits(), Reverse(at)));
                bytes += intervals[at].bytes;
            }
            let mut longest = std::iter::from_fn(|| begun.pop()).map(|(_, at)| intervals[at.0]);
            let Some(chosen) = longest.find(|it| it.end > now) else { break };
            found.covering.push((chosen, chosen.end - now));
            now = chosen.end;
        }
        found.phases.push(Phase { start_s, end_s: now, bytes: bytes.round() as u64 });
        found.union_s += now - start_s;
    }
    found
}
