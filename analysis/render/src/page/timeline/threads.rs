//! One process's slices, as events. A lane is a timeline.

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{ARRIVALS, SLICES};
use laggard_record::{Kind as ContextKind, SliceMember};
use laggard_run::survey::Survey;
use rustc_hash::FxHashMap;

use super::event::{Batch, Event, Kind, Source};
use super::waits::Waits;
use super::{Clock, Stay};
use crate::page::names::Names;

/// A larger team is a damaged file.
const MOST_MEMBERS: usize = 1 << 16;

pub struct Threads<'a> {
    run: &'a Run,
    stay: Stay<'a>,
    clock: &'a Clock,
    /// By context: a barrier's name, and its site.
    names: Vec<(u32, u32)>,
    /// By lane: its number in the first team that it was seen in.
    pub numbers: Vec<Option<u32>>,
}

impl<'a> Threads<'a> {
    pub fn new<'r: 'a>(
        survey: &mut Survey<'r>,
        stay: Stay<'a>,
        clock: &'a Clock,
        lanes: usize,
        names: &mut Names,
    ) -> Result<Self> {
        let contexts = survey.names(stay.process)?;
        let ids = contexts.iter().map(|it| match it.kind {
            ContextKind::Barrier => (names.id("barrier"), names.id(&it.site)),
            _ => (0, 0),
        });
        Ok(Self { run: survey.run, stay, clock, names: ids.collect(), numbers: vec![None; lanes] })
    }

    fn fill(&mut self, batch: &mut Batch, members: &[SliceMember], first_id: u64) {
        let Some(last) = members.iter().zip(first_id..).max_by_key(|(it, _)| it.lateness_ns) else {
            return;
        };
        let event = |(row, id): (&SliceMember, u64)| {
            self.numbers[row.timeline.0 as usize].get_or_insert(row.thread);
            let time = |time_ns| self.clock.time(self.stay.rank, time_ns);
            let (name, site) = self.names.get(row.context.index()).copied().unwrap_or_default();
            let end_ns = row.start_ns.saturating_add(row.work_ns).saturating_add(row.wait_ns);
            let early_ns = last.0.lateness_ns - row.lateness_ns;
            Event {
                id,
                lane: row.timeline.0,
                step: row.step,
                kind: Kind::Barrier,
                name,
                site,
                start: time(row.start_ns),
                enter: time(end_ns.saturating_sub(early_ns).max(row.start_ns)),
                exit: time(end_ns),
                work_ns: row.work_ns,
                has_gap: false,
                causes_ns: [0; 5],
                lateness_ns: row.lateness_ns,
                exit_lateness_ns: 0,
                own_ns: row.differential_ns,
                awaited: (early_ns > 0).then_some((last.1, early_ns)),
            }
        };
        batch.events.clear();
        batch.events.extend(members.iter().zip(first_id..).map(event));
    }

    /// Gives the events that were kept their causes, which only a trace has.
    pub fn add_causes(&self, events: &mut [Event]) -> Result<()> {
        let waits = Waits::read(self.run, self.stay, self.clock, events)?;
        let places: FxHashMap<_, _> =
            events.iter().enumerate().map(|(at, it)| ((it.lane, it.start), at)).collect();
        for row in self.run.rows(&ARRIVALS, self.stay.process)? {
            let row = row?.row;
            if let Some(&at) =
                places.get(&(row.timeline.0, self.clock.time(self.stay.rank, row.start_ns)))
            {
                // As in the findings, a wait is known for what it is, whether it slept or spun.
                let [lock_ns, io_ns] = waits.during(&events[at]);
                let idle_ns = row.duration_ns.saturating_sub(events[at].work_ns);
                let known_ns = idle_ns.saturating_add(lock_ns).saturating_add(io_ns);
                let [worked, preempted, blocked, faults] =
                    row.causes().without_wait(known_ns).parts();
                events[at].causes_ns = [worked, preempted, blocked, faults, io_ns];
            }
        }
        Ok(())
    }
}

impl Source for Threads<'_> {
    fn scan(&mut self, take: &mut dyn FnMut(&Batch)) -> Result<()> {
        let (mut batch, mut members, mut next_id) =
            (Batch::default(), Vec::<SliceMember>::new(), 0);
        for row in self.run.rows(&SLICES, self.stay.process)?.map(Some).chain([None]) {
            let row = row.transpose()?;
            let slice = |row: &SliceMember| (row.team, row.step);
            let is_next =
                members.first().is_some_and(|first| Some(slice(first)) != row.as_ref().map(slice));
            if is_next || members.len() == MOST_MEMBERS {
                self.fill(&mut batch, &members, next_id);
                take(&batch);
                next_id += members.drain(..).len() as u64;
            }
            members.extend(row.filter(|row| (row.timeline.0 as usize) < self.numbers.len()));
        }
        Ok(())
    }
}
