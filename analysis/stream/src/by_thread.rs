//! A value for each thread. Rings are drained in turns, so the last one asked for is kept at hand.

use laggard_record::TimelineId;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(crate) struct ByThread<T> {
    last: Option<(TimelineId, T)>,
    others: FxHashMap<TimelineId, T>,
}

impl<T: Default> ByThread<T> {
    #[inline(always)]
    pub fn entry(&mut self, timeline: TimelineId) -> &mut T {
        if self.last.as_ref().is_none_or(|(known, _)| *known != timeline) {
            self.turn_to(timeline);
        }
        &mut self.last.get_or_insert_default().1
    }

    #[cold]
    fn turn_to(&mut self, timeline: TimelineId) {
        let value = self.others.remove(&timeline).unwrap_or_default();
        self.others.extend(self.last.replace((timeline, value)));
    }

    pub fn get(&self, timeline: TimelineId) -> Option<&T> {
        match &self.last {
            Some((known, value)) if *known == timeline => Some(value),
            _ => self.others.get(&timeline),
        }
    }

    pub fn remove(&mut self, timeline: TimelineId) {
        self.last.take_if(|(known, _)| *known == timeline);
        self.others.remove(&timeline);
    }
}
