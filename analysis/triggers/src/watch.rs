//! The detectors that follow one process's records.

use laggard_record::{Context, ContextId, Kind, Leaf, RankId, SliceMember, Span, TimelineId};
use rustc_hash::FxHashMap;

use crate::tail::Tail;
use crate::windows::Period;
use crate::{Detector, Excess, Options};

/// An iteration counts as at least this long, and as this long until one is known.
const SHORTEST_PACE_NS: u64 = 200_000;
const FIRST_PACE_NS: u64 = 10_000_000;
/// What is short and rare says nothing about the iterations, and counts as one this long.
const RARE_PACE_NS: u64 = 100_000_000;

/// Something that took unusually long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Finding {
    /// [`Detector::Region`] with an MPI call's context is the computation before that call.
    pub detector: Detector,
    /// What ran long, or the barrier.
    pub context: ContextId,
    /// The thread's number.
    pub thread: u32,
    /// The other end of an MPI call, or its root.
    pub peer: Option<RankId>,
    /// When.
    pub period: Period,
    /// Its length, or the lateness.
    pub value_ns: u64,
    /// What few exceed.
    pub usual_ns: u64,
    /// The time from one to the next.
    pub pace_ns: u64,
}

struct Place {
    spans: Tail,
    is_call: bool,
}

/// A thread that has called MPI.
struct Caller {
    timeline: TimelineId,
    /// The end of its last call, unless that was a run of polls, which has none.
    left_ns: Option<u64>,
    peer: Option<RankId>,
}

/// Learns what is usual for each context, and finds what is not.
pub struct Watch {
    /// What has been found, for the caller to take.
    pub found: Vec<Finding>,
    rules: [Option<Excess>; 3],
    warmup: usize,
    places: Vec<Place>,
    /// By call, the computation before it; by barrier, its lateness.
    others: FxHashMap<ContextId, Tail>,
    callers: Vec<Caller>,
}

/// Gives `tail` a value, and adds to `found` if it is unusual.
#[inline(always)]
fn judge(
    (tail, found): (&mut Tail, &mut Vec<Finding>),
    (value_ns, period): (u64, Period),
    place: impl FnOnce() -> (Detector, ContextId, u32, Option<RankId>),
) {
    if let Some(usual_ns) = tail.see(value_ns, period) {
        let (detector, context, thread, peer) = place();
        let longest_ns = usual_ns.saturating_mul(4).max(RARE_PACE_NS);
        let pace_ns = tail.period_ns().unwrap_or(usual_ns).clamp(SHORTEST_PACE_NS, longest_ns);
        found.push(Finding {
            detector,
            context,
            thread,
            peer,
            period,
            value_ns,
            usual_ns,
            pace_ns,
        });
    }
}

impl Watch {
    /// One that has seen nothing.
    pub fn new(options: &Options) -> Self {
        let rules = [0, 1, 2].map(|at| options.is_on[at].then_some(options.excess[at]));
        let (found, places, others, callers) = Default::default();
        Self { found, rules, warmup: options.warmup, places, others, callers }
    }

    /// Adds a context. They come in order of id, each before its records.
    pub fn define(&mut self, context: &Context) {
        // Waiting for the team is judged as lateness.
        let rule = match context.kind {
            Kind::Mpi => self.rules[Detector::Mpi as usize],
            Kind::Root | Kind::Barrier | Kind::Taskwait | Kind::OrderedWait => None,
            _ => self.rules[Detector::Region as usize],
        };
        let is_call = context.kind == Kind::Mpi;
        self.places.push(Place { spans: Tail::new(rule, self.warmup), is_call });
    }

    /// Takes consecutive regions of one thread.
    #[inline(always)]
    pub fn leaves(&mut self, like: &Span, mut leaves: &[Leaf]) {
        while let [first, ..] = leaves {
            let place = self.places.get_mut(first.context.index());
            let taken = place.map_or(1, |place| place.spans.see_plain(leaves));
            if taken == 0 {
                self.leaf(like, first);
            }
            leaves = &leaves[taken.max(1)..];
        }
    }

    #[inline(never)]
    fn leaf(&mut self, like: &Span, &Leaf { context, start_ns, duration_ns, .. }: &Leaf) {
        let value = (duration_ns, (start_ns, start_ns + duration_ns));
        let place = || (Detector::Region, context, like.thread, None);
        judge((&mut self.places[context.index()].spans, &mut self.found), value, place);
    }

    /// Takes any span.
    #[inline]
    pub fn span(&mut self, span: &Span) {
        let Span { context, thread, start_ns, .. } = *span;
        let (mut detector, mut peer) = (Detector::Region, None);
        if self.places.get(context.index()).is_some_and(|place| place.is_call) {
            let (caller, is_polls) = (self.caller(span.timeline), span.iterations.is_some());
            (detector, peer) = (Detector::Mpi, caller.peer.take());
            let left_ns =
                std::mem::replace(&mut caller.left_ns, (!is_polls).then(|| span.end_ns()));
            if let Some(left_ns) = left_ns.filter(|&left_ns| left_ns <= start_ns) {
                let value = (start_ns - left_ns, (left_ns, start_ns));
                self.other(Detector::Region, context, thread, value);
            }
        }
        let Some(place) = self.places.get_mut(context.index()) else { return };
        let value = (span.duration_ns, (start_ns, span.end_ns()));
        judge((&mut place.spans, &mut self.found), value, || (detector, context, thread, peer));
    }

    /// Names a partner of the MPI call whose span comes next on a thread.
    #[inline]
    pub fn partner(&mut self, timeline: TimelineId, peer: RankId) {
        self.caller(timeline).peer = Some(peer);
    }

    #[inline]
    fn caller(&mut self, timeline: TimelineId) -> &mut Caller {
        let known = self.callers.iter().position(|caller| caller.timeline == timeline);
        let at = known.unwrap_or(self.callers.len());
        if known.is_none() {
            self.callers.push(Caller { timeline, left_ns: None, peer: None });
        }
        &mut self.callers[at]
    }

    /// Takes a team's stretches up to one barrier, which lasted for `period`.
    pub fn slice(&mut self, slice: &[SliceMember], period: Period) {
        if let Some(last) = slice.iter().max_by_key(|member| member.lateness_ns) {
            self.other(Detector::Lateness, last.context, last.thread, (last.lateness_ns, period));
        }
    }

    #[inline]
    fn other(&mut self, detector: Detector, context: ContextId, thread: u32, value: (u64, Period)) {
        let new = || Tail::new(self.rules[detector as usize], self.warmup);
        let tail = self.others.entry(context).or_insert_with(new);
        judge((tail, &mut self.found), value, || (detector, context, thread, None));
    }

    /// Frees what is kept about a thread that has ended.
    pub fn retire(&mut self, timeline: TimelineId) {
        self.callers.retain(|caller| caller.timeline != timeline);
    }

    /// How long the program's iterations are now: the shortest period among what fills the time,
    /// and is not too short to be one.
    pub fn pace_ns(&self, now_ns: u64) -> u64 {
        let tails = self.places.iter().map(|place| &place.spans).chain(self.others.values());
        let periods = tails.filter_map(|tail| tail.busy_period_ns(now_ns));
        let best = periods.min_by_key(|&period_ns| (period_ns < SHORTEST_PACE_NS, period_ns));
        best.map_or(FIRST_PACE_NS, |period_ns| period_ns.max(SHORTEST_PACE_NS))
    }
}
