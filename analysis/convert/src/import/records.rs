//! From one thread's events to the records that Laggard's own probe would have made.

use std::ops::Range;

use laggard_formats::{Event, Membership};
use laggard_record::{
    Arrival, Communication, ContextId, Gap, GapKind, Kind, Operation, Record, Span, TimelineId,
};
use rustc_hash::FxHashMap;

use super::contexts::{Contexts, Function};
use super::rows::Rank;
use super::teams::{Forks, Meeting, Team};

/// What a process's threads share.
pub struct Shared<'a> {
    pub contexts: Contexts<'a>,
    pub forks: Forks,
    /// `None` for a process that is no rank of MPI's.
    pub rank: Option<Rank>,
    /// The run's time at the trace's time 0.
    pub origin_ns: u64,
}

struct Frame<'a> {
    function: &'a Function,
    span: Span,
    /// Where its own events start.
    first_event: usize,
    /// The context of what begins in it. That is its parent's once its span has ended early.
    inside: ContextId,
    has_ended: bool,
}

#[derive(Default)]
pub struct Records<'a> {
    timeline: TimelineId,
    pub start_ns: Option<u64>,
    pub now_ns: u64,
    stack: Vec<Frame<'a>>,
    events: Vec<Event>,
    /// How many frames have stayed open since the last call.
    kept: usize,
    /// The context, start and duration of the last call.
    last_call: Option<(ContextId, u64, u64)>,
    /// A run of empty polls, which the next may extend.
    polls: Option<Communication>,
    teams: Vec<Team>,
    /// That of the parallel region which comes next.
    next_team: Option<Membership>,
    meetings: FxHashMap<u32, u64>,
    /// When the tracer wrote its buffer, until the stretch that this delayed is known.
    flush: Option<Range<u64>>,
}

impl<'a> Records<'a> {
    pub fn new(timeline: TimelineId) -> Self {
        Self { timeline, ..Self::default() }
    }

    /// The fork that must have been made before this event can be taken.
    pub fn needs(&self, event: Event) -> Option<Meeting> {
        let Event::Team(Membership { group, thread: 1.., .. }) = event else { return None };
        Some((group, self.meetings.get(&group).copied().unwrap_or(0)))
    }

    pub fn push(&mut self, event: Event, shared: &mut Shared<'a>, out: &mut Vec<Record>) {
        let ns = |time| shared.origin_ns.saturating_add_signed(time);
        match event {
            Event::Enter(function, time) | Event::Open(function, time) => {
                self.move_to(ns(time));
                // An entry that filled the buffer took effect only after the flush.
                self.now_ns = self.now_ns.max(self.flush.as_ref().map_or(0, |it| it.end));
                self.tell_flush(out);
                self.enter(function, shared, out);
            }
            Event::Leave(time) | Event::Close(time) => {
                self.move_to(ns(time));
                self.leave(shared, out);
            }
            Event::Team(place) => self.next_team = Some(place),
            Event::Flush(start, end) => {
                self.tell_flush(out);
                self.flush = Some(ns(start)..ns(end));
            }
            _ if self.stack.is_empty() => {}
            _ => self.events.push(event),
        }
    }

    /// What is still open ends with the thread's last event, and communicates nothing.
    pub fn finish(&mut self, out: &mut Vec<Record>) {
        self.end_polls(out);
        while let Some(frame) = self.pop(self.now_ns) {
            out.extend((!frame.has_ended).then_some(Record::Span(frame.span)));
        }
    }

    fn move_to(&mut self, ns: u64) {
        self.now_ns = self.now_ns.max(ns);
        self.start_ns.get_or_insert(ns);
    }

    /// A span of this thread that begins now.
    fn span(&self, context: ContextId) -> Span {
        let (team, timeline) = (self.teams.last(), self.timeline);
        let thread = team.map_or(timeline.0, |it| it.place.thread);
        let team = team.map(|it| it.fork.id);
        Span { timeline, thread, team, context, start_ns: self.now_ns, ..Span::default() }
    }

