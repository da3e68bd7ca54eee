//! Reads a process's threads side by side, roughly in order of time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use anyhow::Result;
use laggard_formats::Event;
use laggard_formats::otf2::Trace;
use laggard_record::{Frontier, Record, Thread, TimelineId};

use super::records::{Records, Shared};
use super::teams::Meeting;

/// The events that are read in one turn, shared among the threads.
const BATCH: usize = 16_384;
const LEAST_BATCH: usize = 64;
/// How far the clocks of a process's threads may disagree.
const SKEW_NS: u64 = 1_000_000;

struct Reader<'a> {
    /// Its number in the trace.
    thread: u32,
    records: Records<'a>,
    unread: VecDeque<Event>,
    has_more: bool,
}

pub struct Threads<'a> {
    readers: Vec<Reader<'a>>,
    /// Those that can go on, by how far they have come.
    ready: BinaryHeap<Reverse<(u64, usize)>>,
    /// Those that have come to a team which has not been forked yet.
    waiting: Vec<(usize, Meeting)>,
}

impl<'a> Threads<'a> {
    pub fn new(threads: &[u32]) -> Self {
        let reader = |(timeline, &thread)| Reader {
            thread,
            records: Records::new(TimelineId(timeline)),
            unread: VecDeque::new(),
            has_more: true,
        };
        let ready = (0..threads.len()).map(|at| Reverse((0, at))).collect();
        Self { readers: (0..).zip(threads).map(reader).collect(), ready, waiting: Vec::new() }
    }

    /// Gives the thread that is furthest behind a turn. Returns how far all have come, or `None` at the end.
    pub fn turn(
        &mut self,
        trace: &mut Trace,
        shared: &mut Shared<'a>,
        out: &mut Vec<Record>,
    ) -> Result<Option<Frontier>> {
        // If all wait, the trace lacks a team's first thread, and another must stand in.
        let (at, mut stands_in) = match self.ready.pop() {
            Some(Reverse((_, at))) => (at, false),
            None if self.waiting.is_empty() => return Ok(None),
            None => (self.waiting.remove(0).0, true),
        };
        let (count, reader) = (self.readers.len(), &mut self.readers[at]);
        if reader.unread.is_empty() {
            let (unread, batch) = (&mut reader.unread, (BATCH / count).max(LEAST_BATCH));
            reader.has_more = trace.read(reader.thread, batch, |event| unread.push_back(event))?;
        }
        let mut needed = None;
        while let Some(&event) = reader.unread.front() {
            let is_lacking =
                |it: &Meeting| !std::mem::take(&mut stands_in) && !shared.forks.has(*it);
            needed = reader.records.needs(event).filter(is_lacking);
            if needed.is_some() {
                break;
            }
            reader.records.push(event, shared, out);
            reader.unread.pop_front();
        }
        match needed {
            Some(meeting) => self.waiting.push((at, meeting)),
            None if reader.has_more => self.ready.push(Reverse((reader.records.now_ns, at))),
            None => {
                reader.records.finish(out);
                reader.unread = VecDeque::new();
            }
        }
        let now_ns = |at: usize| self.readers[at].records.now_ns;
        let forked = self.waiting.extract_if(.., |(_, meeting)| shared.forks.has(*meeting));
        self.ready.extend(forked.map(|(at, _)| Reverse((now_ns(at), at))));
        // One that waits goes on no sooner than the thread that is to fork its team.
        let reached_ns = self.ready.peek().map(|Reverse((ns, _))| *ns);
        Ok(Some(match reached_ns {
            // One thread's records come in order, so nothing need be held back.
            _ if count == 1 => Frontier::END,
            None if self.waiting.is_empty() => Frontier::END,
            ns => Frontier::at_ns(ns.unwrap_or(0).saturating_sub(SKEW_NS)),
        }))
    }

    /// The first time and the last, if there were any.
    pub fn times_ns(&self) -> Option<(u64, u64)> {
        let all = || self.readers.iter().map(|it| &it.records);
        all().filter_map(|it| it.start_ns).min().zip(all().map(|it| it.now_ns).max())
    }

    /// Their rows. One without events starts at `start_ns`.
    pub fn rows(&self, start_ns: u64) -> impl Iterator<Item = Thread> {
        (0..).zip(&self.readers).map(move |(timeline, it)| Thread {
            timeline: TimelineId(timeline),
            tid: 0,
            start_ns: it.records.start_ns.unwrap_or(start_ns),
        })
    }
}
