//! Drains rings side by side, so that a team's plain stretches come out as whole slices.
//!
//! Each ring is drained up to its next plain stretch. If every member of the earliest such slice is
//! then at the head of a ring, those rings are decoded together, for as long as they agree. If not,
//! its stretches become ordinary records. Nothing waits outside the rings, so each thread's order is
//! kept whichever happens.

use laggard_record::{Join, PlainSlice, PlainSlices, Share, Stretch, TeamId, long_stretch_ns};

use super::wire::{Ending, Header, unpack_share};
use crate::clock::Clock;
use crate::cpu::known_cpu;
use crate::joins::Joins;
use crate::reader::{Reader, Sink};
use crate::ring::Drain;
use crate::wire::{Tag, Wide, has_tag};

/// A batch has about this many stretches, which stay in the cache; but enough slices to be worth a
/// visit to each ring.
const BATCH_STRETCHES: usize = 512;
const FEWEST_SLICES: usize = 32;
/// The steps of one turn, after which the operators get to release what they hold.
const TURN: usize = 32;

/// Reads the rings of a process. It is reused, to keep its memory.
#[derive(Default)]
pub struct Zipper {
    batch: PlainSlices,
    /// For each slice of the batch: what its stretches have in common, and thread 0's with its exit.
    primaries: Vec<(Header, u64)>,
    /// For each stretch, the slots of its ring up to its end.
    ends: Vec<u32>,
    /// The readers that are at the earliest slice, with their thread numbers.
    members: Vec<(usize, usize)>,
}

impl Zipper {
    /// Delivers some records, and takes out of `behind` the readers that have none left from before
    /// `until_ns`.
    #[inline]
    pub fn turn(
        &mut self,
        behind: &mut Vec<&mut Reader>,
        until_ns: u64,
        clock: &Clock,
        joins: &mut Joins,
        sink: &mut impl Sink,
    ) {
        if !sink.takes_plain() {
            return behind.retain_mut(|it| it.drain(clock, joins, sink) && it.last_ns() < until_ns);
        }
        for _ in 0..TURN {
            behind
                .retain_mut(|it| it.drain_to_plain(clock, joins, sink) && it.last_ns() < until_ns);
            let earliest = behind.iter().min_by_key(|reader| reader.last_ns());
            let Some(header) = earliest.and_then(|reader| reader.next_plain) else { return };
            // A ring that is busy with other records may still hold a slice that comes first.
            let others = behind.iter().filter(|reader| reader.next_plain.is_none());
            let limit_ns = others.map(|reader| reader.last_ns()).fold(until_ns, u64::min);
            if limit_ns < until_ns && limit_ns < clock.ns(header.arrived()) + CATCH_UP_NS {
                return;
            }
            if self.gather(behind, header) && self.zip(behind, limit_ns, clock) {
                joins.settle(sink);
                sink.plain(&mut self.batch);
            } else {
                self.members.iter().for_each(|&(_, at)| behind[at].expand_next(clock, joins, sink));
            }
        }
    }

    /// Finds the readers that are at this stretch's slice. Returns whether that is all its members.
    fn gather(&mut self, readers: &[&mut Reader], header: Header) -> bool {
        self.members.clear();
        self.members.extend(readers.iter().enumerate().filter_map(|(at, reader)| {
            let own = reader.next_plain.filter(|own| own.slice() == header.slice())?;
            Some((own.thread(), at))
        }));
        self.members.sort_unstable();
        self.members.iter().map(|&(thread, _)| thread).eq(0..header.size() as usize)
    }

    /// Moves to the batch the members' slices that ended before `limit_ns`. Returns whether any did.
    #[inline(never)]
    fn zip(&mut self, readers: &mut [&mut Reader], limit_ns: u64, clock: &Clock) -> bool {
        let size = self.members.len();
        let most = (BATCH_STRETCHES / size).max(FEWEST_SLICES);
        if self.ends.len() < most * size {
            self.ends.resize(most * size, 0);
            self.batch.stretches.resize(most * size, Stretch::default());
        }
        self.batch.shares.clear();
        self.batch.causes.clear();
        self.batch.slices.clear();
        self.primaries.clear();
        self.read_primary(&readers[self.members[0].1].slots(), most, limit_ns, clock);
        for thread in 1..size {
            let count = self.read_worker(&readers[self.members[thread].1].slots(), thread, clock);
            self.batch.slices.truncate(count);
        }
        let Some(last) = self.batch.slices.len().checked_sub(1) else { return false };
        self.batch.timelines.clear();
        for &(thread, at) in &self.members {
            let (reader, place) = (&mut *readers[at], last * size + thread);
            self.batch.timelines.push(reader.thread().timeline);
            reader.pass_over(self.ends[place] as usize, &self.batch.stretches[place]);
        }
        // Its join may have yet to come.
        readers[self.members[0].1].expander.last = self.primaries[last];
        true
    }