    /// The time in a flush is the tool's, as that of a full ring is.
    fn tell_flush(&mut self, out: &mut Vec<Record>) {
        let Some(Range { start, end }) = self.flush.take() else { return };
        let Span { timeline, thread, team, .. } = self.span(ContextId::ROOT);
        let (kind, duration_ns) = (GapKind::Stall, end - start);
        out.push(Record::Gap(Gap {
            timeline,
            thread,
            team,
            kind,
            start_ns: start,
            duration_ns,
            lost: 0,
        }));
    }

    fn context_at(&self, depth: usize) -> ContextId {
        self.stack[..depth].last().map_or(ContextId::ROOT, |frame| frame.inside)
    }

    fn enter(&mut self, id: u32, shared: &mut Shared<'a>, out: &mut Vec<Record>) {
        let function = shared.contexts.function(id);
        self.end_outer_early(function.kind, out);
        let parent = match (function.kind, self.teams.last()) {
            // So that recursion adds no paths.
            (Kind::Task, Some(team)) => team.fork.context,
            _ => self.context_at(self.stack.len()),
        };
        let mut child = || shared.contexts.child(parent, id);
        let context = match self.next_team.take_if(|_| function.kind == Kind::Parallel) {
            None => child(),
            Some(place) => {
                let before = self.meetings.entry(place.group).or_default();
                let outer = self.teams.last().map_or(0, |it| it.fork.level);
                let fork = shared.forks.enter((place.group, *before), place.size, outer, child);
                *before += 1;
                let (depth, since_ns) = (self.stack.len(), self.now_ns);
                self.teams.push(Team { fork, place, depth, barriers: 0, since_ns });
                fork.context
            }
        };
        if self.polls.is_some_and(|polls| polls.context != context) {
            self.end_polls(out);
        }
        if function.kind == Kind::Barrier {
            self.arrive(context, out);
        }
        let (span, first_event) = (self.span(context), self.events.len());
        self.stack.push(Frame { function, span, first_event, inside: context, has_ended: false });
    }

    /// Score-P puts a loop's barrier inside the loop, and a critical section inside the wait for it.
    fn end_outer_early(&mut self, kind: Kind, out: &mut Vec<Record>) {
        let ends = |outer: Kind| match kind {
            Kind::Barrier => outer.is_workshare(),
            Kind::Critical => matches!(outer, Kind::CriticalWait | Kind::OrderedWait),
            _ => false,
        };
        if self.stack.last().is_some_and(|it| !it.has_ended && ends(it.function.kind))
            && let Some(frame) = self.pop(self.now_ns)
        {
            out.push(Record::Span(frame.span));
            let inside = self.context_at(self.stack.len());
            self.stack.push(Frame { span: self.span(inside), inside, has_ended: true, ..frame });
        }
    }

    fn arrive(&mut self, context: ContextId, out: &mut Vec<Record>) {
        let [outer @ .., team] = &self.teams[..] else { return };
        if team.place.size == 1 {
            return;
        }
        let regions =
            self.stack[team.depth..].iter().rev().filter(|it| it.function.kind == Kind::Region);
        let so_far =
            |span: Span| Span { duration_ns: self.now_ns - span.start_ns, nested_ns: 0, ..span };
        out.extend(regions.map(|it| Record::Open(so_far(it.span))));
        let around = outer.iter().rfind(|it| it.place.size > 1).filter(|_| team.place.thread == 0);
        out.push(Record::Arrival(Arrival {
            timeline: self.timeline,
            thread: team.place.thread,
            context,
            cpu: None,
            start_ns: team.since_ns,
            duration_ns: self.now_ns - team.since_ns,
            team: team.fork.id,
            ordinal: team.barriers,
            team_size: team.place.size,
            level: team.fork.level,
            outer_thread: around.map(|it| it.place.thread),
            worked_ns: 0,
            preempted_ns: 0,
            blocked_ns: 0,
            faults_ns: 0,
            stands_for: None,
        }));
    }

