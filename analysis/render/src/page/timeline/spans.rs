//! The regions, constructs and other calls that the physical timeline shows around the events.

use std::cmp::Reverse;

use anyhow::Result;
use laggard_dump::tables::{PENDING, SPANS};
use laggard_record::{ContextId, Kind};
use laggard_run::survey::Survey;
use rustc_hash::FxHashSet;

use super::event::Event;
use super::{Clock, Stay};
use crate::page::names::Names;

#[derive(Clone, Copy)]
pub struct Span {
    pub lane: u32,
    pub start: i64,
    pub duration_ns: u64,
    pub name: u32,
    pub role: Role,
}

#[derive(Clone, Copy)]
pub enum Role {
    Region,
    /// Time that is not work: an MPI call, or a wait for tasks or a turn.
    Idle,
    LockWait,
}

/// The longest of those that overlap some periods.
pub struct Spans {
    pub kept: Vec<Span>,
    /// Those no longer than this were left out.
    pub shorter_ns: Option<u64>,
    periods: Vec<(i64, i64)>,
    /// The calls that are shown as events: their lanes and entries.
    calls: FxHashSet<(u32, i64)>,
    room: usize,
}

impl Spans {
    pub fn new(periods: Vec<(i64, i64)>, events: &[Event], room: usize) -> Self {
        let calls = events.iter().map(|it| (it.lane, it.enter)).collect();
        Self { kept: Vec::new(), shorter_ns: None, periods, calls, room }
    }

    /// `lane_of` takes a timeline.
    pub fn read(
        &mut self,
        survey: &mut Survey,
        stay: Stay,
        clock: &Clock,
        names: &mut Names,
        lane_of: impl Fn(u32) -> Option<u32>,
    ) -> Result<()> {
        let (run, contexts) = (survey.run, survey.names(stay.process)?);
        let mut ids = vec![None; contexts.len()];
        let mut offer = |timeline: u32, context: ContextId, start_ns, duration_ns: u64| {
            let (lane, named) = (lane_of(timeline)?, contexts.get(context.index())?);
            let start = clock.time(stay.rank, start_ns);
            let end = start.saturating_add_unsigned(duration_ns);
            let is_wanted = Some(duration_ns) > self.shorter_ns
                && self.periods.iter().any(|&(from, to)| start <= to && from <= end)
                && !(named.kind == Kind::Mpi && self.calls.contains(&(lane, start)));
            if is_wanted {
                let name = *ids[context.index()].get_or_insert_with(|| names.id(&named.name));
                let role = match named.kind {
                    kind if kind.is_idle() => Role::Idle,
                    kind if kind.is_lock_wait() => Role::LockWait,
                    _ => Role::Region,
                };
                self.kept.push(Span { lane, start, duration_ns, name, role });
                if self.kept.len() > 2 * self.room {
                    self.trim();
                }
            }
            Some(())
        };
        for span in run.rows(&SPANS, stay.process)? {
            let span = span?;
            offer(span.timeline.0, span.context, span.start_ns, span.duration_ns);
        }
        // The calls that a killed process was in never ended, and so have no spans.
        if !run.has_finished(stay.process) {
            for call in run.read(&PENDING, stay.process)? {
                offer(call.timeline.0, call.context, call.start_ns, call.duration_ns);
            }
        }
        Ok(())
    }

    pub fn trim(&mut self) {
        if self.kept.len() > self.room {
            let (_, first_out, _) =
                self.kept.select_nth_unstable_by_key(self.room, |it| Reverse(it.duration_ns));
            self.shorter_ns = Some(first_out.duration_ns);
            self.kept.truncate(self.room);
        }
    }
}
