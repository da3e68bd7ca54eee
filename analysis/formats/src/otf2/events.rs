//! From OTF2's event records to events.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};

use laggard_steps::Envelope;
use rustc_hash::FxHashMap;

use super::definitions::{Definitions, Entry, Thread};
use super::groups::Seen;
use super::library::Handle;
use super::records::pattern;
use crate::spool::{self, COLLECTIVE_BYTES};
use crate::{Event, Membership, Outline, Pattern, Skipped};

const CONTINUE: c_int = 0;
const INTERRUPT: c_int = 1;
/// OTF2 writes times in order, but its clock correction may round one back.
const ROUNDING_NS: i64 = 1000;
/// `MPI_PROC_NULL` in each MPI. EZTrace records messages with it.
const NOBODY: [i32; 2] = [-1, -2];
const MEASUREMENT_OFF: u8 = 2;

type Outcome = Result<Option<Event>, String>;

/// What the callbacks share.
pub(super) struct Reading {
    /// The events that are not in the spool yet, and how many bytes are.
    pub encoded: Vec<u8>,
    pub written: u64,
    /// What is to replace bytes that are, and where.
    pub patches: Vec<(u64, [u8; COLLECTIVE_BYTES])>,
    /// Why reading was interrupted.
    pub problem: Option<String>,
    definitions: Definitions,
    own: Own,
    /// The earliest time on any thread.
    start_ns: Option<i64>,
    skipped: BTreeMap<Skipped, u64>,
    gaps: Gaps,
}

/// What is known of the thread that is being read.
#[derive(Default)]
struct Own {
    location: u64,
    rank: u32,
    is_main: bool,
    latest: Option<i64>,
    encoded_time: i64,
    /// By request, where each open collective is in the spool.
    collectives: FxHashMap<u64, u64>,
    sides: FxHashMap<u32, bool>,
    teams: FxHashMap<u32, Option<Membership>>,
    has_new_team: bool,
}

/// Counts what the tracer may have left out.
#[derive(Clone, Copy, Default)]
struct Gaps {
    posted: u64,
    ended: u64,
    exchanges: u64,
    is_in_exchange: bool,
    has_exchanged: bool,
}

impl Gaps {
    #[inline(always)]
    fn note(&mut self, event: Event) {
        match event {
            Event::Post(_) => self.posted += 1,
            Event::Receive(_, Some(_), _) | Event::Cancel(_) => self.ended += 1,
            Event::Send(..) | Event::Receive(..) => self.has_exchanged |= self.is_in_exchange,
            _ => {}
        }
    }
}

impl Reading {
    pub fn new(definitions: Definitions) -> Self {
        let (encoded, written, patches, problem, own, start_ns, skipped, gaps) = Default::default();
        Self { encoded, written, patches, problem, definitions, own, start_ns, skipped, gaps }
    }

    /// Goes on to the thread with a number.
    pub fn begin(&mut self, number: u32) {
        self.end_thread();
        let Thread { location, process: rank, .. } = self.definitions.threads[number as usize];
        self.own =
            Own { location, rank, is_main: number < self.definitions.processes, ..Own::default() };
    }

    fn end_thread(&mut self) {
        let open = std::mem::take(&mut self.own.collectives).len() as u64;
        *self.skipped.entry(Skipped::OpenCollectives).or_default() += open;
    }

    /// Adds what only the events could tell.
    pub fn complete(mut self, outline: &mut Outline) {
        self.end_thread();
        let Gaps { posted, ended, exchanges, has_exchanged, .. } = self.gaps;
        outline.start_ns = self.start_ns.unwrap_or(0);
        outline.skipped.extend(self.skipped);
        outline.skipped.insert(Skipped::OpenReceives, posted.saturating_sub(ended));
        outline.skipped.insert(Skipped::EmptyExchanges, if has_exchanged { 0 } else { exchanges });
        outline.skipped.retain(|_, count| *count > 0);
    }

    #[inline(always)]
    fn push(&mut self, event: impl FnOnce(&mut Self) -> Outcome) -> c_int {
        match event(self) {
            Ok(None) => {}
            Ok(Some(event)) => {
                self.gaps.note(event);
                spool::encode(event, &mut self.own.encoded_time, &mut self.encoded);
            }
            Err(problem) => self.problem = Some(problem),
        }
        if self.problem.is_some() { INTERRUPT } else { CONTINUE }
    }

