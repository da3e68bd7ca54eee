//! Count, time and distribution for each context.

use laggard_record::{ContextId, Kind, Leaf, Profile, Skipped, Span, TaskPart};

use crate::estimates::Estimates;
use crate::histogram::{Histogram, Pages};

#[derive(Clone)]
struct Entry {
    count: u64,
    total_ns: u64,
    exclusive_ns: u64,
    /// The time of leaves, which belongs to both of those.
    leaves_ns: u64,
    min_ns: u64,
    max_ns: u64,
    iterations: Option<u64>,
    histogram: Histogram,
    kind: Kind,
    estimates: Option<Box<Estimates>>,
}

#[derive(Default)]
pub(crate) struct Profiler {
    entries: Vec<Entry>,
    pages: Pages,
}

impl Profiler {
    pub fn grow(&mut self, kind: Kind) {
        self.entries.push(Entry {
            count: 0,
            total_ns: 0,
            exclusive_ns: 0,
            leaves_ns: 0,
            min_ns: u64::MAX,
            max_ns: 0,
            iterations: None,
            histogram: Histogram::default(),
            kind,
            estimates: None,
        });
    }

    #[inline(always)]
    pub fn add(&mut self, span: &Span) {
        let Some(entry) = self.entries.get_mut(span.context.index()) else { return };
        let duration = span.duration_ns;
        entry.count_one(duration, &mut self.pages);
        entry.total_ns = entry.total_ns.saturating_add(duration);
        entry.exclusive_ns = entry.exclusive_ns.saturating_add(span.exclusive_ns());
        // Every thread of a team reports the whole loop's count.
        if let (Some(iterations), 0) = (span.iterations, span.thread) {
            entry.iterations = Some(entry.iterations.unwrap_or(0).saturating_add(iterations));
        }
    }

    /// Call after [`add`](Self::add), for a span that stands for `weight` executions.
    #[inline]
    pub fn add_sample(&mut self, span: &Span, weight: u64) {
        let Some(entry) = self.entries.get_mut(span.context.index()) else { return };
        entry.histogram.add(span.duration_ns, weight - 1, &mut self.pages);
        entry.estimates.get_or_insert_default().add_sample(span, weight);
    }

    pub fn add_task_part(&mut self, part: &TaskPart) {
        let Some(entry) = self.entries.get_mut(part.span.context.index()) else { return };
        entry.max_ns = entry.max_ns.max(part.span.duration_ns);
        entry.estimates.get_or_insert_default().add_part(part);
    }

    pub fn add_skipped(&mut self, skipped: &Skipped) {
        let Some(entry) = self.entries.get_mut(skipped.context.index()) else { return };
        entry.estimates.get_or_insert_default().add_skipped(skipped);
        if skipped.items > 0 && matches!(entry.kind, Kind::Loop | Kind::Region) {
            entry.iterations = Some(entry.iterations.unwrap_or(0).saturating_add(skipped.items));
        }
    }

    pub fn add_leaves(&mut self, leaves: &[Leaf]) {
        for leaf in leaves {
            if let Some(entry) = self.entries.get_mut(leaf.context.index()) {
                entry.count_one(leaf.duration_ns, &mut self.pages);
                entry.leaves_ns += leaf.duration_ns;
            }
        }
    }

    /// Adds a span that stands for `count` calls, as that many of the mean length.
    pub fn add_run(&mut self, span: &Span, count: u64) {
        let Some(entry) = self.entries.get_mut(span.context.index()) else { return };
        let mean_ns = span.duration_ns / count;
        if entry.count == 1 {
            entry.histogram.add(entry.min_ns, 1, &mut self.pages);
        }
        if entry.count + count > 1 {
            entry.histogram.add(mean_ns, count, &mut self.pages);
        }
        entry.count += count;
        entry.total_ns = entry.total_ns.saturating_add(span.duration_ns);
        entry.exclusive_ns = entry.exclusive_ns.saturating_add(span.duration_ns);
        (entry.min_ns, entry.max_ns) = (entry.min_ns.min(mean_ns), entry.max_ns.max(mean_ns));
    }

    pub fn entries(&self) -> impl Iterator<Item = Profile> {
        let used = self.entries.iter().zip(0..).filter(|(entry, _)| entry.has_run());
        used.map(|(entry, id)| {
            let (mut bucket_ns, mut bucket_counts): (Vec<u64>, Vec<u64>) = match entry.count {
                1 => (vec![entry.min_ns], vec![1]),
                _ => entry.histogram.buckets(&self.pages).unzip(),
            };
            // A first value is missing if its sample made the page.
            let sampled = entry.estimates.as_ref().map_or(0, |estimates| estimates.sampled);
            if entry.count > 1
                && bucket_counts.iter().sum::<u64>() < entry.count + sampled.saturating_sub(1)
            {
                bucket_ns.clear();
                bucket_counts.clear();
            }
            let recorded = Profile {
                context: ContextId(id),
                count: entry.count,
                total_ns: entry.total_ns.saturating_add(entry.leaves_ns),
                exclusive_ns: entry.exclusive_ns.saturating_add(entry.leaves_ns),
                min_ns: entry.min_ns,
                max_ns: entry.max_ns,
                iterations: entry.iterations,
                bucket_ns,
                bucket_counts,
                skipped: None,
            };
            match &entry.estimates {
                Some(it) => {
                    it.complete(recorded, matches!(entry.kind, Kind::Task | Kind::Taskwait))
                }
                None => recorded,
            }
        })
    }
}

impl Entry {
    fn has_run(&self) -> bool {
        self.count > 0 || self.estimates.as_ref().is_some_and(|estimates| !estimates.is_empty())
    }

    #[inline(always)]
    fn count_one(&mut self, duration_ns: u64, pages: &mut Pages) {
        if !self.histogram.try_add(duration_ns, 1, pages) {
            self.add_to_new_page(duration_ns, pages);
        }
        self.count += 1;
        if duration_ns < self.min_ns || duration_ns > self.max_ns {
            self.widen(duration_ns);
        }
    }

    #[cold]
    fn widen(&mut self, duration_ns: u64) {
        (self.min_ns, self.max_ns) = (self.min_ns.min(duration_ns), self.max_ns.max(duration_ns));
    }

    /// A context that runs once needs no histogram, so its first value is added with the second.
    #[cold]
    fn add_to_new_page(&mut self, duration_ns: u64, pages: &mut Pages) {
        if self.count == 1 {
            self.histogram.add(self.min_ns, 1, pages);
        }
        if self.count > 0 {
            self.histogram.add(duration_ns, 1, pages);
        }
    }
}
