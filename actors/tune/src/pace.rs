//! When to read ahead of one descriptor, and how far.
//!
//! A few reads are watched. If they are slow and evenly spaced, the next are announced to the kernel, for as
//! long as that makes them faster. Otherwise it rests, each time for twice as long.
//!
//! If they are slow and sequential, a [`Stream`] takes over.

use std::ops::Range;

use crate::stream::{Step, Stream};

const WATCHED: u64 = 6;
/// Reads with no more than this between them are sequential to the kernel.
const PAGE: u64 = 4096;
/// A read that is faster came from memory.
const SLOW_NS: u64 = 20_000;
/// So many reads are judged together. They must take less than that share of their time before, in percent.
const JUDGED: u64 = 32;
const HELPS: u64 = 90;
/// After so many it is watched again, since the file may have come into memory.
const LONGEST_TRIAL: u64 = 4096;
const LEAST_REST: u32 = 16;
const MOST_REST: u32 = 8192;
/// The most that is announced at once. Of a longer read only the start is, which the kernel goes on from.
pub const BYTES_AHEAD: u64 = 8 << 20;
const MOST_AHEAD: u64 = 32;

#[derive(Clone, Copy)]
pub struct Read {
    pub offset: u64,
    pub bytes: u64,
    /// With that of the advice before it.
    pub time_ns: u64,
}

/// Some reads that were read ahead of, and the time that this saved or lost.
#[derive(Clone, Copy)]
pub struct Judged {
    pub reads: u64,
    pub saved_ns: i64,
}

impl Judged {
    /// From a read's time before, and now.
    pub fn of(reads: u64, before_ns: u64, mean_ns: u64) -> Self {
        Self { reads, saved_ns: (before_ns as i64 - mean_ns as i64) * reads as i64 }
    }
}

pub fn helps(before_ns: u64, mean_ns: u64) -> bool {
    mean_ns * 100 < before_ns * HELPS
}

/// How far the kernel reads ahead of sequential reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Window {
    Usual,
    Wide,
}

/// What follows a read.
#[derive(Default)]
pub struct Next {
    /// Which of the coming reads to announce, from 1 for the next.
    pub ahead: Range<u64>,
    /// From one to the next.
    pub stride: i64,
    pub window: Option<Window>,
    pub judged: Option<Judged>,
    /// The reads to leave alone.
    pub rest: u32,
}

pub struct Pace {
    last: Option<Read>,
    stride: i64,
    /// The reads since the last judgement, of those the ones that kept a stride or were sequential, and their time.
    reads: u64,
    regular: u64,
    sequential: u64,
    time_ns: u64,
    /// While reading ahead: a read's time before that, and the reads since.
    trial: Option<(u64, u64)>,
    /// How many of the coming reads have been announced.
    announced: u64,
    stream: Option<Stream>,
    rest: u32,
}

impl Pace {
    pub const NEW: Self = Self {
        last: None,
        stride: 0,
        reads: 0,
        regular: 0,
        sequential: 0,
        time_ns: 0,
        trial: None,
        announced: 0,
        stream: None,
        rest: LEAST_REST,
    };

    pub fn after(&mut self, read: Read) -> Next {
        let last = self.last.replace(read);
        let stride = last.map_or(0, |last| read.offset.wrapping_sub(last.offset) as i64);
        let is_sequential =
            last.is_none_or(|last| (1..=(last.bytes + PAGE) as i64).contains(&stride));
        if let Some(stream) = &mut self.stream {
            return match is_sequential.then(|| stream.after(read)) {
                None => self.back_off(None),
                Some(Step::Watch) => Next::default(),
                Some(Step::Widen) => Next { window: Some(Window::Wide), ..Next::default() },
                Some(Step::Keep { judged, rest }) => {
                    (self.last, self.rest) = (None, LEAST_REST);
                    Next { judged: Some(judged), rest, ..Next::default() }
                }
                Some(Step::Stop(judged)) => self.back_off(Some(judged)),
            };
        }
        let is_regular =
            std::mem::replace(&mut self.stride, stride) == stride && stride != 0 && !is_sequential;
        self.announced = if is_regular { self.announced.saturating_sub(1) } else { 0 };
        (self.reads, self.time_ns) = (self.reads + 1, self.time_ns + read.time_ns);
        self.regular += u64::from(is_regular);
        self.sequential += u64::from(is_sequential);

        let mut next = match self.trial {
            None if self.reads == WATCHED => self.judge_watched(),
            Some(trial) if self.reads == JUDGED => self.judge_trial(trial),
            _ => Next::default(),
        };
        let most = (BYTES_AHEAD / read.bytes.max(1)).clamp(2, MOST_AHEAD);
        // Advice is given in batches, which the disk takes faster. A short run of reads gets little.
        if self.trial.is_some() && is_regular && self.announced <= most / 2 {
            let until = (2 * self.announced + 4).min(most);
            (next.ahead, next.stride) = (self.announced + 1..until + 1, stride);
            self.announced = until;
        }
        next
    }

    /// Ends a count of reads, and returns their mean time.
    fn take_mean_ns(&mut self) -> u64 {
        (self.regular, self.sequential) = (0, 0);
        std::mem::take(&mut self.time_ns) / std::mem::take(&mut self.reads)
    }

    fn judge_watched(&mut self) -> Next {
        let (regular, sequential, mean_ns) = (self.regular, self.sequential, self.take_mean_ns());
        if sequential == WATCHED && mean_ns >= SLOW_NS {
            self.stream = Some(Stream::default());
            return Next::default();
        }
        // It takes two reads to learn a stride, and a third to see it kept.
        if regular + 2 < WATCHED || mean_ns < SLOW_NS {
            return self.back_off(None);
        }
        self.trial = Some((mean_ns, 0));
        Next::default()
    }

    fn judge_trial(&mut self, (before_ns, so_far): (u64, u64)) -> Next {
        let mean_ns = self.take_mean_ns();
        let judged = Some(Judged::of(JUDGED, before_ns, mean_ns));
        if !helps(before_ns, mean_ns) {
            return self.back_off(judged);
        }
        self.rest = LEAST_REST;
        self.trial = Some((before_ns, so_far + JUDGED));
        // Those that have been announced would look fast.
        let rest = if so_far >= LONGEST_TRIAL { MOST_AHEAD as u32 } else { 0 };
        if rest > 0 {
            *self = Self::NEW;
        }
        Next { judged, rest, ..Next::default() }
    }

    pub fn back_off(&mut self, judged: Option<Judged>) -> Next {
        let (rest, was_wide) = (self.rest, self.stream.as_ref().is_some_and(Stream::is_widened));
        *self = Self { rest: (2 * rest).min(MOST_REST), ..Self::NEW };
        Next { window: was_wide.then_some(Window::Usual), judged, rest, ..Next::default() }
    }
}
