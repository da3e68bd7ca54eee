//! Tells a loop that polls until it succeeds from work with polls in it.

use std::borrow::Cow;

use laggard_blame::thresholds::POLL_PAUSE;

use crate::{Call, Part, Polls, add, since};

/// Some polls: when they began and ended, and the time inside them.
#[derive(Clone, Copy)]
struct Run {
    start: i64,
    end: i64,
    inside_ns: u64,
}

/// The empty polls since the last other call.
#[derive(Default)]
pub(super) struct Polling {
    all: Option<Run>,
    /// The last of them, as far as they followed each other closely.
    close: Option<Run>,
    count: u64,
    site: u32,
    /// What came before the first.
    parts: Vec<(Part, u64)>,
    around: Option<u32>,
}

/// The computation before a call, once polls are accounted for.
pub(super) struct Computed<'a> {
    /// When it ended, and the waiting began.
    pub until: i64,
    /// The site of the polls within it, and the time inside them.
    pub poll_site: u32,
    pub polled_ns: u64,
    pub parts: Cow<'a, [(Part, u64)]>,
    pub around: Option<u32>,
}

impl Polling {
    #[inline]
    pub fn clear(&mut self) {
        if self.all.is_some() {
            *self = Self::default();
        }
    }

    pub fn add(&mut self, call: &Call, polls: Polls) {
        let extend = |earlier: Option<Run>| {
            let mut run = earlier.unwrap_or(Run { start: call.enter, end: 0, inside_ns: 0 });
            add(&mut run.inside_ns, polls.inside_ns);
            Run { end: call.exit, ..run }
        };
        let are_close = since(call.enter, call.exit) / polls.count.max(1) <= POLL_PAUSE.ns();
        let continued = self.close.filter(|run| since(run.end, call.enter) <= POLL_PAUSE.ns());
        let is_first = self.all.is_none();
        (self.all, self.close) = (Some(extend(self.all)), are_close.then(|| extend(continued)));
        add(&mut self.count, polls.count);
        self.site = call.site;
        if is_first {
            (self.parts, self.around) = (call.parts.clone(), call.around);
        }
    }

    /// What came before a call. If that is a test, the polls that led closely up to it were waiting.
    #[inline]
    pub fn before<'a>(&'a self, call: &'a Call) -> Computed<'a> {
        match self.all {
            Some(_) => self.computed(call, self.close_to(call).filter(|_| call.is_test)),
            None => {
                let (parts, around) = (Cow::from(&call.parts), call.around);
                Computed { until: call.enter, poll_site: 0, polled_ns: 0, parts, around }
            }
        }
    }

    /// The same if all the polls were waiting, for a loop that is too slow to tell by itself.
    #[inline]
    pub fn as_slow_wait(&self, call: &Call) -> Option<Computed<'_>> {
        let all = self.all.filter(|_| call.is_test && self.count > 1 && self.site == call.site)?;
        let is_longer = self.close_to(call).is_none_or(|close| close.start > all.start);
        is_longer.then(|| self.computed(call, Some(all)))
    }

    /// A long last pause is work, unless it is short beside the loop, as when it was descheduled.
    fn close_to(&self, call: &Call) -> Option<Run> {
        let longest_pause_ns = |run: &Run| POLL_PAUSE.ns().max(since(run.start, run.end) / 2);
        self.close.filter(|run| since(run.end, call.enter) <= longest_pause_ns(run))
    }

    fn computed(&self, call: &Call, waiting: Option<Run>) -> Computed<'_> {
        let inside_ns = |run: Option<Run>| run.map_or(0, |run| run.inside_ns);
        Computed {
            until: waiting.map_or(call.enter, |run| run.start),
            poll_site: self.site,
            polled_ns: inside_ns(self.all).saturating_sub(inside_ns(waiting)),
            parts: match waiting {
                Some(_) => Cow::from(&self.parts),
                None => Cow::from([&self.parts[..], &call.parts].concat()),
            },
            around: self.around,
        }
    }
}