    fn skip(&mut self, what: Skipped) -> Outcome {
        *self.skipped.entry(what).or_default() += 1;
        Ok(None)
    }

    fn ns(&self, ticks: u64) -> Result<i64, String> {
        Ok(self.definitions.ns(ticks).ok_or("they are damaged: a time is out of range")?)
    }

    #[inline(always)]
    fn time(&mut self, ticks: u64) -> Result<i64, String> {
        let ns = self.ns(ticks)?;
        let latest = self.own.latest.unwrap_or_else(|| {
            self.start_ns = Some(self.start_ns.map_or(ns, |start| start.min(ns)));
            ns
        });
        if ns < latest - ROUNDING_NS {
            return Err(format!("they are damaged: time goes back from {latest} to {ns} ns"));
        }
        Ok(*self.own.latest.insert(ns.max(latest)))
    }

    #[inline(always)]
    fn enter(&mut self, region: u32, ticks: u64) -> Outcome {
        let entry = self.definitions.regions.get(&region).copied();
        let entry =
            entry.ok_or_else(|| format!("they enter region {region}, which is undefined"))?;
        self.gaps.is_in_exchange = matches!(entry, Entry::Exchange(_));
        self.gaps.exchanges += u64::from(self.gaps.is_in_exchange);
        if matches!(entry, Entry::Parallel(_)) && !std::mem::take(&mut self.own.has_new_team) {
            self.skip(Skipped::Teamless)?;
        }
        Ok(match entry {
            Entry::Function(id) | Entry::Exchange(id) => Some(Event::Enter(id, self.time(ticks)?)),
            Entry::Parallel(id) | Entry::Construct(id) => Some(Event::Open(id, self.time(ticks)?)),
            Entry::Nothing => None,
        })
    }

    #[inline(always)]
    fn leave(&mut self, region: u32, ticks: u64) -> Outcome {
        let Definitions { has_constructs, regions, .. } = &self.definitions;
        Ok(match has_constructs.then(|| regions.get(&region)).flatten() {
            Some(Entry::Nothing) => None,
            Some(Entry::Parallel(_) | Entry::Construct(_)) => Some(Event::Close(self.time(ticks)?)),
            _ => Some(Event::Leave(self.time(ticks)?)),
        })
    }

    /// A communicator, and the rank in the job of the member that an event names.
    #[inline(always)]
    fn among(&mut self, communicator: u32, member: u32) -> Result<(Seen<'_>, Option<u32>), String> {
        let (rank, is_main, ranks) = (self.own.rank, self.own.is_main, self.definitions.ranks);
        if rank >= ranks {
            return Err("they use MPI, in a process that is no rank".into());
        }
        if !is_main {
            self.skip(Skipped::CallsOfThreads)?;
        }
        let seen = self.definitions.groups.seen_by(rank, communicator, &mut self.own.sides);
        let seen = seen
            .ok_or_else(|| format!("they use communicator {communicator}, which is undefined"))?;
        let member = seen.peers.member(member, rank).filter(|it| *it < ranks.into());
        Ok((seen, member.map(|it| it as u32)))
    }

