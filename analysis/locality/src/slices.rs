//! Counts each thread's samples by the slice that they fell in.
//!
//! A slice closes after its first samples are counted, and before its last are. So each waits for
//! the other.

use std::cmp::Reverse;
use std::collections::VecDeque;

use laggard_dump::tables::SliceTraffic;
use laggard_record::{ContextId, SliceMember, TeamId, TimelineId};
use rustc_hash::FxHashMap;

use crate::sample::Place;
use crate::{Sample, Source};

/// Past this, a thread's waiting samples are merged, and a quarter as many stay.
const MAX_WAITING: usize = 256;
/// The stretches that may close between two passes. Later ones get no row.
const MAX_CLOSED: usize = 32_768;
/// The rows that are kept: those with most remote samples.
const KEPT: usize = 1024;

/// Local, remote and unknown samples, by source.
type Counts = [[u32; 3]; Source::ALL.len()];

fn add(sum: &mut Counts, more: &Counts) {
    let pairs = sum.as_flattened_mut().iter_mut().zip(more.as_flattened());
    pairs.for_each(|(sum, more)| *sum = sum.saturating_add(*more));
}

/// Samples that are surely in one slice, if in any.
struct Waiting {
    last_ns: u64,
    /// A reported access has no team, but has a context.
    within: Result<TeamId, ContextId>,
    counts: Counts,
}

#[derive(Default)]
pub(crate) struct Slices {
    /// In order of time.
    waiting: FxHashMap<TimelineId, VecDeque<Waiting>>,
    /// In the order of closing, so that a nested team's come before those around them.
    closed: VecDeque<SliceMember>,
    kept: Vec<SliceTraffic>,
}

fn end_ns(member: &SliceMember) -> u64 {
    member.start_ns + member.work_ns + member.wait_ns
}

fn keep_worst(rows: &mut Vec<SliceTraffic>) {
    rows.sort_by_key(|row| Reverse((row.remote, row.local + row.unknown)));
    rows.truncate(KEPT);
}

impl Slices {
    pub fn close(&mut self, members: &[SliceMember]) {
        if self.closed.len() < MAX_CLOSED {
            self.closed.extend(members);
        }
    }

    /// Samples must come in order of time, each after the slices that ended before it.
    pub fn sample(&mut self, sample: &Sample, place: Place) {
        if place.team.is_none() && sample.source != Source::Reported {
            return;
        }
        self.settle(sample.time_ns);
        let waiting = self.waiting.entry(sample.timeline).or_default();
        if waiting.len() == MAX_WAITING {
            for next in std::mem::take(waiting).into_iter().rev() {
                if let Some(later) = waiting.iter_mut().find(|it| it.within == next.within) {
                    add(&mut later.counts, &next.counts);
                } else if waiting.len() < MAX_WAITING / 4 {
                    waiting.push_front(next);
                }
            }
        }
        let nodes = sample.cpu_node.zip(sample.page_node);
        let mut counts = Counts::default();
        counts[sample.source as usize][nodes.map_or(2, |(cpu, page)| usize::from(cpu != page))] = 1;
        let within = place.team.ok_or(place.context);
        waiting.push_back(Waiting { last_ns: sample.time_ns, within, counts });
    }

    pub fn retire(&mut self, timeline: TimelineId) {
        self.waiting.remove(&timeline);
    }

    /// Sums the stretches that ended before `until_ns`, up to which all samples have been given.
    pub fn settle(&mut self, until_ns: u64) {
        while let Some(member) = self.closed.front().copied().filter(|it| end_ns(it) < until_ns) {
            self.closed.pop_front();
            let Some(waiting) = self.waiting.get_mut(&member.timeline) else { continue };
            if waiting.back().is_none_or(|last| last.last_ns < member.start_ns) {
                continue;
            }
            let from = waiting.partition_point(|it| it.last_ns < member.start_ns);
            let to = waiting.partition_point(|it| it.last_ns <= end_ns(&member));
            let mut sum = Counts::default();
            waiting.drain(from..to).for_each(|it| add(&mut sum, &it.counts));
            let SliceMember { step, context, thread, start_ns, .. } = member;
            for (source, counts) in Source::ALL.into_iter().zip(sum).filter(|it| it.1 != [0; 3]) {
                let (source, team) = (source.name().into(), Some(member.team));
                let [local, remote, unknown] = counts.map(u64::from);
                self.kept.push(SliceTraffic {
                    source,
                    step,
                    team,
                    context,
                    thread,
                    start_ns,
                    local,
                    remote,
                    unknown,
                });
            }
            if self.kept.len() >= 2 * KEPT {
                keep_worst(&mut self.kept);
            }
        }
    }

    pub fn rows(&self) -> Vec<SliceTraffic> {
        let mut rows = self.kept.clone();
        keep_worst(&mut rows);
        rows
    }
}
