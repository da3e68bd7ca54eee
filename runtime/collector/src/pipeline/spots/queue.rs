//! Holds a thread's samples until its records say where they fell.

use std::collections::VecDeque;

use laggard_record::{Arrival, ContextId};

use super::{Sample, Task};

/// Past this, every second sample stands for two. That takes a stretch of seconds, which has plenty.
const MOST_HELD: usize = 1024;

/// A stretch of a thread in a team.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    pub start_ns: u64,
    pub arrival_ns: u64,
    pub barrier: ContextId,
    pub thread: u32,
    /// Whether stretches just before it may have gone unrecorded.
    pub is_sample: bool,
}

impl Stretch {
    #[inline]
    pub fn of(
        &Arrival { start_ns, duration_ns, context, thread, stands_for, .. }: &Arrival,
    ) -> Self {
        let is_sample = stands_for > Some(1);
        Self { start_ns, arrival_ns: start_ns + duration_ns, barrier: context, thread, is_sample }
    }
}

/// How far one sort of record has come.
#[derive(Default)]
struct Cursor {
    /// The samples that it has placed.
    placed: usize,
    /// The end of the last record, or 0 if there was none.
    until_ns: u64,
}

#[derive(Default)]
pub(crate) struct Queue {
    /// In order of time.
    samples: VecDeque<Sample>,
    stretches: Cursor,
    calls: Cursor,
    /// Only one of `2 ^ halvings` new samples is kept.
    halvings: u32,
    offered: u64,
}

impl Queue {
    /// Takes the samples in `fresh`. One that comes after the records of its time cannot be placed.
    pub fn extend(&mut self, fresh: &mut Vec<Sample>) {
        fresh.sort_unstable_by_key(|sample| sample.time_ns);
        let passed_ns = self.stretches.until_ns.max(self.calls.until_ns);
        for sample in fresh.drain(..).filter(|sample| sample.time_ns > passed_ns) {
            self.offered += 1;
            if chance(self.offered).trailing_zeros() >= self.halvings {
                let time_ns = sample.time_ns.max(self.samples.back().map_or(0, |it| it.time_ns));
                self.samples.push_back(Sample {
                    time_ns,
                    weight: sample.weight << self.halvings,
                    ..sample
                });
            }
        }
    }

    /// Places the samples up to a stretch's end.
    #[inline]
    fn stretch(&mut self, stretch: Stretch) {
        let Stretch { start_ns, arrival_ns, barrier, thread, is_sample } = stretch;
        self.stretches.place(&mut self.samples, arrival_ns, |sample| {
            let is_inside = sample.time_ns >= start_ns;
            sample.place.thread = is_inside.then_some(thread);
            sample.place.barrier = (is_inside || (thread == 0 && !is_sample)).then_some(barrier);
        });
    }

    /// The same for an MPI call.
    #[inline]
    pub fn call(&mut self, call: ContextId, start_ns: u64, end_ns: u64) {
        self.calls.place(&mut self.samples, end_ns, |sample| {
            (sample.place.call, sample.place.is_in_call) = (Some(call), sample.time_ns > start_ns);
        });
    }

    /// Gives a task the samples in its time, but for those of the tasks that ran inside it, which ended first.
    pub fn task(&mut self, task: Task, start_ns: u64, end_ns: u64) {
        let first = self.samples.partition_point(|it| it.time_ns <= start_ns);
        for sample in self.samples.range_mut(first..).take_while(|it| it.time_ns <= end_ns) {
            sample.place.task.get_or_insert(task);
        }
    }

    /// Takes `count` stretches in order of time, of which it looks only at those that have samples.
    pub fn stretches(&mut self, count: usize, stretch: impl Fn(usize) -> Stretch) {
        let mut from = 0;
        while let Some(next) = self.samples.get(self.stretches.placed).filter(|_| from < count) {
            let mut to = count - 1;
            while from < to {
                let middle = from.midpoint(to);
                if stretch(middle).arrival_ns < next.time_ns {
                    from = middle + 1
                } else {
                    to = middle
                }
            }
            self.stretch(stretch(from));
            from += 1;
        }
        if from < count {
            self.stretch(stretch(count - 1));
        }
    }

