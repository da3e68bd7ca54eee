//! Calls into MPI: their spans, what they communicate, and what is lost of that.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use laggard_record::{ContextId, Kind, Operation, Transfer};
use rustc_hash::FxHashMap;

use super::ThreadRecorder;
use super::outbox::Priority;
use crate::clock::ticks;
use crate::contexts::call_subject;
use crate::frames::Label;
use crate::registry;
use crate::wire::{Tag, Wide};

/// Sites that one run of polls may take turns at.
const POLL_SITES: usize = 8;
/// A run of polls is recorded after this many ticks, about 0.1 s, so that a hang shows.
const LONGEST_POLL: u64 = 1 << 28;
/// The channels on which one thread's losses are counted while its ring is full.
const MAX_LOST: usize = 4096;

/// The empty polls of one site.
#[derive(Clone, Copy)]
struct Polls {
    context: ContextId,
    start: u64,
    count: u64,
    inside: u64,
}

#[derive(Default)]
pub(super) struct Calls {
    /// When the thread's last call ended.
    last_end: u64,
    /// The run of polls that is not recorded yet. One record for each would flood the ring.
    polls: Vec<Polls>,
    polls_around: ContextId,
    /// What the ring had no room for. Telling the reader keeps later messages with their partners.
    lost: FxHashMap<Transfer, u64>,
}

impl ThreadRecorder {
    /// When the thread's last call ended, or 0.
    #[inline(always)]
    pub(super) fn last_call_end(&self) -> u64 {
        self.calls.last_end
    }

