//! The compact records of a plain stretch. Each is short for some wide records, which [`Expander`] gives.
//!
//! ```text
//! Stretch  arrival, in ticks              | head: cpu, barrier, shares:4 | thread:20
//!          team:44 | size:15 | shift:5    | ordinal:40 | duration:24
//!  a share offset:24 | duration:24 | context:16 | iterations:48 | cpu:16
//! Exit     exit, in ticks                 | head: cpu
//! Joined   nested:32 | duration:32        | head: cpu, parallel, is_sample:1 | ticks since the exit:23
//! Left     nested:32 | age at arrival:32  | head: cpu, parallel, is_sample:1
//! ```
//!
//! A stretch is sent on arrival, like a wide one, so that the frontier's promise holds. How it ended
//! follows in one slot: `Exit` from its barrier, and on thread 0 then perhaps `Joined`; or on a worker
//! `Left`, if the barrier lasted until the join. These come only directly after their stretch.

use laggard_record::{ContextId, long_stretch_ns};

use crate::clock::ticks_in;
use crate::ring::{Drain, Slot};
use crate::thinning::Sampling;
use crate::wire::{TEAM_BITS, TEAM_MASK, Tag, TeamShape, Wide, has_tag, head};

pub(crate) const MAX_SHARES: usize = 15;
pub(crate) const MAX_SIZE: u32 = (1 << 15) - 1;
/// Some milliseconds. Beside a longer stretch, wide records cost little.
pub(crate) const MAX_TICKS: u64 = (1 << 24) - 1;
pub(crate) const MAX_ITERATIONS: u64 = (1 << 48) - 1;
const MAX_ORDINAL: u64 = (1 << 40) - 1;
const IS_SAMPLE: u32 = 1 << 23;

/// The first two slots of a stretch.
#[derive(Clone, Copy, Default)]
pub(crate) struct Header(pub [Slot; 2]);

impl Header {
    /// From the [`Tag::Arrival`] that it is short for, if that fits.
    #[inline(always)]
    pub fn new(arrival: &Wide, shape: TeamShape, shares: usize) -> Option<Self> {
        let (duration, ordinal) = (arrival.end - arrival.start, arrival.first);
        let fits = duration <= MAX_TICKS && ordinal <= MAX_ORDINAL && shape.size <= MAX_SIZE;
        let low = (shares as u32) << 20 | arrival.thread;
        let kind = shape.size << 5 | shape.shift.map_or(0, |shift| shift + 1);
        fits.then(|| {
            Self([
                head(arrival.end, Tag::Stretch, arrival.cpu, arrival.context, low),
                [arrival.team << 20 | u64::from(kind), ordinal << 24 | duration],
            ])
        })
    }

    /// The stretch that begins `ahead` slots on, if one does.
    #[inline(always)]
    pub fn peek(slots: &Drain, ahead: usize) -> Option<Self> {
        let first = slots.peek(ahead).filter(|&slot| has_tag(slot, Tag::Stretch))?;
        Some(Self([first, slots.peek(ahead + 1)?]))
    }

    /// Equal for the stretches of one slice, if they agree on what it stands for.
    #[inline(always)]
    pub fn slice(self) -> (u64, u64) {
        (self.0[1][0], self.ordinal())
    }

    #[inline(always)]
    pub fn arrived(self) -> u64 {
        self.0[0][0]
    }

    #[inline(always)]
    pub fn started(self) -> u64 {
        self.arrived() - (self.0[1][1] & MAX_TICKS)
    }

    #[inline(always)]
    pub fn thread(self) -> usize {
        self.0[0][1] as usize & 0xf_ffff
    }

    #[inline(always)]
    pub fn shares(self) -> usize {
        self.0[0][1] as usize >> 20 & MAX_SHARES
    }

    #[inline(always)]
    pub fn team(self) -> u64 {
        self.0[1][0] >> 20
    }

    #[inline(always)]
    pub fn size(self) -> u32 {
        self.0[1][0] as u32 >> 5 & MAX_SIZE
    }

    #[inline(always)]
    pub fn shift(self) -> Option<u32> {
        (self.0[1][0] as u32 & 31).checked_sub(1)
    }

    #[inline(always)]
    pub fn ordinal(self) -> u64 {
        self.0[1][1] >> 24
    }

    /// A span of its thread, with its weight, at its barrier.
    fn span(self, tag: Tag) -> Wide {
        let weight = Sampling::of_stretch(self.shift().unwrap_or(0)).to_wire();
        let (thread, team) = (self.thread() as u32, self.team() | weight << TEAM_BITS);
        Wide { tag, thread, team, start: self.arrived(), ..Wide::from_narrow(self.0[0]) }
    }
}