    /// Hands over those that are placed. A thread that has had only one sort of record is not
    /// expected to have the other.
    pub fn settle(&mut self, take: impl FnMut(Sample)) {
        let cursors = [&self.stretches, &self.calls].into_iter().filter(|it| it.until_ns > 0);
        let count = cursors.map(|cursor| cursor.placed).min().unwrap_or(0);
        self.samples.drain(..count).for_each(take);
        for cursor in [&mut self.stretches, &mut self.calls] {
            cursor.placed = cursor.placed.saturating_sub(count);
        }
        if self.samples.len() < MOST_HELD / 4 {
            self.halvings = 0;
        }
        while self.samples.len() > MOST_HELD {
            self.halve();
        }
    }

    /// Those that are not placed yet, or only in part.
    pub fn held(&self) -> impl Iterator<Item = Sample> {
        self.samples.iter().copied()
    }

    /// Keeps one of each pair. A fixed choice could fall in step with the program.
    fn halve(&mut self) {
        let count = self.samples.len().div_ceil(2);
        for pair in 0..count {
            let at = (2 * pair + (chance(self.offered + pair as u64) & 1) as usize)
                .min(self.samples.len() - 1);
            self.samples[pair] = Sample { weight: 2 * self.samples[at].weight, ..self.samples[at] };
        }
        self.samples.truncate(count);
        self.halvings += 1;
        for cursor in [&mut self.stretches, &mut self.calls] {
            cursor.placed = self.samples.partition_point(|it| it.time_ns <= cursor.until_ns);
        }
    }
}

impl Cursor {
    #[inline]
    fn place(
        &mut self,
        samples: &mut VecDeque<Sample>,
        until_ns: u64,
        place: impl Fn(&mut Sample),
    ) {
        self.until_ns = self.until_ns.max(until_ns);
        while let Some(sample) = samples.get_mut(self.placed).filter(|it| it.time_ns <= until_ns) {
            place(sample);
            self.placed += 1;
        }
    }
}

fn chance(seed: u64) -> u64 {
    let mixed = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32
}

#[cfg(test)]
mod tests {
    use super::super::What;
    use super::*;

    fn sampled_at(queue: &mut Queue, times: impl IntoIterator<Item = u64>) {
        queue.extend(&mut times.into_iter().map(|it| Sample::new(it, What::Kernel)).collect());
    }

    fn stretch(start_ns: u64, arrival_ns: u64, barrier: u32) -> Stretch {
        Stretch { start_ns, arrival_ns, barrier: ContextId(barrier), thread: 0, is_sample: false }
    }

    #[test]
    fn a_sample_gets_its_stretch_and_its_call() {
        let (mut queue, mut places) = (Queue::default(), Vec::new());
        sampled_at(&mut queue, [5, 15, 25, 35, 45]);
        queue.stretch(stretch(10, 20, 1));
        queue.call(ContextId(2), 30, 40);
        queue.stretch(stretch(42, 44, 3));
        queue.settle(|it| {
            let (barrier, call) = (it.place.barrier.unwrap().0, it.place.call.unwrap().0);
            places.push((it.place.thread, barrier, call, it.place.is_in_call));
        });
        let due =
            [(None, 1, 2, false), (Some(0), 1, 2, false), (None, 3, 2, false), (None, 3, 2, true)];
        assert_eq!((&places[..], queue.held().count()), (&due[..], 1));
    }

    #[test]
    fn a_stretch_of_hours_keeps_its_sum_in_bounded_memory() {
        let (mut queue, mut sums) = (Queue::default(), [0, 0]);
        for second in 0..4000 {
            sampled_at(&mut queue, (1..=250).map(|at| second * 250 + at));
            queue.settle(|_| panic!());
            assert!(queue.held().count() <= MOST_HELD);
        }
        queue.stretch(stretch(250_001, 1_000_000, 1));
        queue.settle(|it| sums[usize::from(it.place.thread.is_some())] += it.weight);
        assert!(
            sums[0].abs_diff(250_000) < 40_000 && sums[1].abs_diff(750_000) < 80_000,
            "{sums:?}"
        );
    }
}
