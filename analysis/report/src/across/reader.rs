//! From one rank's rows to its calls.

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::COMMUNICATIONS;
use laggard_origins::{Call, End, LateThread, Next, Part, Polls, Source};
use laggard_record::{Communication, ContextId, Kind, Operation};
use laggard_run::ranks::{Calls, Clocks, Rank, has_all_names};

use super::pauses::Pauses;
use super::stuck::Outstanding;
use crate::catalogue::Node;

/// What lasts from one look at a rank's files to the next.
pub struct Reading {
    pub calls: Calls,
    /// Only kept while some rank has not finished.
    pub outstanding: Option<Outstanding>,
    pub sent_bytes: u64,
    pub pauses: Pauses,
}

/// One look at a rank's files.
pub struct Reader<'a> {
    pub run: &'a Run,
    pub clocks: &'a Clocks,
    pub number: u32,
    pub rank: &'a Rank,
    pub nodes: &'a [Node],
    /// Whether it may still write more.
    pub is_running: bool,
    pub reading: &'a mut Reading,
}

/// `None` for a rank that left no files.
pub struct IfPresent<'a>(pub Option<Reader<'a>>);

impl Source for IfPresent<'_> {
    type Error = anyhow::Error;

    #[inline]
    fn next_call(&mut self) -> Result<Next> {
        self.0.as_mut().map_or(Ok(Next::Finished), Reader::next_call)
    }
}

impl Reader<'_> {
    #[inline]
    fn next_call(&mut self) -> Result<Next> {
        let Reading { calls, outstanding, sent_bytes, pauses } = self.reading;
        let Some(rows) = calls.next(self.run)? else { return Ok(self.end()) };
        let time = |time_ns| self.clocks.correct(self.number, time_ns);
        let is_named = rows.iter().all(|row| row.context.index() < self.nodes.len());
        // Rows may be written before the names that they use.
        if !is_named && !has_all_names(self.run, self.rank) {
            let unread = rows.len();
            calls.put_back(unread);
            return Ok(self.end());
        }
        if let Some(&Communication { timeline, start_ns, .. }) =
            rows.last().filter(|last| !pauses.are_none() && pauses.reach(time(last.start_ns)))
        {
            let unread = rows.len();
            calls.put_back(unread);
            let (enter, exit) = (time(start_ns), time(start_ns));
            return Ok(Next::Call(Call {
                timeline: timeline.0,
                enter,
                exit,
                lost: 1,
                ..Call::default()
            }));
        }
        let sent = rows.iter().filter(|row| row.operation == Operation::Send);
        *sent_bytes = sent.filter_map(|row| row.bytes).fold(*sent_bytes, u64::saturating_add);
        outstanding.iter_mut().for_each(|outstanding| outstanding.note(rows));
        let unnamed =
            || self.run.damaged(&COMMUNICATIONS, &self.rank.process, "a call has no name");
        let mut call = call(rows, self.nodes, time).ok_or_else(unnamed)?;
        pauses.apply(&mut call);
        Ok(Next::Call(call))
    }

    fn end(&self) -> Next {
        let row = &self.rank.row;
        let flushed_ns = row.start_ns.saturating_add(row.duration_ns);
        match self.is_running && row.communicated_ns.is_none() {
            true => Next::Later(self.clocks.correct(self.number, flushed_ns)),
            false => Next::Finished,
        }
    }
}

#[inline]
fn call(rows: &[Communication], nodes: &[Node], time: impl Fn(u64) -> i64) -> Option<Call> {
    let (parts, ends) = rows.split_at(rows.iter().position(|row| !row.operation.is_part())?);
    let (first, node) = (&ends[0], |context: ContextId| nodes.get(context.index()));
    let end = |row: &Communication| End {
        operation: row.operation,
        communicator: row.communicator.unwrap_or(0),
        peer: row.peer.map(|rank| rank.0),
        detail: row.tag.or(row.size).unwrap_or(0) as u32,
        request: row.request.map(|id| id as u32),
    };
    let (own, lost) = (node(first.context)?, first.lost.unwrap_or(0));
    Some(Call {
        timeline: first.timeline.0,
        thread: first.thread,
        context: first.context.0,
        site: own.site.or((lost > 0).then_some(0))?,
        enter: time(first.start_ns),
        exit: time(first.end_ns()),
        ends: match ends {
            [only] => [end(only)].into(),
            _ => ends.iter().map(end).collect(),
        },
        parts: match parts {
            [] => Vec::new(),
            _ => {
                parts.iter().filter_map(|row| Some((part(row, nodes)?, row.duration_ns))).collect()
            }
        },
        around: first.around.and_then(node).and_then(|around| around.region),
        is_test: own.is_test,
        is_start: own.is_start,
        is_in_team: own.team.is_some(),
        polls: first.polls.zip(first.inside_ns).map(|(count, inside_ns)| Polls {
            count,
            inside_ns,
            between_ns: first.between_ns,
        }),
        lost,
    })
}

fn part(row: &Communication, nodes: &[Node]) -> Option<Part> {
    let node = nodes.get(row.context.index())?;
    Some(match row.operation {
        Operation::Tool => Part::Tool,
        cause if Operation::CAUSES.contains(&cause) => {
            Part::Cause(cause as usize - Operation::Worked as usize)
        }
        Operation::Io => Part::Io((node.kind == Kind::Io).then_some(node.place)),
        Operation::LateThread => Part::Thread(LateThread {
            barrier: node.place,
            team: node.team?,
            region: row.around.and_then(|it| nodes.get(it.index())).map(|region| region.place),
            outer_thread: row.outer_thread.map(|thread| thread as u32),
            thread: row.thread,
        }),
        _ if node.kind == Kind::Parallel => Part::Team(node.place),
        _ => Part::Region(node.place),
    })
}
