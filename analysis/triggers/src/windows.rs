//! The periods whose events are kept.

use std::collections::VecDeque;

/// A start and an end, in nanoseconds. Both belong to it.
pub type Period = (u64, u64);

/// Older windows only matter to events that are older than all of these.
const REMEMBERED: usize = 1024;

#[derive(Default)]
pub(crate) struct Windows {
    /// In order, and apart.
    list: VecDeque<Period>,
    /// Just after the last, or 0.
    pub until_ns: u64,
    /// Just after those that have been forgotten.
    pub forgotten_ns: u64,
    /// The parts that have not been reported.
    fresh: Vec<Period>,
}

impl Windows {
    fn touching(&self, (start_ns, end_ns): Period) -> std::ops::Range<usize> {
        self.list.partition_point(|it| it.1 < start_ns)
            ..self.list.partition_point(|it| it.0 <= end_ns)
    }

    #[inline(always)]
    pub fn touches(&self, period: Period) -> bool {
        period.0 < self.until_ns
            && (period.0 < self.forgotten_ns || !self.touching(period).is_empty())
    }

    /// The parts of a period that no window has.
    pub fn gaps(&self, period: Period) -> Vec<Period> {
        let (mut gaps, mut from_ns) = (Vec::new(), period.0);
        for &(start_ns, end_ns) in self.list.range(self.touching(period)) {
            gaps.extend((from_ns < start_ns).then_some((from_ns, start_ns)));
            from_ns = end_ns;
        }
        gaps.extend((from_ns < period.1).then_some((from_ns, period.1)));
        gaps
    }

    pub fn add(&mut self, period: Period) {
        self.fresh.extend(self.gaps(period));
        let touching = self.touching(period);
        let (at, joined) = (touching.start, self.list.drain(touching));
        let whole = joined.fold(period, |all, it| (all.0.min(it.0), all.1.max(it.1)));
        self.list.insert(at, whole);
        self.until_ns = self.until_ns.max(whole.1 + 1);
        if self.list.len() > REMEMBERED {
            self.forgotten_ns = self.list.pop_front().map_or(0, |it| it.1 + 1);
        }
    }

    /// Takes back whatever lies after a time.
    pub fn cut(&mut self, at_ns: u64) {
        let shorten = |it: &mut Period| {
            it.1 = it.1.min(at_ns);
            it.0 < it.1
        };
        self.list.retain_mut(shorten);
        self.fresh.retain_mut(shorten);
        self.until_ns = self.until_ns.min(at_ns + 1);
    }

    /// What lies before a time and has not been reported, in order.
    pub fn report(&mut self, until_ns: u64) -> Vec<Period> {
        let mut past: Vec<Period> = Vec::new();
        self.fresh.sort_unstable();
        self.fresh.retain_mut(|it| {
            let end_ns = it.1.min(until_ns);
            match past.last_mut() {
                _ if end_ns <= it.0 => {}
                Some(last) if last.1 == it.0 => last.1 = end_ns,
                _ => past.push((it.0, end_ns)),
            }
            it.0 = it.0.max(until_ns);
            it.0 < it.1
        });
        past
    }
}