    fn pop(&mut self, end_ns: u64) -> Option<Frame<'a>> {
        let mut frame = self.stack.pop()?;
        frame.span.duration_ns = end_ns.saturating_sub(frame.span.start_ns);
        if let Some(caller) = self.stack.last_mut() {
            let Span { duration_ns, nested_ns, .. } = frame.span;
            caller.span.nested_ns += if frame.has_ended { nested_ns } else { duration_ns };
        }
        self.kept = self.kept.min(self.stack.len());
        self.teams.pop_if(|team| team.depth == self.stack.len());
        Some(frame)
    }

    fn end_polls(&mut self, out: &mut Vec<Record>) {
        out.extend(self.polls.take().map(|polls| Record::Call(polls, None)));
    }

    /// Cuts a flush off the call or barrier that ends now, at the end that it is nearer to. Returns when
    /// that ends then.
    fn without_flush(&mut self, out: &mut Vec<Record>) -> u64 {
        let (Some(flush), Some(Frame { function, span, .. })) =
            (&self.flush, self.stack.last_mut())
        else {
            return self.now_ns;
        };
        if flush.end > self.now_ns || span.nested_ns > 0 {
            return self.now_ns;
        }
        let is_wait = matches!(function.kind, Kind::Mpi | Kind::Barrier);
        let (before_ns, after_ns) =
            (flush.start.saturating_sub(span.start_ns), self.now_ns - flush.end);
        if is_wait && before_ns > after_ns {
            return flush.start;
        }
        if function.kind == Kind::Mpi {
            span.start_ns = span.start_ns.max(flush.end);
        }
        self.tell_flush(out);
        self.now_ns
    }

    fn leave(&mut self, shared: &mut Shared, out: &mut Vec<Record>) {
        let end_ns = self.without_flush(out);
        let Some(mut frame) = self.pop(end_ns).filter(|it| !it.has_ended) else { return };
        if let (Kind::Barrier, Some(team)) = (frame.function.kind, self.teams.last_mut()) {
            (team.barriers, team.since_ns) = (team.barriers + 1, end_ns);
        }
        if let Some(rank) = &mut shared.rank {
            self.leave_call(&mut frame, rank, &mut shared.contexts, out);
        }
        self.events.truncate(frame.first_event);
        out.push(Record::Span(frame.span));
    }

    /// Records the rows of a frame that has ended, if it was a call.
    fn leave_call(
        &mut self,
        frame: &mut Frame,
        rank: &mut Rank,
        contexts: &mut Contexts,
        out: &mut Vec<Record>,
    ) {
        let Frame { function, ref mut span, first_event, .. } = *frame;
        let is_empty = first_event == self.events.len();
        if let Some(polls) =
            self.polls.as_mut().filter(|run| is_empty && run.context == span.context)
        {
            polls.duration_ns = span.end_ns() - polls.start_ns;
            polls.polls = polls.polls.map(|count| count + 1);
            polls.inside_ns = polls.inside_ns.map(|ns| ns + span.duration_ns);
            return;
        }
        self.end_polls(out);
        if is_empty && !(function.kind == Kind::Mpi && (function.initializes || rank.has_started()))
        {
            return;
        }
        // Rows with one context and the same times are one call, and a coarse clock repeats.
        if self.last_call == Some((span.context, span.start_ns, span.duration_ns)) {
            span.context = contexts.twin(span.context);
        }
        let call = self.begin_call(span, out);
        if function.polls && is_empty {
            let (polls, inside_ns) = (Some(1), Some(span.duration_ns));
            self.polls =
                Some(Communication { operation: Operation::Poll, polls, inside_ns, ..call });
        } else if function.finalizes && is_empty {
            out.push(rank.finalize(call));
        } else {
            rank.describe(call, &self.events[first_event..], out);
        }
    }

    /// Records the regions that began since the last call, and returns what this one's rows share.
    fn begin_call(&mut self, span: &Span, out: &mut Vec<Record>) -> Communication {
        let row = |context, start_ns, end_ns: u64| Communication {
            timeline: span.timeline,
            thread: span.thread,
            context,
            start_ns,
            duration_ns: end_ns - start_ns,
            ..Communication::default()
        };
        for frame in self.stack[self.kept..].iter().rev() {
            if frame.function.kind == Kind::Region {
                let part = row(frame.span.context, frame.span.start_ns, span.start_ns);
                out.push(Record::Call(Communication { operation: Operation::Part, ..part }, None));
            }
        }
        let around = Some(self.context_at(self.kept));
        self.kept = self.stack.len();
        self.last_call = Some((span.context, span.start_ns, span.duration_ns));
        Communication { around, ..row(span.context, span.start_ns, span.end_ns()) }
    }
}
