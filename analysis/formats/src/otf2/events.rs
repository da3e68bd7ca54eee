//! From OTF2's event records to events.

use std::ffi::{c_int, c_void};

use laggard_steps::Envelope;

use super::definitions::{Definitions, Group};
use super::library::Handle;
use crate::{Event, Outline, Pattern, spool};

const CONTINUE: c_int = 0;
const INTERRUPT: c_int = 1;
/// OTF2 writes times in order, but its clock correction may round one back.
const ROUNDING_NS: i64 = 1000;
/// `MPI_PROC_NULL` in each MPI. EZTrace records messages with it.
const NOBODY: [i32; 2] = [-1, -2];

/// What the callbacks share while one rank is being read.
pub(super) struct Reading {
    pub encoded: Vec<u8>,
    /// Why reading was interrupted.
    pub problem: Option<String>,
    definitions: Definitions,
    rank: u32,
    latest: Option<i64>,
    encoded_time: i64,
    /// The earliest time on any rank.
    start_ns: Option<i64>,
    gaps: Gaps,
}

/// Counts what the tracer may have left out.
#[derive(Clone, Copy, Default)]
struct Gaps {
    open_receives: u64,
    exchanges: u64,
    is_in_exchange: bool,
    has_exchanged: bool,
}

impl Gaps {
    #[inline(always)]
    fn note(&mut self, event: Event, exchange: Option<u32>) {
        match event {
            Event::Enter(function, _) => {
                self.is_in_exchange = Some(function) == exchange;
                self.exchanges += u64::from(self.is_in_exchange);
            }
            Event::Post(_) => self.open_receives += 1,
            Event::Receive(_, Some(_), _) | Event::Cancel(_) => {
                self.open_receives = self.open_receives.saturating_sub(1)
            }
            Event::Send(..) | Event::Receive(..) => self.has_exchanged |= self.is_in_exchange,
            _ => {}
        }
    }
}

impl Reading {
    pub fn new(definitions: Definitions) -> Self {
        Self {
            encoded: Vec::new(),
            problem: None,
            definitions,
            rank: 0,
            latest: None,
            encoded_time: 0,
            start_ns: None,
            gaps: Gaps::default(),
        }
    }

    pub fn begin(&mut self, rank: u32) {
        (self.rank, self.latest, self.encoded_time) = (rank, None, 0);
    }

    /// Adds what only the events could tell.
    pub fn complete(&self, outline: &mut Outline) {
        let Gaps { open_receives, exchanges, has_exchanged, .. } = self.gaps;
        outline.start_ns = self.start_ns.unwrap_or(0);
        outline.open_receives = open_receives;
        outline.empty_exchanges = if has_exchanged { 0 } else { exchanges };
    }

    #[inline(always)]
    fn push(&mut self, event: impl FnOnce(&mut Self) -> Result<Option<Event>, String>) -> c_int {
        match event(self) {
            Ok(None) => {}
            Ok(Some(event)) => {
                self.gaps.note(event, self.definitions.exchange);
                spool::encode(event, &mut self.encoded_time, &mut self.encoded);
            }
            Err(problem) => self.problem = Some(problem),
        }
        if self.problem.is_some() { INTERRUPT } else { CONTINUE }
    }

    #[inline(always)]
    fn time(&mut self, ticks: u64) -> Result<i64, String> {
        let ns = self.definitions.ns(ticks).ok_or("they are damaged: a time is out of range")?;
        let latest = self.latest.unwrap_or_else(|| {
            self.start_ns = Some(self.start_ns.map_or(ns, |start| start.min(ns)));
            ns
        });
        if ns < latest - ROUNDING_NS {
            return Err(format!("they are damaged: time goes back from {latest} to {ns} ns"));
        }
        Ok(*self.latest.insert(ns.max(latest)))
    }

    fn group(&self, communicator: u32) -> Result<&Group, String> {
        match self.definitions.group(communicator) {
            Some(Group::Inter) => {
                Err("they use an intercommunicator, which is not supported".into())
            }
            Some(group) => Ok(group),
            None => Err(format!("they use communicator {communicator}, which is undefined")),
        }
    }

