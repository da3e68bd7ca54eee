//! Tells a loop that polls until it succeeds from work with polls in it.

use crate::stretch::since;
use crate::{Call, Part};

/// Polls that are closer than this, on average, have no work between them.
const LONGEST_PAUSE_NS: u64 = 10_000_000;

/// Some polls: when they began and ended, and the time inside them.
#[derive(Clone, Copy)]
struct Run {
    start: i64,
    end: i64,
    inside_ns: u64,
}

/// The empty polls since the last other call.
#[derive(Default)]
pub(crate) struct Polling {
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
pub(crate) struct Before {
    /// When it ended, and the waiting began.
    pub end: i64,
    /// Whether that waiting may have had work in it.
    pub is_doubtful: bool,
    /// The site of the polls within it, and the time inside them.
    pub polls: (u32, u64),
    pub parts: Vec<(Part, u64)>,
    pub around: Option<u32>,
}

impl Polling {
    pub fn is_empty(&self) -> bool {
        self.all.is_none()
    }

    pub fn add(&mut self, call: &mut Call) {
        let Some(polls) = call.polls else { return };
        if self.is_empty() {
            (self.parts, self.around) = (std::mem::take(&mut call.parts), call.around);
        }
        let extend = |earlier: Option<Run>| {
            let (start, inside_ns) =
                earlier.map_or((call.enter, 0), |run| (run.start, run.inside_ns));
            Run { start, end: call.exit, inside_ns: inside_ns.saturating_add(polls.inside_ns) }
        };
        let is_close = since(call.enter, call.exit) / polls.count.max(1) <= LONGEST_PAUSE_NS;
        let close = self.close.filter(|run| since(run.end, call.enter) <= LONGEST_PAUSE_NS);
        (self.all, self.close) = (Some(extend(self.all)), is_close.then(|| extend(close)));
        (self.count, self.site) = (self.count.saturating_add(polls.count), call.site);
    }

    /// `partner` is when the last rank that `call` needs came.
    pub fn end(mut self, call: &mut Call, partner: Option<i64>) -> Before {
        let now = call.enter;
        // A long last pause is work, unless it is short beside the loop, as when it was descheduled.
        let close = self.close.filter(|run| {
            since(run.end, now) <= LONGEST_PAUSE_NS.max(since(run.start, run.end) / 2)
        });
        // Slower polls were waiting if they spent longer before the partner came than after.
        let slow = self.all.filter(|run| {
            let is_longer = close.is_none_or(|close| close.start > run.start);
            let has_waited =
                partner.is_some_and(|partner| since(run.start, partner) > since(partner, now));
            is_longer && has_waited && self.count > 1 && self.site == call.site
        });
        let waiting = slow.or(close).filter(|_| call.is_test);
        if waiting.is_none() {
            self.parts.append(&mut call.parts);
        }
        let inside_ns = |run: Option<Run>| run.map_or(0, |run| run.inside_ns);
        Before {
            end: waiting.map_or(now, |run| run.start.min(now)),
            is_doubtful: waiting.and(slow).is_some(),
            polls: (self.site, inside_ns(self.all).saturating_sub(inside_ns(waiting))),
            around: if self.is_empty() { call.around } else { self.around },
            parts: self.parts,
        }
    }
}
