//! One process's task executions, as events, with their edges as messages. A lane is a timeline.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::TASKS;
use laggard_record::{EdgeKind, Execution};
use laggard_run::survey::Survey;

use super::event::{Batch, Event, Kind, Source};
use super::{Clock, Stay};
use crate::page::names::Names;

pub struct Tasks<'a> {
    run: &'a Run,
    stay: Stay<'a>,
    clock: &'a Clock,
    /// By context.
    sites: Vec<u32>,
    /// By graph: the steps of those before it, and its own last step.
    graphs: BTreeMap<u64, (u64, u64)>,
    /// By lane: its number when it first ran a task.
    pub numbers: Vec<Option<u32>>,
    pub lacks_steps: bool,
}

impl<'a> Tasks<'a> {
    pub fn new<'r: 'a>(
        survey: &mut Survey<'r>,
        stay: Stay<'a>,
        clock: &'a Clock,
        lanes: usize,
        names: &mut Names,
    ) -> Result<Self> {
        let (mut graphs, mut lacks_steps) = (BTreeMap::<_, (u64, u64)>::new(), false);
        for row in survey.run.rows(&TASKS, stay.process)? {
            let row = row?;
            let (_, last) = graphs.entry(row.graph).or_default();
            *last = row.step.unwrap_or(0).min(u32::MAX.into()).max(*last);
            lacks_steps |= row.step.is_none();
        }
        let mut next = 0;
        for (first, last) in graphs.values_mut() {
            (*first, next) = (next, next + *last + 1);
        }
        let sites = survey.names(stay.process)?.iter().map(|it| names.id(&it.site)).collect();
        let (run, numbers) = (survey.run, vec![None; lanes]);
        Ok(Self { run, stay, clock, sites, graphs, numbers, lacks_steps })
    }

    /// Its work is put first, and the time for which it waited or was suspended after that.
    fn event(&self, row: &Execution) -> Event {
        let time =
            |after_ns| self.clock.time(self.stay.rank, row.start_ns.saturating_add(after_ns));
        let (first, last) = self.graphs.get(&row.graph).copied().unwrap_or_default();
        let site = self.sites.get(row.context.index()).copied().unwrap_or(0);
        Event {
            id: row.execution,
            lane: row.timeline.0,
            step: first + row.step.unwrap_or(last).min(last),
            kind: Kind::Task,
            name: site,
            site,
            start: time(0),
            enter: time(row.work_ns.min(row.duration_ns)),
            exit: time(row.duration_ns),
            work_ns: row.work_ns,
            lateness_ns: row.lateness_ns,
            own_ns: row.lateness_ns,
            delay_ns: row.lateness_ns,
            ..Event::default()
        }
    }
}

impl Source for Tasks<'_> {
    fn scan(&mut self, take: &mut dyn FnMut(&Batch) -> ControlFlow<()>) -> Result<()> {
        let (mut batch, mut latest) = (Batch::default(), vec![None; self.numbers.len()]);
        for task in laggard_dump::Tasks::open(self.run, self.stay.process)? {
            let (row, edges) = task?;
            let lane = row.timeline.0 as usize;
            let Some(number) = self.numbers.get_mut(lane) else { continue };
            number.get_or_insert(row.thread);
            let mut event = self.event(&row);
            let before = latest[lane].replace((event, row.task));
            let before = before.filter(|(it, _)| it.exit <= event.start);

            // It awaited the edge that came last, for as long as that left its thread idle.
            let last = edges.iter().max_by_key(|edge| edge.sent_ns);
            let idle_ns = before.zip(last).map_or(0, |((it, _), edge)| {
                self.clock.time(self.stay.rank, edge.sent_ns).saturating_sub(it.enter).max(0) as u64
            });
            event.awaited = match before {
                Some((it, task)) if idle_ns == 0 && row.part > 0 && task == row.task => {
                    Some((it.id, 0))
                }
                _ => last.and_then(|edge| Some((edge.source?, idle_ns))),
            };
            // Edges from one creator to all its tasks would hide their dependences.
            let shown = edges.iter().filter(|it| it.kind != EdgeKind::Create || edges.len() == 1);
            batch.messages.clear();
            batch.messages.extend(shown.filter_map(|edge| Some((edge.source?, event.id))));
            batch.events.clear();
            batch.events.push(event);
            if take(&batch).is_break() {
                break;
            }
        }
        Ok(())
    }
}
