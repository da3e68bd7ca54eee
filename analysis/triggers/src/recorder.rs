//! The flight recorder: the latest events, and the windows in which they are handed over.
//!
//! Every event that touches a window is handed over exactly once: as it comes, or when the window
//! opens. A window never reaches back to where an event has been forgotten.

use std::collections::VecDeque;
use std::sync::Arc;

use laggard_record::{Arrival, Attribute, ContextId, Leaf, Record, SliceMember, Span, TimelineId};
use rustc_hash::FxHashMap;

use crate::windows::{Period, Windows};
use crate::{Bucket, Options};

/// What opening a window costs of the budget, so that empty ones are bounded too.
const OPENING: u64 = 32;
/// The context of a leaf that only holds the nested time of the next.
const NESTED: ContextId = ContextId(u32::MAX);

/// Something that a trace holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A span.
    Span(Span),
    /// A thread's part in a slice.
    Slice(SliceMember),
    /// An arrival.
    Arrival(Arrival),
    /// An attribute's value.
    Attribute(Attribute),
    /// A rarer record.
    Other(Box<Record>),
}

/// What came of asking for a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It is open from this time on, which is later than asked if older events were forgotten.
    Opened(u64),
    /// The same, but it was open already.
    Known(u64),
    /// The budget is spent.
    OverBudget,
    /// All its events were forgotten.
    TooLate,
}

enum Held {
    One(Event),
    /// Spans of one thread, team and task. The number of the first leaf, among all that were ever
    /// held, and how many follow.
    Leaves(Span, u64, usize),
}

struct Entry {
    period: Period,
    /// The latest end among this and those before it.
    latest_ns: u64,
    held: Held,
}

impl Held {
    /// Its memory, in entries.
    #[inline]
    fn weight(&self) -> usize {
        let boxed = size_of::<Record>().div_ceil(size_of::<Entry>());
        1 + if matches!(self, Self::One(Event::Other(_))) { boxed } else { 0 }
    }
}

/// Holds events in bounded memory until a window wants them.
pub struct Recorder {
    entries: VecDeque<Entry>,
    leaves: VecDeque<Leaf>,
    weight: usize,
    /// The most weight, and the most leaves.
    room: (usize, usize),
    forgotten_leaves: u64,
    /// The leaves that the last run may still take, and has room for.
    spare: usize,
    /// Just after the latest end of what has been forgotten.
    horizon_ns: u64,
    latest_ns: u64,
    /// Each value that is in force, unless it has been handed over. It is an event until the next.
    attributes: FxHashMap<(TimelineId, Arc<str>), Attribute>,
    windows: Windows,
    budget: Bucket,
    share: f64,
    /// The events since the budget last earned.
    seen: u64,
    /// The end of the last window that is outside the budget.
    exempt_ns: u64,
}

impl Recorder {
    /// An empty one. Its memory is touched only as it fills.
    pub fn new(options: &Options) -> Self {
        let half = options.recorder_bytes / 2;
        let room = ((half / size_of::<Entry>()).max(16), (half / size_of::<Leaf>()).max(1024));
        Self {
            entries: VecDeque::with_capacity(room.0),
            leaves: VecDeque::with_capacity(room.1),
            weight: 0,
            room,
            forgotten_leaves: 0,
            spare: 0,
            horizon_ns: 0,
            latest_ns: 0,
            attributes: FxHashMap::default(),
            windows: Windows::default(),
            budget: Bucket::new(options.budget.burst, options.budget.hourly),
            share: options.budget.share,
            seen: 0,
            exempt_ns: 0,
        }
    }

    /// Takes an event that lasted for `period`.
    #[inline(always)]
    pub fn take(&mut self, event: Event, period: Period, out: &mut impl FnMut(Event)) {
        (self.seen, self.latest_ns) = (self.seen + 1, self.latest_ns.max(period.1));
        if self.windows.touches(period) {
            self.budget.spend((period.0 >= self.exempt_ns).into());
            return out(event);
        }
        let held = Held::One(event);
        self.make_room(held.weight(), 0);
        self.entries.push_back(Entry { period, latest_ns: self.latest_ns, held });
    }

