//! Finds the innermost span around each sample.
//!
//! A thread's spans arrive as they end, so the first that holds a sample's time is the innermost.
//!
//! So a thread does nothing for a sample, and needs no signal handler.

use laggard_record::{Span, TimelineId};
use rustc_hash::FxHashMap;

use crate::sample::{Place, Sample};

/// A pass overshoots its start by one batch of records at most, which is fewer than this.
const MAX_EARLY: usize = 4096;

#[derive(Default)]
struct Timeline {
    /// In order of time.
    waiting: Vec<Sample>,
    /// Spans that ended after the samples were last read, and so may hold some of the next.
    early: Vec<Span>,
}

impl Timeline {
    fn claim(&mut self, span: &Span, placed: &mut Vec<(Sample, Place)>) {
        if self.waiting.last().is_some_and(|last| last.time_ns >= span.start_ns) {
            let from = self.waiting.partition_point(|it| it.time_ns < span.start_ns);
            let to = self.waiting.partition_point(|it| it.time_ns <= span.end_ns());
            placed.extend(self.waiting.drain(from..to).map(|sample| (sample, span.into())));
        }
    }
}

#[derive(Default)]
pub(crate) struct Placing {
    timelines: FxHashMap<TimelineId, Timeline>,
    read_ns: u64,
    pub placed: Vec<(Sample, Place)>,
}

impl Placing {
    /// Takes every sample up to `read_ns`.
    pub fn add(&mut self, samples: impl Iterator<Item = Sample>, read_ns: u64) {
        self.read_ns = read_ns;
        for sample in samples {
            self.timelines.entry(sample.timeline).or_default().waiting.push(sample);
        }
        for timeline in self.timelines.values_mut() {
            timeline.waiting.sort_by_key(|sample| sample.time_ns);
            for span in std::mem::take(&mut timeline.early) {
                timeline.claim(&span, &mut self.placed);
            }
        }
    }

    pub fn span(&mut self, span: &Span) {
        let timeline = self.timelines.entry(span.timeline).or_default();
        timeline.claim(span, &mut self.placed);
        if span.end_ns() > self.read_ns && timeline.early.len() < MAX_EARLY {
            timeline.early.push(*span);
        }
    }

    /// Gives the samples before `until_ns` to the spans still `open`, innermost first, or the root.
    pub fn settle(&mut self, open: &[Span], until_ns: u64) {
        for span in open.iter().filter(|span| span.start_ns < until_ns) {
            if let Some(timeline) = self.timelines.get_mut(&span.timeline) {
                let so_far = Span { duration_ns: until_ns - 1 - span.start_ns, ..*span };
                timeline.claim(&so_far, &mut self.placed);
            }
        }
        self.timelines.retain(|id, timeline| {
            let root =
                Span { thread: id.0, duration_ns: until_ns.saturating_sub(1), ..Span::default() };
            timeline.claim(&root, &mut self.placed);
            !timeline.waiting.is_empty() || !timeline.early.is_empty()
        });
    }
}