    #[inline(always)]
    fn envelope(
        &mut self,
        peer: u32,
        communicator: u32,
        tag: u32,
    ) -> Result<Option<Envelope>, String> {
        match self.among(communicator, peer)?.1 {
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

    /// Its pattern, communicator and size. Between two groups, a member need not wait for its own.
    fn collective(&mut self, code: u8, id: u32, root: u32) -> Result<(Pattern, u64, u32), String> {
        let (Seen { size, is_inter, .. }, root) = self.among(id, root)?;
        let pattern = if is_inter { Pattern::Other } else { pattern(code, root) };
        Ok((pattern, self.definitions.id(id), size))
    }

    fn begin_collective(&mut self, request: u64) -> Outcome {
        let unknown = Event::Collective(Pattern::Other, 0, 0, Some(request));
        spool::encode(unknown, &mut self.own.encoded_time, &mut self.encoded);
        let at = self.written + (self.encoded.len() - COLLECTIVE_BYTES) as u64;
        match self.own.collectives.insert(request, at) {
            Some(_) => self.skip(Skipped::OpenCollectives),
            None => Ok(None),
        }
    }

    fn end_collective(
        &mut self,
        request: u64,
        (pattern, id, size): (Pattern, u64, u32),
    ) -> Outcome {
        let Some(at) = self.own.collectives.remove(&request) else { return Ok(None) };
        let bytes = spool::collective(pattern, id, size);
        match at.checked_sub(self.written) {
            Some(at) => self.encoded[at as usize..][..COLLECTIVE_BYTES].copy_from_slice(&bytes),
            None => self.patches.push((at, bytes)),
        }
        Ok(Some(Event::SendDone(request)))
    }

    fn team(&mut self, id: u32) -> Outcome {
        let (groups, location) = (&self.definitions.groups, self.own.location);
        let team = *self.own.teams.entry(id).or_insert_with(|| groups.membership(id, location));
        self.own.has_new_team = team.is_some();
        Ok(team.map(Event::Team))
    }
}

/// Declares each record's callback, after the arguments that all of them begin with.
macro_rules! callbacks {
    ($($($record:literal)+ => |$reading:pat_param, $time:pat_param $(, $name:ident: $type:ty)*| $event:expr;)*) => {
        pub(super) fn callbacks() -> Vec<(&'static str, *const c_void)> {
            let mut all = Vec::new();
            $({
                extern "C" fn callback(
                    _location: u64, $time: u64, _position: u64, reading: &mut Reading,
                    _attributes: Handle $(, $name: $type)*
                ) -> c_int {
                    reading.push(|$reading| $event)
                }
                all.extend([$($record),+].map(|record| (record, callback as *const c_void)));
            })*
            all
        }
    };
}

callbacks! {
    "Enter" => |reading, time, region: u32| reading.enter(region, time);
    "Leave" => |reading, time, region: u32| reading.leave(region, time);
    "MpiSend" => |reading, _, peer: u32, comm: u32, tag: u32, bytes: u64|
        Ok(reading.envelope(peer, comm, tag)?.map(|to| Event::Send(to, None, bytes)));
    "MpiIsend" => |reading, _, peer: u32, comm: u32, tag: u32, bytes: u64, request: u64|
        Ok(reading.envelope(peer, comm, tag)?.map(|to| Event::Send(to, Some(request), bytes)));
    "MpiRecv" => |reading, _, peer: u32, comm: u32, tag: u32, bytes: u64|
        Ok(reading.envelope(peer, comm, tag)?.map(|from| Event::Receive(from, None, bytes)));
    "MpiIrecv" => |reading, _, peer: u32, comm: u32, tag: u32, bytes: u64, request: u64| {
        let receive = |from| Event::Receive(from, Some(request), bytes);
        Ok(Some(reading.envelope(peer, comm, tag)?.map_or(Event::Cancel(request), receive)))
    };
    "MpiIsendComplete" => |_, _, request: u64| Ok(Some(Event::SendDone(request)));
    "MpiIrecvRequest" => |_, _, request: u64| Ok(Some(Event::Post(request)));
    "MpiRequestCancelled" => |_, _, request: u64| Ok(Some(Event::Cancel(request)));
    "MpiCollectiveEnd" => |reading, _, code: u8, comm: u32, root: u32| {
        let (pattern, id, size) = reading.collective(code, comm, root)?;
        Ok(Some(Event::Collective(pattern, id, size, None)))
    };
    "NonBlockingCollectiveRequest" => |reading, _, request: u64| reading.begin_collective(request);
    "NonBlockingCollectiveComplete" =>
        |reading, _, code: u8, comm: u32, root: u32, _sent: u64, _received: u64, request: u64| {
            let collective = reading.collective(code, comm, root)?;
            reading.end_collective(request, collective)
        };
    "ThreadTeamBegin" => |reading, _, team: u32| reading.team(team);
    "BufferFlush" => |reading, time, stop: u64| {
        let start = reading.time(time)?;
        Ok(Some(Event::Flush(start, reading.ns(stop)?.max(start))))
    };
    "MeasurementOnOff" => |reading, _, mode: u8|
        if mode == MEASUREMENT_OFF { reading.skip(Skipped::Pauses) } else { Ok(None) };
    "RmaPut" "RmaGet" "RmaAtomic" "RmaGroupSync" "RmaRequestLock" "RmaCollectiveEnd" =>
        |reading, _| reading.skip(Skipped::OneSided);
    "ThreadTaskCreate" "OmpTaskCreate" => |reading, _| reading.skip(Skipped::Tasks);
    "ThreadAcquireLock" "OmpAcquireLock" "ThreadWait" =>
        |reading, _| reading.skip(Skipped::ThreadWaits);
    "CallingContextEnter" "CallingContextSample" =>
        |reading, _| reading.skip(Skipped::CallingContexts);
}
