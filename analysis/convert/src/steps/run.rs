//! A run's MPI calls, as the input of steps.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use laggard_clocks::Clocks;
use laggard_dump::Run;
use laggard_dump::tables::{CALL_GAPS, COMMUNICATIONS};
use laggard_run::losses::Losses;
use laggard_run::ranks::{self, Actions, Calls, Functions, World};
use laggard_run::{imported, load};
use laggard_steps::Action;
use laggard_words::plural;

use super::input::Input;

struct Reader {
    calls: Calls,
    actions: Actions,
    contexts: usize,
}

pub struct RunInput {
    run: Run,
    pub world: World,
    /// By rank.
    readers: Vec<Option<Reader>>,
    functions: Functions,
}

impl RunInput {
    /// `wanted` chooses among several worlds, from 1.
    pub fn open(path: &Path, wanted: Option<usize>) -> Result<Self> {
        let (run, name) = (Run::open(path)?, path.display());
        let mut worlds = World::all(&run)?;
        let world = match (worlds.len(), wanted) {
            (0, _) if !Losses::of(&run)?.is_complete => {
                bail!(
                    "{name} has no steps, because none of its processes used MPI; the run is incomplete"
                )
            }
            (0, _) => bail!("{name} has no steps, because none of its processes used MPI"),
            (1, None) => worlds.remove(0),
            (count, Some(number)) if (1..=count).contains(&number) => worlds.remove(number - 1),
            (count, _) => bail!(
                "{name} holds {}; choose with --world, from 1 for the earliest",
                plural(count as u64, "MPI job")
            ),
        };
        let mut input = Self { run, world, readers: Vec::new(), functions: Functions::default() };
        input.rewind()?;
        Ok(input)
    }

    /// What the run lacks.
    pub fn warnings(&self) -> Result<Vec<String>> {
        let ranks = || (0..).zip(&self.world.ranks);
        let those = |test: &dyn Fn(&ranks::Rank) -> bool| {
            self.world.present().filter(|(_, rank)| test(rank)).map(|(number, _)| number).collect()
        };
        let all: [(Vec<u32>, _); 5] = [
            (
                ranks().filter(|(_, rank)| rank.is_none()).map(|(number, _)| number).collect(),
                "left no files",
            ),
            (those(&|rank| !rank.row.complete), "did not finish"),
            (those(&|rank| rank.row.communicated_ns.is_some()), "stopped recording calls early"),
            (those(&|rank| self.run.has(&CALL_GAPS, &rank.process)), "kept only windows of calls"),
            (those(&|rank| rank.row.dropped > 0), "dropped records"),
        ];
        let line = |(ranks, what): (Vec<u32>, &str)| {
            Some(format!(
                "approximate: {}, first rank {}, {what}",
                plural(ranks.len() as u64, "rank"),
                ranks.first()?
            ))
        };
        Ok(Losses::of(&self.run)?
            .warnings
            .into_iter()
            .chain(all.into_iter().filter_map(line))
            .collect())
    }
}

impl Input for RunInput {
    fn ranks(&self) -> u32 {
        self.world.size()
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.functions.names.iter().map(|name| &**name)
    }

    fn read(&mut self, rank: u32, take: impl FnMut(Action)) -> Result<bool> {
        let at = rank as usize;
        let (Some(reader), Some(rank)) = (&mut self.readers[at], &self.world.ranks[at]) else {
            return Ok(false);
        };
        let Some(rows) = reader.calls.next(&self.run)? else { return Ok(false) };
        // A rank that is still running may have named more since its names were read.
        if rows.iter().any(|row| row.context.index() >= reader.contexts) {
            let unnamed = || self.run.damaged(&COMMUNICATIONS, &rank.process, "a call has no name");
            ensure!(!ranks::has_all_names(&self.run, rank), unnamed());
            return Ok(false);
        }
        reader.actions.translate(rows, |time_ns| time_ns as i64, take);
        Ok(true)
    }

    fn rewind(&mut self) -> Result<()> {
        let mut open = |rank: &ranks::Rank| {
            let (contexts, mut actions) =
                (load::contexts(&self.run, &rank.process)?, Actions::default());
            actions.define(&contexts, &mut self.functions);
            Ok(Reader {
                calls: Calls::new(&rank.process, self.world.size()),
                actions,
                contexts: contexts.len(),
            })
        };
        self.readers = self
            .world
            .ranks
            .iter()
            .map(|rank| rank.as_ref().map(&mut open).transpose())
            .collect::<Result<_>>()?;
        Ok(())
    }

    fn clocks(&mut self) -> Result<Clocks> {
        Ok(ranks::Clocks::of(&self.run, &self.world)?.0)
    }

    fn origin(&self, clocks: &Clocks) -> Result<i64> {
        let starts =
            self.world.present().map(|(at, rank)| clocks.correct(at, rank.row.start_ns as i64));
        let imported = imported::origin_ns(&self.run, &self.world)?;
        Ok(imported.map(|ns| ns as i64).or(starts.min()).unwrap_or(0))
    }
}
