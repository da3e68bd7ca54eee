//! From one rank's events to the records that Laggard's own probe would have made.

use laggard_formats::{Event, Pattern};
use laggard_record::{Communication, ContextId, Kind, Operation, RankId, Record, Span, WORLD};
use laggard_steps::Envelope;
use rustc_hash::FxHashSet;

use super::contexts::Contexts;

struct Frame {
    function: u32,
    span: Span,
    /// Where its own events start.
    first_event: usize,
}

#[derive(Default)]
pub struct Records {
    rank: u32,
    ranks: u32,
    origin_ns: u64,
    start_ns: Option<u64>,
    now_ns: u64,
    stack: Vec<Frame>,
    events: Vec<Event>,
    /// How many frames have stayed open since the last call.
    kept: usize,
    /// The context, start and duration of the last call.
    last_call: Option<(ContextId, u64, u64)>,
    /// A run of empty polls, which the next may extend.
    polls: Option<Communication>,
    joined: FxHashSet<u64>,
}

impl Records {
    pub fn new(rank: u32, ranks: u32, origin_ns: u64) -> Self {
        Self { rank, ranks, origin_ns, ..Self::default() }
    }

    /// The first time and the last.
    pub fn times_ns(&self) -> (u64, u64) {
        self.start_ns.map_or((self.origin_ns, self.origin_ns), |start_ns| (start_ns, self.now_ns))
    }

    pub fn push(&mut self, event: Event, contexts: &mut Contexts, out: &mut Vec<Record>) {
        if let Event::Enter(_, time) | Event::Leave(time) = event {
            self.now_ns = self.origin_ns.saturating_add_signed(time);
            self.start_ns.get_or_insert(self.now_ns);
        }
        match event {
            Event::Enter(function, _) => {
                let context = contexts.child(self.context_at(self.stack.len()), function);
                if self.polls.is_some_and(|polls| polls.context != context) {
                    self.end_polls(out);
                }
                let span = Span { context, start_ns: self.now_ns, ..Span::default() };
                self.stack.push(Frame { function, span, first_event: self.events.len() });
            }
            Event::Leave(_) => self.leave(contexts, out),
            _ if self.stack.is_empty() => {}
            _ => self.events.push(event),
        }
    }

    /// What is still open ends with the rank's last event, and communicates nothing.
    pub fn finish(&mut self, out: &mut Vec<Record>) {
        self.end_polls(out);
        while let Some(frame) = self.pop() {
            out.push(Record::Span(frame.span));
        }
    }

    fn context_at(&self, depth: usize) -> ContextId {
        self.stack[..depth].last().map_or(ContextId::ROOT, |frame| frame.span.context)
    }

    fn pop(&mut self) -> Option<Frame> {
        let mut frame = self.stack.pop()?;
        frame.span.duration_ns = self.now_ns - frame.span.start_ns;
        if let Some(caller) = self.stack.last_mut() {
            caller.span.nested_ns += frame.span.duration_ns;
        }
        self.kept = self.kept.min(self.stack.len());
        Some(frame)
    }

    fn end_polls(&mut self, out: &mut Vec<Record>) {
        out.extend(self.polls.take().map(|polls| Record::Call(polls, None)));
    }

    fn leave(&mut self, contexts: &mut Contexts, out: &mut Vec<Record>) {
        let Some(Frame { function, mut span, first_event }) = self.pop() else { return };
        let function = contexts.function(function);
        let is_empty = first_event == self.events.len();
        if let Some(polls) =
            self.polls.as_mut().filter(|run| is_empty && run.context == span.context)
        {
            polls.duration_ns = span.end_ns() - polls.start_ns;
            polls.polls = polls.polls.map(|count| count + 1);
            polls.inside_ns = polls.inside_ns.map(|ns| ns + span.duration_ns);
            return out.push(Record::Span(span));
        }
        self.end_polls(out);
        if function.kind == Kind::Mpi || !is_empty {
            // Rows with one context and the same times are one call, and a coarse clock repeats.
            if self.last_call == Some((span.context, span.start_ns, span.duration_ns)) {
                span.context = contexts.twin(span.context);
            }
            let call = self.begin_call(&span, contexts, out);
            let row = |operation| Communication { operation, ..call };
            if function.polls && is_empty {
                self.polls = Some(Communication {
                    polls: Some(1),
                    inside_ns: Some(span.duration_ns),
                    ..row(Operation::Poll)
                });
            } else if function.finalizes && is_empty {
                out.push(Record::Call(
                    self.among(row(Operation::Finalize), WORLD, self.ranks),
                    None,
                ));
            } else {
                self.describe(call, first_event, out);
            }
        }
        out.push(Record::Span(span));
    }