    /// Begins a call. `id` starts as 0 and caches the name. `purpose` is shown if the call hangs.
    #[inline]
    pub fn begin_call<'a>(
        &mut self,
        id: &AtomicU32,
        name: impl FnOnce() -> &'a [u8],
        site: u64,
        purpose: Transfer,
    ) {
        if id.load(Relaxed) == 0 {
            id.store(crate::registry::function_name(name()), Relaxed);
        }
        let context = self.child(Kind::Mpi, call_subject(id.load(Relaxed), site));
        self.stack.purpose[0].store(purpose.0[0], Relaxed);
        self.stack.purpose[1].store(purpose.0[1], Relaxed);
        self.push_frame(Label::new(Kind::Mpi, 0), context, 0, ticks());
    }

    /// Ends the call, with all that it did. A lone [`Operation::Poll`] says that it found nothing.
    #[inline(always)]
    pub fn end_call(&mut self, transfers: &[Transfer]) {
        let now = ticks();
        if !matches!(transfers, [only] if self.try_end_call(only, now)) {
            self.end_call_slowly(transfers, now);
        }
    }

    /// The commonest call did one thing, and nothing else has happened since the one before.
    #[inline(always)]
    fn try_end_call(&mut self, transfer: &Transfer, now: u64) -> bool {
        let (stack, calls) = (&*self.stack, &mut self.calls);
        let depth = stack.depth();
        let (frame, around) = (stack.frame(depth), stack.frame(depth.wrapping_sub(1)));
        let (context, start) = (frame.context(), frame.start());
        let is_plain = frame.label() == Label::new(Kind::Mpi, 0)
            && frame.nested() == 0
            && now.wrapping_sub(start) < self.narrow_limit;
        let is_alone =
            around.start() <= calls.last_end && calls.polls.is_empty() && calls.lost.is_empty();
        if !is_plain
            || !is_alone
            || [Operation::Poll, Operation::Join].map(|it| it as u64).contains(&transfer.0[0])
        {
            return false;
        }
        let span = Wide {
            thread: self.thread,
            context,
            cpu: self.cpu.get(),
            start,
            end: now,
            ..Wide::default()
        };
        let whole =
            Wide { tag: Tag::WholeCall, ..Wide::of_transfer(&span, around.context(), *transfer) };
        if !self.outbox.try_push(whole.encode()) {
            return false;
        }
        self.outbox.prefetch();
        around.add_nested(now - start);
        stack.set_depth(depth - 1);
        calls.last_end = now;
        true
    }

    #[inline(never)]
    fn end_call_slowly(&mut self, transfers: &[Transfer], now: u64) {
        if !self.unwind_to(|kind| kind == Kind::Mpi, now) {
            return transfers.iter().for_each(|&transfer| self.lose_transfer(transfer));
        }
        let (span, ..) = self.take_frame(now);
        if matches!(transfers, [only] if only.operation() == Operation::Poll) {
            return self.add_poll(&span);
        }
        self.end_polls();
        let around = self.close_stretch(span.start);
        self.calls.last_end = span.end;
        let nothing = [Transfer::default()];
        for &transfer in if transfers.is_empty() { &nothing } else { transfers } {
            self.send_transfer(&span, around, transfer);
        }
        self.send(&span, Priority::Detail);
        // The collector writes a rank's number at once, in case the job is aborted.
        if matches!(transfers, [only] if only.0[0] == Operation::Join as u64) {
            crate::wake_collector();
        }
    }

    /// Records the regions that began since the last call, up to `now`. Returns the innermost
    /// context that is older.
    #[inline]
    fn close_stretch(&mut self, now: u64) -> ContextId {
        let mut depth = self.stack.depth();
        while depth > 0 && self.stack.frame(depth).start() > self.calls.last_end {
            let frame = self.stack.frame(depth);
            if frame.label().kind() == Kind::Region {
                let (context, start) = (frame.context(), frame.start().min(now));
                self.send(
                    &Wide { context, start, ..self.record(Tag::Part, now) },
                    Priority::Detail,
                );
            }
            depth -= 1;
        }
        self.stack.frame(depth).context()
    }

    #[inline]
    fn send_transfer(&mut self, span: &Wide, around: ContextId, transfer: Transfer) {
        let record = Wide::of_transfer(span, around, transfer);
        if !(self.report_losses() && self.send(&record, Priority::Structure)) {
            self.lose_transfer(transfer);
        }
    }

    #[inline]
    fn add_poll(&mut self, span: &Wide) {
        let first_start = self.calls.polls.first().map_or(span.start, |first| first.start);
        let known = self.calls.polls.iter().position(|polls| polls.context == span.context);
        let at = known.unwrap_or_else(|| self.start_polls(span));
        self.calls.polls[at].count += 1;
        self.calls.polls[at].inside += span.end - span.start;
        self.calls.last_end = span.end;
        if span.end.saturating_sub(first_start) > LONGEST_POLL {
            self.end_polls();
        }
    }

    #[cold]
    fn start_polls(&mut self, span: &Wide) -> usize {
        let _errno = crate::KeepErrno::default();
        if self.calls.polls.len() == POLL_SITES {
            self.end_polls();
        }
        if self.calls.polls.is_empty() {
            self.calls.polls_around = self.close_stretch(span.start);
        }
        self.calls.polls.push(Polls {
            context: span.context,
            start: span.start,
            count: 0,
            inside: 0,
        });
        self.calls.polls.len() - 1
    }

    /// Records the run of polls, if there is one: a span for each site, and one row for them all.
    #[inline]
    pub(super) fn end_polls(&mut self) {
        let Some(&Polls { context, start, .. }) = self.calls.polls.first() else { return };
        let end = self.calls.last_end.max(start);
        let inside = self.calls.polls.iter().map(|polls| polls.inside).sum();
        let count = self.calls.polls.iter().map(|polls| polls.count).sum();
        let poll = Transfer([Operation::Poll as u64, inside, count]);
        self.send_transfer(
            &Wide { context, start, ..self.record(Tag::Span, end) },
            self.calls.polls_around,
            poll,
        );
        while let Some(Polls { context, start, count, inside }) = self.calls.polls.pop() {
            let span =
                Wide { context, start, second: count, ..self.record(Tag::Loop, start + inside) };
            self.send(&span, Priority::Detail);
        }
    }

    #[cold]
    fn lose_transfer(&mut self, Transfer([first, second, _]): Transfer) {
        let _errno = crate::KeepErrno::default();
        let channel = Transfer([first, second, 0]);
        let operation = channel.operation();
        let takes_a_place =
            operation.is_collective() || matches!(operation, Operation::Send | Operation::Receive);
        let has_room = self.calls.lost.len() < MAX_LOST || self.calls.lost.contains_key(&channel);
        if takes_a_place && !has_room {
            registry::warn("channels", || {
                format!(
                    "messages on more than {MAX_LOST} channels were dropped at once, so later ones may be paired wrongly"
                )
            });
        }
        let channel = if takes_a_place && has_room { channel } else { Transfer::default() };
        *self.calls.lost.entry(channel).or_default() += 1;
    }

    /// Returns whether the reader knows of every loss. If not, the next record is lost as well.
    #[inline]
    fn report_losses(&mut self) -> bool {
        self.calls.lost.is_empty() || self.send_losses()
    }

    #[cold]
    fn send_losses(&mut self) -> bool {
        // A ring that is still nearly full would lose the next record anyway.
        let here = self.record(Tag::Lost, self.calls.last_end);
        if !self.outbox.has_room_for(self.calls.lost.len()) {
            self.outbox.lose(&here, Priority::Structure);
            return false;
        }
        let _errno = crate::KeepErrno::default();
        for (Transfer([first, second, _]), team) in std::mem::take(&mut self.calls.lost) {
            self.send(&Wide { first, second, team, ..here }, Priority::Structure);
        }
        true
    }
}
