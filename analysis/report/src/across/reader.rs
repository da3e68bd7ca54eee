//! Reads each rank's rows once, for the origins, the steps and the view of a hang.

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{COMMUNICATIONS, MODULES};
use laggard_origins::{Behaviours, Call, End, Next, Part, Polls, Source};
use laggard_progress::Progress;
use laggard_record::{Communication, ContextId, Kind, Operation};
use laggard_run::ranks::{Actions, Calls, Clocks, Functions, World, has_all_names};
use laggard_run::resolve::Resolver;
use laggard_run::{labels, load};
use laggard_steps::{Options, Steps};

use super::catalogue::{Catalogue, Node};
use super::stuck::Outstanding;

/// The fewest calls between two solves of the steps.
const ROUND: usize = 4096;

/// What is known of a rank's contexts.
#[derive(Default)]
pub struct Names {
    pub nodes: Vec<Node>,
    actions: Actions,
}

pub struct RankState {
    pub calls: Calls,
    pub names: Names,
    /// Only kept for a rank that has not finished.
    pub outstanding: Outstanding,
}

/// What lasts from one look at the files to the next.
pub struct State {
    pub world: World,
    pub clocks: Clocks,
    pub ranks: Vec<Option<RankState>>,
    pub catalogue: Catalogue,
    pub functions: Functions,
    pub steps: Steps,
    pub behaviours: Behaviours,
    pub sent_bytes: u64,
    until_solve: usize,
    is_finished: bool,
}

impl State {
    pub fn new(world: World, clocks: Clocks) -> Self {
        let size = world.size();
        let rank = |rank: &laggard_run::ranks::Rank| RankState {
            calls: Calls::new(&rank.process, size).up_to_damage(),
            names: Names::default(),
            outstanding: Outstanding::default(),
        };
        let is_finished = world.present().all(|(_, rank)| rank.row.complete);
        let most_waiting = Options::default().most_waiting.max(64 * size as usize);
        Self {
            ranks: world.ranks.iter().map(|it| it.as_ref().map(rank)).collect(),
            is_finished,
            world,
            clocks,
            catalogue: Catalogue::default(),
            functions: Functions::default(),
            steps: Steps::new(size, Options { most_waiting, ..Options::default() }),
            behaviours: Behaviours::new(size),
            sent_bytes: 0,
            until_solve: ROUND,
        }
    }

    /// An event's lateness is that of its entry: exits from a collective all coincide.
    pub fn solve_steps(&mut self) {
        self.steps.solve(|row| self.behaviours.add(row.rank, row.step, row.compute_lateness));
        let waiting: usize = (0..self.world.size()).map(|rank| self.steps.waiting(rank)).sum();
        self.until_solve = waiting.max(ROUND).max(self.ranks.len());
    }
}

impl Names {
    /// Reads the rank's names again if `context` is not among those known.
    pub fn need(
        &mut self,
        context: ContextId,
        run: &Run,
        process: &str,
        resolver: &mut Resolver,
        catalogue: &mut Catalogue,
        functions: &mut Functions,
    ) -> Result<()> {
        if context.index() >= self.nodes.len() {
            let (_, contexts) = load::identity(run, process)?;
            let sites = resolver.sites(run, process, &contexts)?;
            catalogue.define(
                &mut self.nodes,
                &contexts,
                &labels::places(&contexts, &sites, &run.read(&MODULES, process)?),
            );
            self.actions.define(&contexts, functions);
        }
        Ok(())
    }
}

pub struct Reader<'a> {
    pub run: &'a Run,
    pub resolver: &'a mut Resolver,
    pub is_running: &'a dyn Fn(u32) -> bool,
    pub state: &'a mut State,
    pub progress: Progress,
}

