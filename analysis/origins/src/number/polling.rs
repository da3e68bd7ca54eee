//! Tells a loop that polls until it succeeds from work with polls in it.

use std::borrow::Cow;

use laggard_blame::thresholds::{POLL_PAUSE, POLL_WORK, POLL_WORK_PART};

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
    /// Whether the thread was seen to work between any of them.
    has_worked: bool,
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

/// Whether so much time on a CPU, in so many pauses of that total length, is more than idling takes.
fn is_work(running_ns: u64, paused_ns: u64, pauses: u64) -> bool {
    running_ns >= pauses.max(1).saturating_mul(POLL_WORK.ns())
        && running_ns >= POLL_WORK_PART.of(paused_ns)
}

/// The same, for the pause between a poll and the next call.
fn follows_work(call: &Call, polled: i64) -> bool {
    let worked = call.parts.iter().find(|(part, _)| *part == Part::WORK);
    worked.is_some_and(|&(_, ns)| is_work(ns, since(polled, call.enter), 1))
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
        let paused_ns = since(call.enter, call.exit).saturating_sub(polls.inside_ns);
        // A longer run has evidence, unless it is from a trace that never has any.
        let presumed_ns = if paused_ns <= 2 * POLL_PAUSE.ns() { paused_ns } else { 0 };
        let has_work = is_work(
            polls.between_ns.unwrap_or(presumed_ns),
            paused_ns,
            polls.count.saturating_sub(1),
        );
        let are_close =
            !has_work && since(call.enter, call.exit) / polls.count.max(1) <= POLL_PAUSE.ns();
        let continued = self.close.filter(|run| since(run.end, call.enter) <= POLL_PAUSE.ns());
        self.has_worked |= has_work;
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
        let has_worked = self.has_worked || follows_work(call, all.end);
        let is_longer =
            !has_worked && self.close_to(call).is_none_or(|close| close.start > all.start);
        is_longer.then(|| self.computed(call, Some(all)))
    }

    /// The last pause ends the waiting if it is long or has work in it, unless it is short beside the loop.
    fn close_to(&self, call: &Call) -> Option<Run> {
        self.close.filter(|run| {
            let pause_ns = since(run.end, call.enter);
            pause_ns <= since(run.start, run.end) / 2
                || (pause_ns <= POLL_PAUSE.ns() && !follows_work(call, run.end))
        })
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