/// `share` is a [`Tag::Loop`] within the limits above.
#[inline(always)]
pub(crate) fn pack_share(share: &Wide, stretch_start: u64) -> Slot {
    let (offset, duration) = (share.start - stretch_start, share.end - share.start);
    [
        offset << 40 | duration << 16 | u64::from(share.context.0),
        share.second << 16 | u64::from(share.cpu),
    ]
}

/// The inverse, but for its thread and team.
#[inline(always)]
pub(crate) fn unpack_share([times, rest]: Slot, stretch_start: u64) -> Wide {
    let start = stretch_start + (times >> 40);
    Wide {
        tag: Tag::Loop,
        context: ContextId(times as u32 & 0xffff),
        cpu: rest as u32 & 0xffff,
        start,
        end: start + (times >> 16 & MAX_TICKS),
        second: rest >> 16,
        ..Wide::default()
    }
}

#[inline(always)]
pub(crate) fn pack_exit(barrier: &Wide) -> Slot {
    head(barrier.end, Tag::Exit, barrier.cpu, barrier.context, 0)
}

/// The end of a thread's part in a parallel region: a `Joined` or a `Left`.
#[derive(Clone, Copy)]
pub(crate) struct Ending(pub Slot);

impl Ending {
    /// From the region's span, if that fits. `since` is the exit, or for a worker the span's own end.
    #[inline(always)]
    pub fn new(tag: Tag, parallel: &Wide, since: u64) -> Option<Self> {
        let (duration, after) = (parallel.end - parallel.start, parallel.end.wrapping_sub(since));
        let fits = (duration | parallel.first) >> 32 == 0 && after < u64::from(IS_SAMPLE);
        let low = after as u32 | if parallel.team > TEAM_MASK { IS_SAMPLE } else { 0 };
        fits.then(|| {
            Self(head(parallel.first << 32 | duration, tag, parallel.cpu, parallel.context, low))
        })
    }

    #[inline(always)]
    pub fn is_sample(self) -> bool {
        self.0[1] as u32 & IS_SAMPLE != 0
    }

    /// The region's span, but for its tag, thread and team.
    #[inline(always)]
    pub fn span(self, since: u64) -> Wide {
        let end = since + u64::from(self.0[1] as u32 & (IS_SAMPLE - 1));
        let (start, first) = (end - (self.0[0] & 0xffff_ffff), self.0[0] >> 32);
        Wide { start, end, first, ..Wide::from_narrow(self.0) }
    }
}

/// Turns one ring's compact records into wide ones.
#[derive(Default)]
pub(crate) struct Expander {
    /// The last stretch, and its exit.
    pub last: (Header, u64),
}

impl Expander {
    pub fn is_compact(slot: Slot) -> bool {
        (Tag::Stretch as u8..=Tag::Left as u8).contains(&((slot[1] >> 24) as u8))
    }

    /// `first` is such a record's, and `slots` has the rest.
    #[inline(never)]
    pub fn expand(&mut self, first: Slot, slots: &mut Drain, mut emit: impl FnMut(&Wide)) {
        if has_tag(first, Tag::Stretch) {
            let header = Header([first, slots.next().unwrap_or_default()]);
            let Wide { thread, team, .. } = header.span(Tag::Loop);
            for share in slots.take(header.shares()) {
                emit(&Wide { thread, team, ..unpack_share(share, header.started()) });
            }
            let shape = TeamShape {
                size: header.size(),
                level: 1,
                outer_thread: None,
                shift: header.shift(),
            };
            let (start, first, second) = (header.started(), header.ordinal(), shape.encode());
            self.last.0 = header;
            return emit(&Wide {
                start,
                first,
                second,
                team: header.team(),
                ..header.span(Tag::Arrival)
            });
        }
        let (header, exit) = self.last;
        let barrier = Wide { cpu: Wide::from_narrow(first).cpu, ..header.span(Tag::Span) };
        if has_tag(first, Tag::Exit) {
            self.last.1 = first[0];
            let is_long = first[0] - barrier.start >= ticks_in(long_stretch_ns(header.size()));
            let team = if is_long { header.team() } else { barrier.team };
            return emit(&Wide { end: first[0], team, ..barrier });
        }
        let ending = Ending(first);
        let (thread, team) =
            (barrier.thread, if ending.is_sample() { barrier.team } else { header.team() });
        if has_tag(first, Tag::Joined) {
            let (tag, second) = (Tag::Join, header.size().into());
            emit(&Wide { tag, thread, team, second, ..ending.span(exit) });
        } else {
            let tag = Tag::UntilJoin;
            emit(&Wide { tag, ..barrier });
            emit(&Wide { tag, thread, team, second: 1, ..ending.span(header.arrived()) });
        }
    }
}