impl Source for Reader<'_> {
    type Error = anyhow::Error;

    fn next(&mut self, number: u32) -> Result<Next> {
        if self.state.until_solve == 0 {
            self.state.solve_steps();
        }
        let State { world, clocks, ranks, catalogue, functions, steps, .. } = self.state;
        let (Some(rank), Some(state)) =
            (&world.ranks[number as usize], &mut ranks[number as usize])
        else {
            steps.finish(number);
            return Ok(Next::Finished);
        };
        let time = |time_ns| clocks.correct(number, time_ns);
        let is_running = (self.is_running)(number);
        // Rows may be written before the names that they use.
        let is_named = |rows: &[Communication], names: &Names| {
            rows.iter().all(|row| row.context.index() < names.nodes.len())
        };
        let rows = match state.calls.next(self.run)? {
            Some(rows) => {
                let newest =
                    rows.iter().flat_map(|row| row.around.into_iter().chain([row.context])).max();
                state.names.need(
                    newest.unwrap_or_default(),
                    self.run,
                    &rank.process,
                    self.resolver,
                    catalogue,
                    functions,
                )?;
                Some(rows)
                    .filter(|rows| is_named(rows, &state.names) || has_all_names(self.run, rank))
                    .ok_or(rows.len())
            }
            None => Err(0),
        };
        let rows = match rows {
            Ok(rows) => rows,
            Err(unread) if is_running && rank.row.communicated_ns.is_none() => {
                state.calls.put_back(unread);
                return Ok(Next::Later(time(
                    rank.row.start_ns.saturating_add(rank.row.duration_ns),
                )));
            }
            Err(_) => {
                steps.finish(number);
                return Ok(Next::Finished);
            }
        };
        state.names.actions.translate(rows, time, |action| steps.push(number, action));
        let sent =
            rows.iter().filter(|row| row.operation == Operation::Send).filter_map(|row| row.bytes);
        self.state.sent_bytes = sent.fold(self.state.sent_bytes, u64::saturating_add);
        if !self.state.is_finished {
            state.outstanding.note(rows);
        }
        self.state.until_solve -= 1;
        self.progress.advance(1);
        let unnamed = || self.run.damaged(&COMMUNICATIONS, &rank.process, "a call has no name");
        Ok(Next::Call(call(rows, &state.names.nodes, catalogue, time).ok_or_else(unnamed)?))
    }
}

fn call(
    rows: &[Communication],
    nodes: &[Node],
    catalogue: &mut Catalogue,
    time: impl Fn(u64) -> i64,
) -> Option<Call> {
    let (parts, ends) = rows.split_at(rows.iter().position(|row| !row.operation.is_part())?);
    let (first, node) = (&ends[0], |context: ContextId| nodes.get(context.index()));
    let part = |row: &Communication| {
        let part = match (row.operation, node(row.context)?) {
            (Operation::Tool, _) => Part::Tool,
            (operation, _) if Operation::CAUSES.contains(&operation) => {
                Part::Cause(operation as usize - Operation::Worked as usize)
            }
            (Operation::Io, node) => Part::Io((node.kind == Kind::Io).then_some(node.place)),
            (Operation::LateThread, _) => Part::Thread(catalogue.late_thread(row, nodes)?),
            (_, Node { kind: Kind::Parallel, place, .. }) => Part::Team(*place),
            (_, node) => Part::Region(node.place),
        };
        Some((part, row.duration_ns))
    };
    let end = |row: &Communication| End {
        operation: row.operation,
        communicator: row.communicator.unwrap_or(0),
        peer: row.peer.map(|rank| rank.0),
        detail: row.tag.or(row.size).unwrap_or(0) as u32,
        request: row.request.map(|id| id as u32),
    };
    let own = node(first.context)?;
    Some(Call {
        timeline: first.timeline.0,
        thread: first.thread,
        site: own.site.or(first.lost.filter(|&lost| lost > 0).map(|_| 0))?,
        enter: time(first.start_ns),
        exit: time(first.end_ns()),
        ends: ends.iter().map(end).collect(),
        parts: parts.iter().filter_map(part).collect(),
        around: first.around.and_then(node).and_then(|around| around.region),
        is_test: own.is_test,
        is_start: own.is_start,
        is_in_team: own.team.is_some(),
        polls: first
            .polls
            .zip(first.inside_ns)
            .map(|(count, inside_ns)| Polls { count, inside_ns }),
        lost: first.lost.unwrap_or(0),
    })
}
