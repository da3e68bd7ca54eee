//! From the solver's phases to events: their stretches, and whom each waited for.

use std::collections::VecDeque;

use laggard_record::{Communication, Operation};
use laggard_steps::{EventKind, Row, Solved};
use rustc_hash::FxHashMap;

use super::event::{Batch, Event, Kind};

/// Receives that are posted and never completed must not pile up.
const MOST_POSTED: usize = 1 << 16;

/// An MPI context: the names of its function, and of the call at its site.
#[derive(Clone, Copy, Default)]
pub struct Function {
    pub name: u32,
    pub site: u32,
    pub starts_mpi: bool,
}

/// What the solver does not carry along: a call that is an event, and the stretch before it.
#[derive(Clone, Copy, Default)]
struct Note {
    event: Event,
    has_begun: bool,
    /// The longest part of the stretch so far.
    longest_ns: u64,
    /// When the probes or polls just before it began.
    waiting_since: Option<i64>,
    /// When the first of the receives that it completes was posted.
    posted: Option<i64>,
    collective: Option<(Operation, Option<u64>, Option<u32>)>,
}

#[derive(Default)]
pub struct Lane {
    notes: VecDeque<Note>,
    forming: Note,
    /// That of its last event.
    taken: Note,
    /// When its last call ended, or the job began.
    left: i64,
    /// By request.
    posted: FxHashMap<u64, i64>,
    last: Option<Event>,
    finalize: Option<Note>,
}

impl Lane {
    pub fn new(start: i64) -> Self {
        Self { left: start, ..Self::default() }
    }

    pub fn call(&mut self, rows: &[Communication], function: Function, time: impl Fn(u64) -> i64) {
        let Function { name, site, starts_mpi } = function;
        let Some(call) = rows.last().filter(|call| call.lost.is_none()) else {
            self.forming.event.has_gap = true;
            return;
        };
        let (enter, exit) = (time(call.start_ns), time(call.end_ns()));
        let (note, mut is_event) = (&mut self.forming, false);
        let piece_ns = enter.saturating_sub(std::mem::replace(&mut self.left, exit)).max(0) as u64;
        if !std::mem::replace(&mut note.has_begun, true) {
            note.event.start = enter.saturating_sub_unsigned(piece_ns);
        }
        note.event.work_ns = note.event.work_ns.saturating_add(piece_ns);
        if piece_ns >= note.longest_ns {
            (note.longest_ns, note.event.site) = (piece_ns, site);
        }
        for row in rows {
            let mut causes = Operation::CAUSES.into_iter().chain([Operation::Io]);
            if let Some(at) = causes.position(|it| it == row.operation) {
                note.event.causes_ns[at] = note.event.causes_ns[at].saturating_add(row.duration_ns);
            } else if row.operation.is_collective() {
                note.collective = Some((row.operation, row.communicator, row.peer.map(|it| it.0)));
            }
            match (row.operation, row.request) {
                (Operation::Post, Some(request)) if self.posted.len() < MOST_POSTED => {
                    self.posted.insert(request, enter);
                }
                (Operation::Receive, Some(request)) => {
                    note.posted = note.posted.into_iter().chain(self.posted.remove(&request)).min();
                }
                (Operation::Cancel, Some(request)) => _ = self.posted.remove(&request),
                _ => {}
            }
            is_event |= row.operation.is_collective()
                || matches!(row.operation, Operation::Send | Operation::Receive)
                    && row.peer.is_some();
        }
        (note.event.name, note.event.enter, note.event.exit) = (name, enter, exit);
        match call.operation {
            _ if is_event => self.notes.push_back(std::mem::take(note)),
            Operation::Finalize => self.finalize = Some(std::mem::take(note)),
            Operation::Poll | Operation::Probe => _ = note.waiting_since.get_or_insert(enter),
            // The first stretch begins when MPI has started.
            _ if starts_mpi => *note = Note::default(),
            _ => note.waiting_since = None,
        }
    }

    /// One call may be two events, and a run of calls one.
    fn note_of(&mut self, row: &Row) -> Note {
        let is_its = |it: &Note| {
            it.event.enter == row.enter && (it.event.exit <= row.exit || row.enter == row.exit)
        };
        let is_same_call = is_its(&self.taken) && !self.notes.front().is_some_and(is_its);
        match (!is_same_call).then(|| self.notes.iter().take(1 << 16).position(is_its)).flatten() {
            Some(at) => self.taken = self.notes.drain(..=at).next_back().unwrap_or_default(),
            None => {
                let (start, work_ns, causes_ns) = (row.enter, 0, [0; 5]);
                self.taken.event =
                    Event { start, work_ns, has_gap: false, causes_ns, ..self.taken.event };
            }
        }
        let collective = self.taken.collective.filter(|_| row.kind == EventKind::Collective);
        Note { collective, ..self.taken }
    }
}

/// Turns phases into batches.
#[derive(Default)]
pub struct Phases {
    batch: Batch,
    notes: Vec<Note>,
    next_id: u64,
    next_step: u64,
}

