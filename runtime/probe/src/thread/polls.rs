//! Runs of tests and probes that find nothing. One record for each would flood the ring.
//!
//! With a budget, close polls are not all timed either. After one that was, the adapter gets a
//! [`PollAllowance`] for a pseudo-random number more, which it only counts. They are taken to have
//! kept the pace of those before. The allowance ends at the kernel's next tick, and the adapter sees
//! whether that came inside a poll or between two, which tells a long poll from computation.

use laggard_record::{ContextId, Kind, Operation, PollAllowance, Seen, Transfer};

use super::ThreadRecorder;
use super::outbox::Priority;
use crate::clock::ticks;
use crate::coarse_clock;
use crate::contexts::ContextKey;
use crate::wire::{Tag, Wide};

/// A run of polls is recorded after this many ticks, about 0.1 s, so that a hang shows.
const LONGEST_RUN: u64 = 1 << 28;
/// About what it costs to time a poll, in ticks.
const TIMING_COST: f64 = 200.0;
/// The part of the budget that timing polls may take.
const SHARE_OF_BUDGET: f64 = 0.25;
/// The first polls of a run are all timed, to learn its pace.
const ALWAYS_TIMED: u64 = 8;
const MOST_UNTIMED: u64 = 1024;
/// A poll of this many ticks, about 0.1 ms, is long. More may follow, and those between two of the
/// kernel's ticks would be missed, so all are timed for `VIGILANCE` times its length.
const LONG_POLL: u64 = 1 << 18;
const VIGILANCE: u64 = 32;

/// The polls of one site in a run.
#[derive(Clone, Copy)]
struct Site {
    context: ContextId,
    key: u64,
    start: u64,
    count: u64,
    inside: u64,
    /// The length of a poll, as a moving mean that an outlier hardly moves.
    usual: u64,
}

/// The run that is not recorded yet.
#[derive(Default)]
pub(super) struct Polls {
    sites: Vec<Site>,
    around: ContextId,
    count: u64,
    /// The end of the last timed poll, and the count then.
    last_timed: (u64, u64),
    pub allowance: Option<&'static PollAllowance>,
    /// While the allowance is granted, the ticks from one poll to the next. Otherwise 0.
    pace: u64,
    /// The mean ticks between timed polls that the budget asks for. 0 without one.
    interval: u64,
    all_timed_until: u64,
    random: u64,
}

impl Polls {
    pub fn new(budget: Option<f64>) -> Self {
        let interval = budget.map_or(0.0, |budget| TIMING_COST / (budget * SHARE_OF_BUDGET));
        Self { interval: (interval as u64).min(LONG_POLL), ..Self::default() }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }

    /// Takes note of any call but an empty poll.
    #[inline]
    pub fn note_success(&mut self, span: &Wide, key: u64) {
        if self.sites.iter().any(|site| site.key == key) {
            self.note_length(span);
        }
    }

    #[inline]
    fn note_length(&mut self, &Wide { start, end, .. }: &Wide) {
        if end - start >= LONG_POLL {
            self.all_timed_until = end + ((end - start) * VIGILANCE).min(LONGEST_RUN);
        }
    }

    /// Evenly from 0 to twice `mean`: a fixed stride could fall in step with the program.
    fn draw(&mut self, mean: u64) -> u64 {
        self.random = self.random.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        ((self.random >> 32) * (2 * mean + 1)) >> 32
    }
}

impl ThreadRecorder {
    /// Adds a poll that was timed. `key` is its site's in an allowance.
    #[inline]
    pub(super) fn add_poll(&mut self, span: &Wide, key: u64) {
        let known = self.polls.sites.iter().position(|site| site.context == span.context);
        let at = known.unwrap_or_else(|| self.add_poll_site(span, key));
        let (polls, length) = (&mut self.polls, span.end - span.start);
        let site = &mut polls.sites[at];
        (site.count, site.inside, polls.count) =
            (site.count + 1, site.inside + length, polls.count + 1);
        site.usual = match site.count {
            ..=ALWAYS_TIMED => site.usual.min(length),
            _ => (7 * site.usual + length.min(2 * site.usual + 8)) / 8,
        };
        self.calls.last_end = span.end;
        let age = span.end.saturating_sub(polls.sites[0].start);
        if age > LONGEST_RUN {
            self.end_polls();
        } else if polls.interval > 0 {
            polls.note_length(span);
            let last_timed = std::mem::replace(&mut polls.last_timed, (span.end, polls.count));
            if polls.count >= ALWAYS_TIMED && span.end >= polls.all_timed_until {
                self.grant_untimed_polls(age, last_timed);
            }
        }
    }

    #[cold]
    fn add_poll_site(&mut self, &Wide { context, start, .. }: &Wide, key: u64) -> usize {
        let _errno = crate::KeepErrno::default();
        if self.polls.sites.len() == PollAllowance::SITES {
            self.end_polls();
        }
        if self.polls.is_empty() {
            self.polls.around = self.close_stretch(start);
        }
        self.polls.sites.push(Site { context, key, start, count: 0, inside: 0, usual: LONG_POLL });
        self.polls.sites.len() - 1
    }