    /// A member's rank in the job.
    fn member(&self, group: &Group, member: u32) -> Option<u32> {
        let rank = match group {
            Group::Own | Group::Inter => self.rank.into(),
            Group::Ranks(_, true) => member.into(),
            Group::Ranks(ranks, false) => *ranks.get(member as usize)?,
        };
        (rank < self.definitions.locations.len() as u64).then_some(rank as u32)
    }

    #[inline(always)]
    fn envelope(&self, peer: u32, communicator: u32, tag: u32) -> Result<Option<Envelope>, String> {
        match self.member(self.group(communicator)?, peer) {
            _ if NOBODY.contains(&(peer as i32)) => Ok(None),
            Some(peer) => {
                Ok(Some(Envelope { peer, communicator: self.definitions.id(communicator), tag }))
            }
            None => Err(format!(
                "a message names rank {}, which is not in its communicator",
                peer as i32
            )),
        }
    }

    fn collective(&self, operation: u8, communicator: u32, root: u32) -> Result<Event, String> {
        let group = self.group(communicator)?;
        let size = if let Group::Ranks(ranks, _) = group { ranks.len() as u32 } else { 1 };
        let pattern = match (operation, self.member(group, root)) {
            // Barrier, allgather, alltoall, allreduce, and reduce-scatter in equal blocks.
            (0 | 6 | 8 | 11 | 16, _) => Pattern::Synchronise,
            // Broadcast and scatter.
            (1 | 4 | 5, Some(root)) => Pattern::FromRoot(root),
            // Gather and reduce.
            (2 | 3 | 12, Some(root)) => Pattern::ToRoot(root),
            _ => Pattern::Other,
        };
        Ok(Event::Collective(pattern, self.definitions.id(communicator), size))
    }
}

/// Declares each record's callback, after the arguments that all of them begin with.
macro_rules! callbacks {
    ($($record:literal |$reading:pat_param, $time:pat_param $(, $name:ident: $type:ty)*| $event:expr;)*) => {
        pub(super) fn callbacks() -> Vec<(&'static str, *const c_void)> {
            vec![$({
                extern "C" fn callback(
                    _location: u64, $time: u64, _position: u64, reading: &mut Reading,
                    _attributes: Handle $(, $name: $type)*
                ) -> c_int {
                    reading.push(|$reading| $event)
                }
                ($record, callback as *const c_void)
            }),*]
        }
    };
}

callbacks! {
    "Enter" |reading, time, region: u32| match reading.definitions.functions.get(&region) {
        Some(None) => Ok(None),
        Some(&Some(function)) => Ok(Some(Event::Enter(function, reading.time(time)?))),
        None => Err(format!("they enter region {region}, which is undefined")),
    };
    "Leave" |reading, time, region: u32| {
        let Definitions { has_constructs, functions, .. } = &reading.definitions;
        if *has_constructs && functions.get(&region) == Some(&None) {
            return Ok(None);
        }
        Ok(Some(Event::Leave(reading.time(time)?)))
    };
    "MpiSend" |reading, _, peer: u32, comm: u32, tag: u32, bytes: u64|
        Ok(reading.envelope(peer, comm, tag)?.map(|to| Event::Send(to, None, bytes)));
    "MpiIsend" |reading, _, peer: u32, comm: u32, tag: u32, bytes: u64, request: u64|
        Ok(reading.envelope(peer, comm, tag)?.map(|to| Event::Send(to, Some(request), bytes)));
    "MpiRecv" |reading, _, peer: u32, comm: u32, tag: u32, bytes: u64|
        Ok(reading.envelope(peer, comm, tag)?.map(|from| Event::Receive(from, None, bytes)));
    "MpiIrecv" |reading, _, peer: u32, comm: u32, tag: u32, bytes: u64, request: u64| {
        let receive = |from| Event::Receive(from, Some(request), bytes);
        Ok(Some(reading.envelope(peer, comm, tag)?.map_or(Event::Cancel(request), receive)))
    };
    "MpiIsendComplete" |_, _, request: u64| Ok(Some(Event::SendDone(request)));
    "MpiIrecvRequest" |_, _, request: u64| Ok(Some(Event::Post(request)));
    "MpiRequestCancelled" |_, _, request: u64| Ok(Some(Event::Cancel(request)));
    "MpiCollectiveEnd" |reading, _, operation: u8, comm: u32, root: u32|
        reading.collective(operation, comm, root).map(Some);
}