impl Phases {
    pub fn batch(&mut self, phase: Solved, lanes: &mut [Lane]) -> &Batch {
        self.notes.clear();
        for row in phase.rows {
            let lane = &mut lanes[row.rank as usize];
            let mut note = lane.note_of(row);
            let before_ns = lane.last.map_or(0, |last| last.exit_lateness_ns);
            note.event = Event {
                lane: row.rank,
                step: row.step,
                kind: match row.kind {
                    EventKind::Send => Kind::Send,
                    EventKind::Receive => Kind::Receive,
                    EventKind::Collective => Kind::Collective,
                },
                start: note.event.start.min(row.enter),
                enter: row.enter,
                exit: row.exit,
                lateness_ns: row.global_compute_lateness,
                exit_lateness_ns: row.global_lateness,
                own_ns: row
                    .global_compute_lateness
                    .saturating_sub(before_ns)
                    .min(note.event.work_ns),
                ..note.event
            };
            lane.last = Some(note.event);
            self.next_step = self.next_step.max(row.step + 2);
            self.notes.push(note);
        }
        self.link(phase.messages)
    }

    /// `MPI_Finalize` is no event of the solver's, but ranks wait in it for one another.
    pub fn finalize(&mut self, lanes: &[Lane]) -> &Batch {
        let all = || lanes.iter().filter_map(|lane| Some(lane.finalize?.event));
        let first = |time: fn(Event) -> i64| all().map(time).min().unwrap_or(0);
        let (enter, exit) = (first(|it| it.enter), first(|it| it.exit));
        let note = |(rank, lane): (u32, &Lane)| {
            let (event, before_ns) =
                (lane.finalize?.event, lane.last.map_or(0, |it| it.exit_lateness_ns));
            let lateness_ns = event.enter.abs_diff(enter);
            let event = Event {
                lane: rank,
                step: self.next_step,
                kind: Kind::Collective,
                lateness_ns,
                exit_lateness_ns: event.exit.abs_diff(exit),
                own_ns: lateness_ns.saturating_sub(before_ns).min(event.work_ns),
                ..event
            };
            Some(Note {
                event,
                collective: Some((Operation::Synchronise, None, None)),
                ..Note::default()
            })
        };
        self.notes = (0..).zip(lanes).filter_map(note).collect();
        self.link(&[])
    }

    /// Numbers the events, and finds whom each waited for, by the rules of `docs/ranks.md`.
    fn link(&mut self, messages: &[(u32, u32)]) -> &Batch {
        let (first_id, Self { batch, notes, .. }) = (self.next_id, &mut *self);
        batch.events.clear();
        batch.events.extend(notes.iter().zip(first_id..).map(|(it, id)| Event {
            id,
            awaited: None,
            ..it.event
        }));
        batch.messages.clear();
        batch.messages.extend(
            messages.iter().map(|&(a, b)| (first_id + u64::from(a), first_id + u64::from(b))),
        );
        // `came` is when the partner did what the waiter needed, if that was before its entry.
        let mut offer = |waiter: usize, partner: usize, came: Option<i64>| {
            let (own, other) = (&mut batch.events[waiter], &notes[partner].event);
            let since = notes[waiter].waiting_since.unwrap_or(own.enter);
            let came = came.unwrap_or(other.enter);
            let wait_ns = came.abs_diff(since);
            let is_longest = own.awaited.is_none_or(|(_, ns)| wait_ns > ns);
            if other.lane != own.lane && since < came && came <= own.exit && is_longest {
                own.awaited = Some((first_id + partner as u64, wait_ns));
            }
        };
        for &(send, receive) in messages {
            let (send, receive) = (send as usize, receive as usize);
            offer(receive, send, None);
            // A send waits for the posting, which may be in an earlier stretch of the receiver.
            let Note { event, posted, .. } = &notes[receive];
            let is_after = |it: &Note| {
                it.event.lane == event.lane && posted.is_some_and(|at| at <= it.event.enter)
            };
            let earlier =
                notes[..receive].iter().rev().take(64).take_while(|it| is_after(it)).count();
            offer(send, receive - earlier, *posted);
        }
        let members =
            || notes.iter().enumerate().filter_map(|(at, it)| Some((at, it.event, it.collective?)));
        // For each collective: its last member, and its root.
        let mut collectives: FxHashMap<_, (usize, Option<usize>)> = FxHashMap::default();
        for (at, event, (_, communicator, root)) in members() {
            let known = collectives.entry((event.step, communicator)).or_insert((at, None));
            known.0 = if event.enter > notes[known.0].event.enter { at } else { known.0 };
            known.1 = known.1.or((root == Some(event.lane)).then_some(at));
        }
        for (at, event, (operation, communicator, _)) in members() {
            match (operation, collectives[&(event.step, communicator)]) {
                (Operation::FromRoot, (_, Some(root))) => offer(at, root, None),
                (_, (last, _)) => offer(at, last, None),
            }
        }
        self.next_id += self.batch.events.len() as u64;
        &self.batch
    }
}