    /// The same for a span, in less time and memory.
    #[inline(always)]
    pub fn span(&mut self, span: &Span, out: &mut impl FnMut(Event)) {
        let Span { context, cpu, start_ns, duration_ns, nested_ns, .. } = *span;
        let period = (start_ns, span.end_ns());
        if span.iterations.is_some() || self.windows.touches(period) {
            return self.take(Event::Span(*span), period, out);
        }
        self.seen += 1;
        self.extend_run(span, period, 1 + usize::from(nested_ns > 0));
        if nested_ns > 0 {
            self.leaves.push_back(Leaf { context: NESTED, cpu, start_ns, duration_ns: nested_ns });
        }
        self.leaves.push_back(Leaf { context, cpu, start_ns, duration_ns });
    }

    /// Takes up to 1,024 consecutive spans of one thread, each of which is `leaf.span(like)`.
    #[inline(always)]
    pub fn leaves(&mut self, like: &Span, leaves: &[Leaf], out: &mut impl FnMut(Event)) {
        let (Some(first), Some(last)) = (leaves.first(), leaves.last()) else { return };
        let period = (first.start_ns, (last.start_ns + last.duration_ns).max(first.start_ns));
        if self.windows.touches(period) {
            return self.take_each(like, leaves, out);
        }
        self.seen += leaves.len() as u64;
        self.extend_run(like, period, leaves.len());
        self.leaves.extend(leaves);
    }

    #[inline(never)]
    fn take_each(&mut self, like: &Span, leaves: &[Leaf], out: &mut impl FnMut(Event)) {
        for span in leaves.iter().map(|leaf| leaf.span(like)) {
            self.take(Event::Span(span), (span.start_ns, span.end_ns()), out);
        }
    }

    /// Accounts for `more` leaves, which the caller then adds. A run is forgotten as a whole.
    #[inline(always)]
    fn extend_run(&mut self, like: &Span, period: Period, more: usize) {
        let place = |it: &Span| (it.timeline, it.thread, it.team, it.task);
        self.latest_ns = self.latest_ns.max(period.1);
        if more <= self.spare
            && let Some(Entry { period: whole, latest_ns, held }) = self.entries.back_mut()
            && let Held::Leaves(own, _, count) = held
            && place(own) == place(like)
        {
            *whole = (whole.0.min(period.0), whole.1.max(period.1));
            (*latest_ns, *count, self.spare) = (self.latest_ns, *count + more, self.spare - more);
        } else {
            self.begin_run(like, period, more);
        }
    }

    #[inline(never)]
    fn begin_run(&mut self, like: &Span, period: Period, count: usize) {
        self.spare = (self.room.1 / 64).min(1024).saturating_sub(count);
        self.make_room(1, count + self.spare);
        let held = Held::Leaves(*like, self.forgotten_leaves + self.leaves.len() as u64, count);
        self.entries.push_back(Entry { period, latest_ns: self.latest_ns, held });
    }

    /// Takes an attribute's new value. A window gets those that were in force during it.
    pub fn attribute(&mut self, new: Attribute, out: &mut impl FnMut(Event)) {
        let (key, now_ns) = ((new.timeline, new.key.clone()), new.time_ns);
        if let Some(old) = self.attributes.insert(key, new) {
            let period = (old.time_ns, now_ns.max(old.time_ns));
            self.take(Event::Attribute(old), period, out);
        }
    }

    /// Ends the attributes of a thread that has ended.
    pub fn retire(&mut self, timeline: TimelineId, now_ns: u64, out: &mut impl FnMut(Event)) {
        let last: Vec<_> = self.attributes.extract_if(|key, _| key.0 == timeline).collect();
        for (_, it) in last {
            let period = (it.time_ns, now_ns.max(it.time_ns));
            self.take(Event::Attribute(it), period, out);
        }
    }

    #[inline(always)]
    fn make_room(&mut self, weight: usize, leaves: usize) {
        self.weight += weight;
        while (self.weight > self.room.0 || self.leaves.len() + leaves > self.room.1)
            && let Some(Entry { period, held, .. }) = self.entries.pop_front()
        {
            self.horizon_ns = self.horizon_ns.max(period.1 + 1);
            self.weight -= held.weight();
            if let Held::Leaves(_, _, count) = held {
                self.leaves.drain(..count);
                self.forgotten_leaves += count as u64;
            }
        }
    }