    #[inline(always)]
    fn read_primary(&mut self, slots: &Drain, most: usize, limit_ns: u64, clock: &Clock) {
        let (size, mut at) = (self.members.len(), 0);
        let long_ns = long_stretch_ns(size as u32);
        for place in (0..most * size).step_by(size) {
            let is_next = |it: &Header| it.thread() == 0 && it.size() as usize == size;
            let Some(header) = Header::peek(slots, at).filter(is_next) else { return };
            let Some(team) = TeamId::new(header.team()) else { return };
            let stretch = &mut self.batch.stretches[place];
            at = read_stretch(slots, at, header, clock, stretch, &mut self.batch.shares);
            let Some(exit) = slots.peek(at).filter(|&slot| has_tag(slot, Tag::Exit)) else {
                return;
            };
            stretch.exit_ns = clock.ns(exit[0]).max(stretch.arrival_ns);
            stretch.exit_cpu = known_cpu(Wide::from_narrow(exit).cpu);
            if stretch.exit_ns >= limit_ns {
                return;
            }
            let joined = slots.peek(at + 1).filter(|&slot| has_tag(slot, Tag::Joined)).map(Ending);
            at += 1 + usize::from(joined.is_some());
            let join = joined.map(|joined| {
                let Wide { context, cpu, start, end, first, .. } = joined.span(exit[0]);
                let end_ns = clock.ns(end);
                stretch.entered_ns = clock.ns(start);
                stretch.nested_ns = clock.duration_ns(first).min(end_ns - stretch.entered_ns);
                Join { context, end_ns, cpu: known_cpu(cpu), is_sample: joined.is_sample() }
            });
            let is_long = stretch.exit_ns - stretch.start_ns >= long_ns;
            let stands_for = header.shift().map(|shift| if is_long { 1 } else { 1 << shift });
            self.batch.slices.push(PlainSlice {
                team,
                ordinal: header.ordinal(),
                stands_for,
                join,
            });
            self.primaries.push((header, exit[0]));
            self.ends[place] = at as u32;
        }
    }

    /// Returns how many of thread 0's slices it is in.
    #[inline(always)]
    fn read_worker(&mut self, slots: &Drain, thread: usize, clock: &Clock) -> usize {
        let (size, mut at) = (self.members.len(), 0);
        let PlainSlices { slices, stretches, shares, .. } = &mut self.batch;
        for (count, (slice, (primary, _))) in slices.iter().zip(&self.primaries).enumerate() {
            let is_next = |it: &Header| it.thread() == thread && it.slice() == primary.slice();
            let Some(header) = Header::peek(slots, at).filter(is_next) else { return count };
            let stretch = &mut stretches[count * size + thread];
            at = read_stretch(slots, at, header, clock, stretch, shares);
            let expected = if slice.join.is_some() { Tag::Left } else { Tag::Exit };
            let Some(end) = slots.peek(at).filter(|&slot| has_tag(slot, expected)) else {
                return count;
            };
            stretch.exit_cpu = known_cpu(Wide::from_narrow(end).cpu);
            match slice.join {
                None => stretch.exit_ns = clock.ns(end[0]).max(stretch.arrival_ns),
                Some(Join { end_ns, .. }) => {
                    let Wide { start, first, .. } = Ending(end).span(header.arrived());
                    (stretch.exit_ns, stretch.entered_ns) =
                        (end_ns.max(stretch.arrival_ns), clock.ns(start));
                    let before_ns =
                        clock.duration_ns(first).min(stretch.arrival_ns - stretch.entered_ns);
                    stretch.nested_ns = before_ns + (stretch.exit_ns - stretch.arrival_ns);
                }
            }
            at += 1;
            self.ends[count * size + thread] = at as u32;
        }
        slices.len()
    }
}

/// Other rings are drained this far past a slice before it is zipped, so that its exit is covered.
const CATCH_UP_NS: u64 = 100_000;

/// Decodes the stretch at `at`, up to its arrival. Returns the place after it.
#[inline(always)]
fn read_stretch(
    slots: &Drain,
    at: usize,
    header: Header,
    clock: &Clock,
    stretch: &mut Stretch,
    shares: &mut Vec<Share>,
) -> usize {
    slots.prefetch(at);
    let (started, first_share, end) =
        (header.started(), shares.len() as u32, at + 2 + header.shares());
    for slot in (at + 2..end).map_while(|at| slots.peek(at)) {
        let Wide { context, cpu, start, end, second: iterations, .. } = unpack_share(slot, started);
        let (start_ns, duration_ns) = clock.period_ns(end, (end - start) as u32);
        shares.push(Share { context, cpu: known_cpu(cpu), start_ns, duration_ns, iterations });
    }
    let Wide { context, cpu, end: arrived, .. } = Wide::from_narrow(header.0[0]);
    let (start_ns, work_ns) = clock.period_ns(arrived, (arrived - started) as u32);
    (stretch.start_ns, stretch.arrival_ns) = (start_ns, start_ns + work_ns);
    (stretch.barrier, stretch.cpu) = (context, known_cpu(cpu));
    (stretch.shares, stretch.causes) = ((first_share, shares.len() as u32), 0);
    end
}
