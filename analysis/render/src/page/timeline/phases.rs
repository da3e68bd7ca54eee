//! From the solver's phases to events: their stretches, and their lateness.

use std::collections::VecDeque;

use laggard_record::{Communication, Operation};
use laggard_steps::{EventKind, Row, Solved};

use super::event::{Batch, Event, Kind};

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
}

#[derive(Default)]
pub struct Lane {
    /// The events that the solver has yet to emit.
    formed: VecDeque<Event>,
    forming: Note,
    /// That of its last event.
    taken: Event,
    /// When its last call ended, or the job began.
    left: i64,

    /// How late it left its last event.
    exit_lateness_ns: u64,
    finalize: Option<Event>,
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
        let note = &mut self.forming;
        let piece_ns = enter.saturating_sub(std::mem::replace(&mut self.left, exit)).max(0) as u64;
        if !std::mem::replace(&mut note.has_begun, true) {
            note.event.start = enter.saturating_sub_unsigned(piece_ns);
        }
        note.event.work_ns = note.event.work_ns.saturating_add(piece_ns);
        if piece_ns >= note.longest_ns {
            (note.longest_ns, note.event.site) = (piece_ns, site);
        }
        let is_event = rows.iter().any(|row| {
            let is_message = matches!(row.operation, Operation::Send | Operation::Receive);
            row.operation.is_collective() || (is_message && row.peer.is_some())
        });
        (note.event.name, note.event.enter, note.event.exit) = (name, enter, exit);
        match call.operation {
            _ if is_event => self.formed.push_back(std::mem::take(note).event),
            Operation::Finalize => self.finalize = Some(std::mem::take(note).event),

            // The first stretch begins when MPI has started.
            _ if starts_mpi => *note = Note::default(),
            _ => {}
        }
    }

    /// One call may be two events, and a run of calls one.
    fn event_of(&mut self, row: &Row) -> Event {
        let is_its =
            |it: &Event| it.enter == row.enter && (it.exit <= row.exit || row.enter == row.exit);
        let is_same_call = is_its(&self.taken) && !self.formed.front().is_some_and(is_its);
        let place = (!is_same_call).then(|| self.formed.iter().take(1 << 16).position(is_its));
        self.taken = match place.flatten() {
            Some(at) => self.formed.drain(..=at).next_back().unwrap_or_default(),
            None => Event { start: row.enter, work_ns: 0, has_gap: false, ..self.taken },
        };
        self.taken
    }

    /// Gives its next event the part of its lateness that is new.
    fn follow(&mut self, event: Event) -> Event {
        let before_ns = std::mem::replace(&mut self.exit_lateness_ns, event.exit_lateness_ns);
        Event { own_ns: event.lateness_ns.saturating_sub(before_ns).min(event.work_ns), ..event }
    }
}

/// Turns phases into batches.
#[derive(Default)]
pub struct Phases {
    batch: Batch,
    next_id: u64,
    next_step: u64,
}

impl Phases {
    pub fn batch(&mut self, phase: Solved, lanes: &mut [Lane]) -> &Batch {
        let first_id = self.next_id;
        self.batch.events.clear();
        for (row, id) in phase.rows.iter().zip(first_id..) {
            let lane = &mut lanes[row.rank as usize];
            let formed = lane.event_of(row);
            self.batch.events.push(lane.follow(Event {
                id,
                lane: row.rank,
                step: row.step,
                kind: match row.kind {
                    EventKind::Send => Kind::Send,
                    EventKind::Receive => Kind::Receive,
                    EventKind::Collective => Kind::Collective,
                },
                start: formed.start.min(row.enter),
                enter: row.enter,
                exit: row.exit,
                lateness_ns: row.global_compute_lateness,
                exit_lateness_ns: row.global_lateness,
                ..formed
            }));
            self.next_step = self.next_step.max(row.step + 2);
        }
        self.next_id += phase.rows.len() as u64;
        let id = |place: u32| first_id + u64::from(place);
        self.batch.messages.clear();
        self.batch.messages.extend(phase.messages.iter().map(|&(from, to)| (id(from), id(to))));
        &self.batch
    }

    /// `MPI_Finalize` is no event of the solver's, but ranks wait in it for one another.
    pub fn finalize(self, mut lanes: Vec<Lane>) -> Batch {
        let first =
            |time: fn(Event) -> i64| lanes.iter().filter_map(|it| it.finalize).map(time).min();
        let (enter, exit) = (first(|it| it.enter).unwrap_or(0), first(|it| it.exit).unwrap_or(0));
        let event = |(rank, lane): (u32, &mut Lane)| {
            let formed = lane.finalize?;
            Some(lane.follow(Event {
                id: self.next_id + u64::from(rank),
                lane: rank,
                step: self.next_step,
                kind: Kind::Collective,
                lateness_ns: formed.enter.abs_diff(enter),
                exit_lateness_ns: formed.exit.abs_diff(exit),
                ..formed
            }))
        };
        Batch { events: (0..).zip(&mut lanes).filter_map(event).collect(), messages: Vec::new() }
    }
}
