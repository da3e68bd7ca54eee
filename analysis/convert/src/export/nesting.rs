//! A process's spans and MPI calls as entries and exits, thread by thread and in order of time.
//!
//! They are stored as they end, with all threads mixed, so they are sorted first.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use laggard_dump::tables::{CALL_GAPS, COMMUNICATIONS, SPANS};
use laggard_progress::Progress;
use laggard_record::{Communication, ContextId, Kind, Operation, RankId, TimelineId};
use laggard_run::ranks::Calls;
use rustc_hash::FxHashMap;

use super::sorter::{Sorted, Sorter};
use super::source::{Name, Source};

/// Times are on the process's own clock, and never decrease within a thread.
pub enum Step<'a> {
    /// What follows is on another thread, which is called this.
    Thread {
        timeline: u32,
        name: String,
    },
    /// A region ended since the last call, and has no span.
    Untraced(u64),
    /// With a call's rows, in which only the columns of its operation are set.
    Enter(ContextId, u64, &'a [Communication]),
    Leave(ContextId, u64, &'a [Communication]),
}

/// Timeline, start, and the complements of the end and of `place:44 | context:20`. Of two spans
/// with the same times, the later is around the earlier.
type SpanRecord = [u64; 4];
/// Timeline, start, the call's place, the row's place, end, `context:32 | flag:1 | operation:8`,
/// and then five optional columns, each plus one.
type CallRecord = [u64; 11];
const CONTEXT_BITS: u32 = 20;

struct Frame {
    context: ContextId,
    end_ns: u64,
    rows: Vec<Communication>,
}

/// A process's spans and calls, sorted.
pub struct Timelines {
    /// Names the process in the progress line.
    which: String,
    spans: Sorted<4>,
    calls: Sorted<11>,
    /// The first OpenMP thread number of each timeline that has one.
    numbers: BTreeMap<u32, u32>,
}

/// `see` gets every row of the calls as it is read, which saves others from decoding them again.
/// `lanes` has the timelines that are taken for another.
pub fn sort(
    source: &mut Source,
    process: &str,
    names: &[(Name, Option<ContextId>)],
    lanes: &FxHashMap<TimelineId, TimelineId>,
    see: impl FnMut(&Communication) -> Result<()>,
) -> Result<Timelines> {
    source.begun += 1;
    let which = format!("process {} of {}", source.begun, source.run.processes().len());
    let _sorting = Progress::start(format!("sorting {which}"), None);
    let lane = |timeline| lanes.get(&timeline).copied().unwrap_or(timeline);
    let (calls, last_call_ns) = sort_calls(source, process, names.len(), lane, see)?;
    let (spans, numbers) = sort_spans(source, process, names, lane, last_call_ns)?;
    Ok(Timelines { which, spans, calls, numbers })
}

pub fn walk(
    source: &Source,
    Timelines { which, mut spans, mut calls, numbers }: Timelines,
    names: &[(Name, Option<ContextId>)],
    mut visit: impl FnMut(Step) -> Result<()>,
) -> Result<()> {
    let progress = Progress::start(format!("writing {which}"), Some(spans.count() + calls.count()));
    let (mut stack, mut thread, mut has_left_region) = (Vec::<Frame>::new(), None, false);
    loop {
        source.draft.check_signals()?;
        let next = take(&mut spans, &mut calls)?;
        let is_elsewhere = next.as_ref().map(|(timeline, ..)| *timeline) != thread;
        let start_ns = next.as_ref().filter(|_| !is_elsewhere).map_or(u64::MAX, |it| it.1);
        // A run of polls is as long as they were together, and gives way to what came between them.
        if let Some(top) = stack.last_mut().filter(|top| is_poll(&top.rows)) {
            top.end_ns = top.end_ns.min(start_ns);
        }
        while let Some(top) = stack.pop_if(|top| top.end_ns <= start_ns) {
            has_left_region |= names[top.context.index()].0.kind == Kind::Region;
            visit(Step::Leave(top.context, top.end_ns, &top.rows))?;
        }
        let Some((timeline, start_ns, mut frame)) = next else { return Ok(()) };
        progress.advance(frame.rows.len().max(1) as u64);
        if is_elsewhere {
            thread = Some(timeline);
            let name = match numbers.get(&timeline) {
                Some(number) => format!("OpenMP thread {number}"),
                None => format!("thread {timeline}"),
            };
            visit(Step::Thread { timeline, name })?;
        }
        if let Some(call) = frame.rows.first()
            && !std::mem::take(&mut has_left_region)
            && call.follows_region
        {
            visit(Step::Untraced(start_ns))?;
        }
        frame.end_ns = frame.end_ns.min(stack.last().map_or(u64::MAX, |outer| outer.end_ns));
        visit(Step::Enter(frame.context, start_ns, &frame.rows))?;
        stack.push(frame);
    }
}

fn is_poll(rows: &[Communication]) -> bool {
    rows.first().is_some_and(|row| row.operation == Operation::Poll)
}

/// The next span or call, with its timeline and start.
fn take(spans: &mut Sorted<4>, calls: &mut Sorted<11>) -> Result<Option<(u32, u64, Frame)>> {
    let call = calls.peek().copied();
    if spans.peek().is_some_and(|span| call.is_none_or(|call| span[..2] <= call[..2])) {
        return Ok(spans.pop()?.map(|[timeline, start_ns, end, rest]| {
            let context = ContextId(!rest as u32 & ((1 << CONTEXT_BITS) - 1));
            (timeline as u32, start_ns, Frame { context, end_ns: !end, rows: Vec::new() })
        }));
    }
    let Some(first @ [timeline, start_ns, _, _, end_ns, what, ..]) = call else { return Ok(None) };
    let mut rows = Vec::new();
    while calls.peek().is_some_and(|row| row[..3] == first[..3]) {
        rows.extend(calls.pop()?.map(decode));
    }
    let frame = Frame { context: ContextId((what >> 9) as u32), end_ns, rows };
    Ok(Some((timeline as u32, start_ns, frame)))
}

fn encode(call: u64, place: u64, row: &Communication) -> CallRecord {
    let duration_ns = row.inside_ns.unwrap_or(row.duration_ns).min(row.duration_ns);
    let what =
        u64::from(row.context.0) << 9 | u64::from(row.follows_region) << 8 | row.operation as u64;
    let optional =
        [row.communicator, row.peer.map(|it| it.0.into()), row.tag, row.bytes, row.request];
    let [a, b, c, d, e] = optional.map(|value| value.map_or(0, |known| known.wrapping_add(1)));
    let (timeline, end_ns) = (row.timeline.0.into(), row.start_ns + duration_ns);
    [timeline, row.start_ns, call, place, end_ns, what, a, b, c, d, e]
}

fn decode([_, _, _, _, _, what, optional @ ..]: CallRecord) -> Communication {
    let [communicator, peer, tag, bytes, request] = optional.map(|word| word.checked_sub(1));
    Communication {
        operation: Operation::ALL[what as usize & 0xff],
        follows_region: what >> 8 & 1 == 1,
        peer: peer.map(|rank| RankId(rank as u32)),
        communicator,
        tag,
        bytes,
        request,
        ..Communication::default()
    }
}

/// Also returns when the last one ended.
fn sort_calls(
    source: &Source,
    process: &str,
    contexts: usize,
    lane: impl Fn(TimelineId) -> TimelineId,
    mut see: impl FnMut(&Communication) -> Result<()>,
) -> Result<(Sorted<11>, u64)> {
    let mut calls = Calls::new(process, 1);
    let mut sorter = Sorter::new(source.draft.path());
    let (mut number, mut last_ns) = (0, 0);
    while let Some(rows) = calls.next(source.run)? {
        source.draft.check_signals()?;
        if rows.iter().any(|row| row.context.index() >= contexts) {
            // A process that is still running may have named more since its names were read.
            let unnamed = source.run.damaged(&COMMUNICATIONS, process, "a call has no name");
            ensure!(!source.run.has_finished(process), unnamed);
            break;
        }
        rows.iter().try_for_each(&mut see)?;
        let is_own = |row: &&Communication| !row.operation.is_part() && row.lost.is_none();
        for (place, row) in (0..).zip(rows.iter().filter(is_own)) {
            sorter.push(encode(
                number,
                place,
                &Communication { timeline: lane(row.timeline), ..*row },
            ))?;
            last_ns = last_ns.max(row.end_ns());
        }
        number += 1;
    }
    Ok((sorter.finish()?, last_ns))
}

/// Also returns the first OpenMP thread number of each timeline that has one.
fn sort_spans(
    source: &mut Source,
    process: &str,
    names: &[(Name, Option<ContextId>)],
    lane: impl Fn(TimelineId) -> TimelineId,
    last_call_ns: u64,
) -> Result<(Sorted<4>, BTreeMap<u32, u32>)> {
    let (row, _) = source.run.process(process)?;
    let (mut sorter, mut numbers) = (Sorter::new(source.draft.path()), BTreeMap::new());
    for (place, span) in (0u64..).zip(source.run.rows(&SPANS, process)?) {
        source.draft.check_signals()?;
        let mut span = span?;
        span.timeline = lane(span.timeline);
        let Some((name, _)) = names.get(span.context.index()) else {
            let unnamed = source.run.damaged(&SPANS, process, "a span has no name");
            ensure!(!source.run.has_finished(process), unnamed);
            continue;
        };
        // Locks are held across other spans' ends, and a call's rows say more than its span.
        if name.kind == Kind::Lock || (name.kind == Kind::Mpi && span.start_ns <= last_call_ns) {
            continue;
        }
        if span.team.is_some() {
            numbers.entry(span.timeline.0).or_insert(span.thread);
        }
        let rest = place << CONTEXT_BITS | u64::from(span.context.0);
        let record: SpanRecord = [span.timeline.0.into(), span.start_ns, !span.end_ns(), !rest];
        sorter.push(record)?;
    }
    let lacks = [
        (
            !source.run.has(&SPANS, process) && names.len() > 1,
            "a process has no trace, as in summary mode, so only its MPI calls are exported",
        ),
        (
            row.kept_spans.is_some(),
            "recording was triggered, so only the spans around anomalies were kept",
        ),
        (row.traced_ns.is_some(), "a process's trace reached its size limit, and ends early"),
        (row.communicated_ns.is_some(), "a rank stopped recording its messages early"),
        (
            source.run.has(&CALL_GAPS, process),
            "a rank kept its messages only in windows of the run",
        ),
        (row.dropped > 0 || row.unwritten > 0, "records were lost, so the timelines have gaps"),
    ];
    lacks.into_iter().filter(|(applies, _)| *applies).for_each(|(_, text)| source.warn(text));
    Ok((sorter.finish()?, numbers))
}
