//! Plain slices, in batches.
//!
//! A stretch is *plain* if it is short, its team is not nested, and it holds nothing but worksharing
//! constructs. Fine-grained programs make little else, so whole slices of them are handled together,
//! without ever becoming [`Record`]s. They mean exactly what [`PlainSlices::records`] gives.

use crate::{Arrival, Causes, ContextId, Record, Span, TeamId, TimelineId};

/// What the threads of a plain slice have in common.
#[derive(Clone, Copy, Debug)]
pub struct PlainSlice {
    /// The team.
    pub team: TeamId,
    /// How many barriers it had passed.
    pub ordinal: u64,
    /// As [`Arrival::stands_for`].
    pub stands_for: Option<u64>,
    /// Set if the barrier is the team's last.
    pub join: Option<Join>,
}

/// The end of a parallel region.
#[derive(Clone, Copy, Debug)]
pub struct Join {
    /// The region.
    pub context: ContextId,
    /// When it ended.
    pub end_ns: u64,
    /// Thread 0's CPU then.
    pub cpu: Option<u16>,
    /// Whether it is a sample, with the weight of its last slice.
    pub is_sample: bool,
}

/// One thread's part in a plain slice.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stretch {
    /// When it began.
    pub start_ns: u64,
    /// When the thread reached the barrier.
    pub arrival_ns: u64,
    /// When it left.
    pub exit_ns: u64,
    /// At a join, when the thread's part in the parallel region began.
    pub entered_ns: u64,
    /// At a join, the part of that region that other spans account for.
    pub nested_ns: u64,
    /// The barrier.
    pub barrier: ContextId,
    /// The CPU at arrival.
    pub cpu: Option<u16>,
    /// The CPU at the exit.
    pub exit_cpu: Option<u16>,
    /// Its first place in [`PlainSlices::shares`], and the place after its last.
    pub shares: (u32, u32),
    /// Its place in [`PlainSlices::causes`], or 0 if it was seen to work throughout.
    pub causes: u32,
}

impl Stretch {
    /// The place of the causes of which nothing is known.
    pub const UNKNOWN: u32 = 1;

    /// The time from its start to its arrival.
    #[inline(always)]
    pub fn work_ns(&self) -> u64 {
        self.arrival_ns - self.start_ns
    }
}

/// A thread's share of a worksharing construct.
#[derive(Clone, Copy, Debug, Default)]
pub struct Share {
    /// The construct.
    pub context: ContextId,
    /// The CPU at its end.
    pub cpu: Option<u16>,
    /// When it began.
    pub start_ns: u64,
    /// How long it took.
    pub duration_ns: u64,
    /// A loop's iterations over the whole team, or 0.
    pub iterations: u64,
}

/// Consecutive plain slices of the same threads.
#[derive(Debug, Default)]
pub struct PlainSlices {
    /// The threads, by their number in the team.
    pub timelines: Vec<TimelineId>,
    /// In order of time.
    pub slices: Vec<PlainSlice>,
    /// Each slice's, by thread number. Any that follow the last slice's mean nothing.
    pub stretches: Vec<Stretch>,
    /// What the stretches refer to.
    pub shares: Vec<Share>,
    /// The same. The first is not used, and the second is empty.
    pub causes: Vec<Causes>,
}

impl PlainSlices {
    /// Each slice, with its stretches.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (&PlainSlice, &[Stretch])> + Clone {
        self.slices.iter().zip(self.stretches.chunks_exact(self.timelines.len().max(1)))
    }

    /// A stretch's worksharing constructs, in order of time.
    #[inline(always)]
    pub fn shares_of(&self, stretch: &Stretch) -> &[Share] {
        &self.shares[stretch.shares.0 as usize..stretch.shares.1 as usize]
    }

    /// What is known of a stretch's time.
    #[inline(always)]
    pub fn causes_of(&self, stretch: &Stretch) -> Causes {
        match stretch.causes {
            0 => Causes { work_ns: stretch.work_ns(), ..Causes::default() },
            at => self.causes[at as usize],
        }
    }

    /// A stretch as an arrival.
    #[inline(always)]
    pub fn arrival(&self, slice: &PlainSlice, thread: usize, stretch: &Stretch) -> Arrival {
        let [worked_ns, preempted_ns, blocked_ns, faults_ns] = self.causes_of(stretch).parts();
        Arrival {
            timeline: self.timelines[thread],
            thread: thread as u32,
            context: stretch.barrier,
            cpu: stretch.cpu,
            start_ns: stretch.start_ns,
            duration_ns: stretch.work_ns(),
            team: slice.team,
            ordinal: slice.ordinal,
            team_size: self.timelines.len() as u32,
            level: 1,
            outer_thread: None,
            worked_ns,
            preempted_ns,
            blocked_ns,
            faults_ns,
            stands_for: slice.stands_for,
        }
    }

    /// A stretch's spans: those before its arrival, its barrier's, and its parallel region's.
    #[inline(always)]
    pub fn spans(
        &self,
        slice: &PlainSlice,
        thread: usize,
        stretch: &Stretch,
    ) -> (impl Iterator<Item = Span>, Span, Option<Span>) {
        let barrier = Span {
            timeline: self.timelines[thread],
            thread: thread as u32,
            context: stretch.barrier,
            cpu: stretch.exit_cpu,
            start_ns: stretch.arrival_ns,
            duration_ns: stretch.exit_ns - stretch.arrival_ns,
            team: Some(slice.team),
            ..Span::default()
        };
        let shares = self.shares_of(stretch).iter().map(move |share| {
            let Share { context, cpu, start_ns, duration_ns, iterations } = *share;
            let iterations = (iterations > 0).then_some(iterations);
            Span { context, cpu, start_ns, duration_ns, iterations, ..barrier }
        });
        let parallel = slice.join.map(|join| Span {
            context: join.context,
            cpu: if thread == 0 { join.cpu } else { stretch.exit_cpu },
            start_ns: stretch.entered_ns,
            duration_ns: join.end_ns.saturating_sub(stretch.entered_ns),
            nested_ns: stretch.nested_ns,
            ..barrier
        });
        (shares, barrier, parallel)
    }

    /// The records that the batch stands for, a thread at a time.
    pub fn records(&self) -> Vec<Record> {
        let mut records = Vec::new();
        for thread in 0..self.timelines.len() {
            for (slice, stretches) in self.iter() {
                let (shares, barrier, parallel) = self.spans(slice, thread, &stretches[thread]);
                records.extend(shares.map(Record::Span));
                records.push(Record::Arrival(self.arrival(slice, thread, &stretches[thread])));
                records.extend([barrier].into_iter().chain(parallel).map(Record::Span));
            }
        }
        records
    }
}