    /// Hands over what is held of `wanted`, and from now on what comes of it.
    pub fn open(
        &mut self,
        wanted: Period,
        is_exempt: bool,
        out: &mut impl FnMut(Event),
    ) -> Outcome {
        let wanted = (wanted.0, wanted.1.min(u64::MAX >> 2));
        let oldest_ns = self.horizon_ns.max(self.windows.forgotten_ns);
        let period = (wanted.0.max(oldest_ns), wanted.1);
        // An earlier window may hold what has been forgotten since.
        let lost = self.windows.gaps((wanted.0, period.0.min(wanted.1)));
        let from_ns = lost.last().map_or(wanted.0, |gap| gap.1);
        if period.0 >= period.1 {
            return if from_ns < wanted.1 { Outcome::Known(from_ns) } else { Outcome::TooLate };
        }
        let gaps = self.windows.gaps(period);
        let Some(&(first_ns, _)) = gaps.first() else { return Outcome::Known(from_ns) };
        if !is_exempt && !self.budget.has_any() {
            return Outcome::OverBudget;
        }
        let mut spent = if self.windows.touches(period) { 1 } else { OPENING };
        let overlaps = |it: Period| it.0 <= period.1 && first_ns <= it.1;
        let mut is_new = |it: Period| {
            let is_new = overlaps(it) && !self.windows.touches(it);
            spent += u64::from(is_new);
            is_new
        };
        let skipped = self.entries.partition_point(|entry| entry.latest_ns < first_ns);
        for entry in self.entries.range(skipped..).filter(|entry| overlaps(entry.period)) {
            match &entry.held {
                Held::One(event) if is_new(entry.period) => out(event.clone()),
                Held::One(_) => {}
                Held::Leaves(like, first, count) => {
                    let at = (first - self.forgotten_leaves) as usize;
                    let mut nested_ns = 0;
                    let span = |leaf: &Leaf| {
                        let next_ns = if leaf.context == NESTED { leaf.duration_ns } else { 0 };
                        let nested_ns = std::mem::replace(&mut nested_ns, next_ns);
                        (leaf.context != NESTED).then(|| Span { nested_ns, ..leaf.span(like) })
                    };
                    (self.leaves.range(at..at + count).filter_map(span))
                        .filter(|it| is_new((it.start_ns, it.end_ns())))
                        .for_each(|it| out(Event::Span(it)));
                }
            }
        }
        match is_exempt {
            true => self.exempt_ns = self.exempt_ns.max(period.1),
            false => self.budget.spend(spent),
        }
        self.windows.add(period);
        Outcome::Opened(from_ns)
    }

    /// Whether an event of this period has been handed over.
    pub fn has(&self, period: Period) -> bool {
        self.windows.touches(period)
    }

    /// Lets the budget earn, and closes the windows if they have overdrawn it too far.
    pub fn advance(&mut self, now_ns: u64) {
        self.budget.earn(now_ns, self.share * std::mem::take(&mut self.seen) as f64);
        if self.budget.is_ruined() && self.latest_ns >= self.exempt_ns {
            self.close();
        }
    }

    /// Ends the windows with the latest event.
    pub fn close(&mut self) {
        if self.windows.until_ns > self.latest_ns + 1 {
            self.windows.cut(self.latest_ns);
        }
    }

    /// Hands over the attributes that windows still lack, and returns the windows up to `until_ns`
    /// that it has not returned before.
    pub fn flush(&mut self, until_ns: u64, out: &mut impl FnMut(Event)) -> Vec<Period> {
        let is_wanted =
            |it: &Attribute| it.time_ns <= until_ns && self.windows.touches((it.time_ns, until_ns));
        let wanted = self.attributes.extract_if(|_, it| is_wanted(it));
        wanted.for_each(|(_, it)| out(Event::Attribute(it)));
        self.windows.report(until_ns)
    }
}
