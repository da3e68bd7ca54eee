//! A job's communication events, with the steps of `laggard steps`.

use std::cell::RefCell;
use std::ops::ControlFlow;

use anyhow::Result;
use laggard_dump::Run;
use laggard_record::{ContextId, Kind};
use laggard_run::load;
use laggard_run::ranks::{Actions, Calls, Functions, World};
use laggard_run::source::call_at;
use laggard_run::survey::Survey;
use laggard_steps::{Options, Steps};

use super::Clock;
use super::event::{Batch, Source};
use super::phases::{Function, Lane, Phases};
use crate::page::names::Names;

pub struct Ranks<'a> {
    run: &'a Run,
    world: &'a World,
    clock: &'a Clock,
    /// By rank and context.
    names: Vec<Vec<Function>>,
    /// Whether a cut had to be forced, or an event lacked a partner.
    pub is_approximate: bool,
}

impl<'a> Ranks<'a> {
    pub fn new<'r: 'a>(
        survey: &mut Survey<'r>,
        world: &'a World,
        clock: &'a Clock,
        names: &mut Names,
    ) -> Result<Self> {
        let mut all = vec![Vec::new(); world.ranks.len()];
        for (number, rank) in world.present() {
            let (contexts, places) = survey.places(&rank.process)?;
            let ids = contexts.iter().zip(&places).map(|(context, place)| match context.kind {
                Kind::Mpi => {
                    let it = survey.name(context, place);
                    Function {
                        name: names.id(&it.name),
                        site: names.id(&call_at(&it.name, &it.site)),
                        starts_mpi: it.name.starts_with("MPI_Init")
                            || it.name == "MPI_Session_init",
                    }
                }
                _ => Function::default(),
            });
            all[number as usize] = ids.collect();
        }
        Ok(Self { run: survey.run, world, clock, names: all, is_approximate: false })
    }

    /// That of one of a rank's calls.
    pub fn name(&self, rank: u32, context: ContextId) -> u32 {
        let function = self.names.get(rank as usize).and_then(|names| names.get(context.index()));
        function.map_or(0, |function| function.name)
    }
}

impl Source for Ranks<'_> {
    fn scan(&mut self, take: &mut dyn FnMut(&Batch) -> ControlFlow<()>) -> Result<()> {
        let (size, mut functions, mut readers) =
            (self.world.size(), Functions::default(), Vec::new());
        for rank in &self.world.ranks {
            let mut actions = Actions::default();
            if let Some(rank) = rank {
                actions.define(&load::contexts(self.run, &rank.process)?, &mut functions);
            }
            readers.push(
                rank.as_ref().map(|it| (Calls::new(&it.process, size).up_to_damage(), actions)),
            );
        }
        let lanes =
            RefCell::new((0..size).map(|_| Lane::new(self.clock.start)).collect::<Vec<_>>());
        let mut steps = Steps::new(size, Options::for_ranks(size));
        let mut phases = Phases::default();
        // Its error is `None` if `take` has enough.
        let pulled = steps.pull_phases(
            |steps, rank| {
                let Some((calls, actions)) = &mut readers[rank as usize] else { return Ok(false) };
                let Some(rows) = calls.next(self.run).map_err(Some)? else { return Ok(false) };
                // A rank that was killed may have written calls, and not yet their names.
                let names =
                    rows.last().and_then(|it| self.names[rank as usize].get(it.context.index()));
                let Some(&names) = names else { return Ok(false) };
                let time = |time_ns| self.clock.time(rank, time_ns);
                lanes.borrow_mut()[rank as usize].call(rows, names, time);
                actions.translate(rows, time, |action| steps.push(rank, action));
                Ok(true)
            },
            |phase| take(phases.batch(phase, &mut lanes.borrow_mut())).continue_value().ok_or(None),
        );
        if let Err(error) = pulled {
            return error.map_or(Ok(()), Err);
        }
        let _ = take(&phases.finalize(lanes.into_inner()));
        self.is_approximate = steps.doubts() != Default::default();
        Ok(())
    }
}