    fn grant_untimed_polls(&mut self, age: u64, (since, count_then): (u64, u64)) {
        let (polls, stack) = (&mut self.polls, &*self.stack);
        let top = stack.top();
        // An observer must see every call.
        let Some(allowance) = polls.allowance.filter(|_| self.observer.is_none()) else { return };
        let pace = self.calls.last_end.saturating_sub(since) / (polls.count - count_then).max(1);
        // Bursts of polls between computation are close, but not on the whole.
        let mean = polls.interval / pace.max(age / polls.count).max(1);
        // A region that is newer than the last timed poll will soon be left.
        if mean == 0 || top.start() > since {
            return;
        }
        let Some(clock) = coarse_clock::words() else { return polls.interval = 0 };
        // One site has several contexts if it is reached through several regions.
        for (at, [key, _]) in allowance.sites.iter().enumerate() {
            let is_here = |site: &&Site| {
                let child = ContextKey::new(top.context(), Kind::Mpi, site.key);
                self.contexts.recent(child) == Some(site.context)
            };
            key.set(polls.sites.get(at).filter(is_here).map_or(0, |site| site.key));
        }
        allowance.tick.set(Seen(clock, PollAllowance::tick_of(clock)));
        allowance.depth.set(Seen(&stack.depth, stack.depth() as u64));
        allowance.start.set(Seen(&top.start, top.start()));
        allowance.left.set(polls.draw(mean.min(8 * polls.count).min(MOST_UNTIMED / 2)));
        polls.pace = pace.max(1);
    }

    /// Ends the allowance, if there is one, and adds the polls that were made under it.
    #[inline(always)]
    pub(super) fn count_untimed_polls(&mut self, now: u64) {
        if self.polls.pace > 0 {
            self.end_allowance(now);
        }
    }

    #[inline(never)]
    fn end_allowance(&mut self, now: u64) {
        let (polls, stack, since) = (&mut self.polls, &*self.stack, self.calls.last_end);
        let (pace, Some(allowance)) = (std::mem::take(&mut polls.pace), polls.allowance) else {
            return;
        };
        allowance.left.set(0);
        let count: u64 = allowance.sites.iter().map(|[_, count]| count.get()).sum();
        // They came before any region that has begun since.
        let starts = (1..=stack.depth()).rev().map(|depth| stack.frame(depth).start());
        let latest = starts.take_while(|&start| start > since).last().map_or(now, |it| it - 1);
        let length = (count * pace).min(latest.saturating_sub(since));
        let mut inside = 0;
        for (site, [_, count]) in polls.sites.iter_mut().zip(&allowance.sites) {
            let more = (count.get() * site.usual).min(length - inside);
            (site.count, site.inside) = (site.count + count.take(), site.inside + more);
            inside += more;
        }
        let (depth, start) = (allowance.depth.get().1 as usize, allowance.start.get().1);
        if depth <= stack.depth() && stack.frame(depth).start() == start {
            stack.frame(depth).add_nested(inside);
        }
        (polls.count, self.calls.last_end) = (polls.count + count, since + length);
    }

    /// Ends the allowance, for a poll under it that has just returned. Estimates when that began.
    pub(super) fn start_of_untimed_poll(&mut self, key: u64, now: u64) -> u64 {
        let granted = self.polls.allowance.filter(|_| self.polls.pace > 0);
        let has_ticked = granted.zip(coarse_clock::words()).is_some_and(|(allowance, clock)| {
            allowance.tick.get().1 != PollAllowance::tick_of(clock)
        });
        let site = self.polls.sites.iter().find(|site| site.key == key);
        let pause = site.map_or(0, |site| self.polls.pace.saturating_sub(site.usual));
        self.count_untimed_polls(now);
        // Time that the pace does not explain is the poll's only if the tick says so, or it is slight.
        let earliest = if has_ticked { 0 } else { now.saturating_sub(self.polls.interval) };
        (self.calls.last_end + pause).max(self.stack.top().start()).max(earliest).min(now)
    }

    /// Records the run of polls, if there is one: a span for each site, and one row for them all.
    #[inline]
    pub(super) fn end_polls(&mut self) {
        let Some(&Site { context, start, .. }) = self.polls.sites.first() else { return };
        if self.polls.pace > 0 {
            self.end_allowance(ticks());
        }
        let end = self.calls.last_end.max(start);
        let inside = self.polls.sites.iter().map(|site| site.inside).sum();
        let count = std::mem::take(&mut self.polls.count);
        let run = Wide { context, start, ..self.record(Tag::Span, end) };
        let poll = Transfer([Operation::Poll as u64, inside, count]);
        self.send_transfer(&run, self.polls.around, poll);
        while let Some(Site { context, start, count, inside, .. }) = self.polls.sites.pop() {
            let span =
                Wide { context, start, second: count, ..self.record(Tag::Loop, start + inside) };
            self.send(&span, Priority::Detail);
        }
    }
}
