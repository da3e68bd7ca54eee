//! One process's slices, as events. A lane is a timeline.

use std::ops::ControlFlow;

use anyhow::Result;
use laggard_blame::{Blame, Peer, Spent};
use laggard_dump::Run;
use laggard_dump::tables::{ARRIVALS, SLICES};
use laggard_record::{Kind as ContextKind, SliceMember};
use laggard_run::survey::Survey;
use rustc_hash::FxHashMap;

use super::event::{Batch, Event, Kind, Source};
use super::stalls::Stalls;
use super::verdicts::Verdicts;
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
    blame: Blame,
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
        Ok(Self {
            run: survey.run,
            stay,
            clock,
            names: ids.collect(),
            numbers: vec![None; lanes],
            blame: Blame::default(),
        })
    }

    fn fill(&mut self, batch: &mut Batch, members: &[SliceMember], first_id: u64) {
        let Some(last) = members.iter().zip(first_id..).max_by_key(|(it, _)| it.lateness_ns) else {
            return;
        };
        let peer = |row: &SliceMember| Peer { start_ns: row.start_ns, work_ns: row.work_ns };
        let blame = &mut self.blame;
        blame.judge(&members.iter().map(peer).collect::<Vec<_>>());
        let id_of = |peer: usize| first_id + peer as u64;
        let (usual, latest) =
            (Some(id_of(blame.baseline)), blame.late.last().map(|it| id_of(it.peer)));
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

                lateness_ns: row.lateness_ns,
                exit_lateness_ns: 0,
                own_ns: row.differential_ns,
                awaited: (early_ns > 0).then_some((last.1, early_ns)),
                delay_ns: 0,
                latest,
                usual,
            }
        };
        batch.events.clear();
        batch.events.extend(members.iter().zip(first_id..).map(event));
        self.blame.late.iter().for_each(|late| batch.events[late.peer].delay_ns = late.delay_ns);
    }

    /// With the causes of the delays, which only a trace has. `rows` are by id.
    pub fn verdicts(&self, events: &[Event], rows: &FxHashMap<u64, usize>) -> Result<Verdicts> {
        let stalls = Stalls::read(self.run, self.stay, self.clock, events)?;
        let places: FxHashMap<_, _> =
            events.iter().enumerate().map(|(at, it)| ((it.lane, it.start), at)).collect();
        let mut spent = vec![None; events.len()];
        for row in self.run.rows(&ARRIVALS, self.stay.process)? {
            let row = row?.row;
            let start = self.clock.time(self.stay.rank, row.start_ns);
            let Some(&at) = places.get(&(row.timeline.0, start)) else { continue };
            // As in the findings, a wait is known for what it is, whether it slept or spun.
            let ([lock_ns, io_ns], work_ns) = (stalls.during(&events[at]), events[at].work_ns);
            let idle_ns = row.duration_ns.saturating_sub(work_ns);
            let causes =
                row.causes().without_wait(idle_ns.saturating_add(lock_ns).saturating_add(io_ns));
            spent[at] = Some(Spent { work_ns, lock_ns, io_ns, causes });
        }
        let mut verdicts = Verdicts::within_process(events, rows);
        for delay in &mut verdicts.delays {
            let both =
                delay.row.and_then(|row| spent[row].zip(spent[*rows.get(&events[row].usual?)?]));
            both.inspect(|(own, usual)| delay.explain(own.beyond(*usual, delay.ns)));
        }
        Ok(verdicts)
    }
}

impl Source for Threads<'_> {
    fn scan(&mut self, take: &mut dyn FnMut(&Batch) -> ControlFlow<()>) -> Result<()> {
        let (mut batch, mut members, mut next_id) =
            (Batch::default(), Vec::<SliceMember>::new(), 0);
        for row in self.run.rows(&SLICES, self.stay.process)?.map(Some).chain([None]) {
            let row = row.transpose()?;
            let slice = |row: &SliceMember| (row.team, row.step);
            let is_next =
                members.first().is_some_and(|first| Some(slice(first)) != row.as_ref().map(slice));
            if is_next || members.len() == MOST_MEMBERS {
                self.fill(&mut batch, &members, next_id);
                if take(&batch).is_break() {
                    break;
                }
                next_id += members.drain(..).len() as u64;
            }
            members.extend(row.filter(|row| (row.timeline.0 as usize) < self.numbers.len()));
        }
        Ok(())
    }
}