    /// Records the regions that began since the last call, and returns what this one's rows share.
    fn begin_call(
        &mut self,
        span: &Span,
        contexts: &Contexts,
        out: &mut Vec<Record>,
    ) -> Communication {
        let row = |context, start_ns, end_ns: u64| Communication {
            context,
            start_ns,
            duration_ns: end_ns - start_ns,
            ..Communication::default()
        };
        for frame in self.stack[self.kept..].iter().rev() {
            if contexts.function(frame.function).kind == Kind::Region {
                let part = row(frame.span.context, frame.span.start_ns, span.start_ns);
                out.push(Record::Call(Communication { operation: Operation::Part, ..part }, None));
            }
        }
        let around = Some(self.context_at(self.kept));
        self.kept = self.stack.len();
        self.last_call = Some((span.context, span.start_ns, span.duration_ns));
        Communication { around, ..row(span.context, span.start_ns, span.end_ns()) }
    }

    fn among(&self, row: Communication, communicator: u64, size: u32) -> Communication {
        Communication { communicator: Some(communicator), size: Some(size.into()), ..row }
    }

    /// A row for each of a call's events. A communicator is joined when it is first needed.
    fn describe(&mut self, call: Communication, first_event: usize, out: &mut Vec<Record>) {
        let before = out.len();
        let collectives = self.events[first_event..].iter().filter_map(|event| match *event {
            Event::Collective(_, communicator, size) => Some((communicator, size)),
            _ => None,
        });
        for (communicator, size) in [(WORLD, self.ranks)].into_iter().chain(collectives) {
            if self.joined.insert(communicator) {
                let join = Communication {
                    operation: Operation::Join,
                    peer: Some(RankId(self.rank)),
                    ..call
                };
                out.push(Record::Call(self.among(join, communicator, size), None));
            }
        }
        let rows = self.events[first_event..].iter().map(|&event| self.row(call, event));
        out.extend(rows.map(|row| Record::Call(row, None)));
        self.events.truncate(first_event);
        if out.len() == before {
            out.push(Record::Call(call, None));
        }
    }

    fn row(&self, call: Communication, event: Event) -> Communication {
        let on = |operation, request| Communication { operation, request, ..call };
        let message = |row, Envelope { peer, communicator, tag }, bytes: u64| Communication {
            communicator: Some(communicator),
            peer: Some(RankId(peer)),
            tag: Some(tag.into()),
            bytes: Some(bytes).filter(|&bytes| bytes != u64::MAX),
            ..row
        };
        match event {
            Event::Send(to, request, bytes) => message(on(Operation::Send, request), to, bytes),
            Event::Receive(from, request, bytes) => {
                message(on(Operation::Receive, request), from, bytes)
            }
            Event::SendDone(request) => on(Operation::Done, Some(request)),
            Event::Post(request) => on(Operation::Post, Some(request)),
            Event::Cancel(request) => on(Operation::Cancel, Some(request)),
            Event::Collective(pattern, communicator, size) => {
                let (operation, root) = match pattern {
                    Pattern::Synchronise => (Operation::Synchronise, None),
                    Pattern::FromRoot(root) => (Operation::FromRoot, Some(RankId(root))),
                    Pattern::ToRoot(root) => (Operation::ToRoot, Some(RankId(root))),
                    Pattern::Other => (Operation::Collective, None),
                };
                self.among(Communication { peer: root, ..on(operation, None) }, communicator, size)
            }
            Event::Enter(..) | Event::Leave(_) => call,
        }
    }
}
