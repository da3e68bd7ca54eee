//! Calls into MPI: their spans, what they communicate, and what is lost of that.
//!
//! Losses are reported by channel. Numbering every message would need a counter for each tag in
//! use, and cost every call.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use laggard_record::{ContextId, Kind, Operation, PollAllowance, Transfer};
use rustc_hash::FxHashMap;

use super::outbox::Priority;
use super::{LaunchSite, ThreadRecorder};
use crate::callers::Callback;
use crate::clock::ticks;
use crate::contexts::{ContextKey, call_subject};
use crate::frames::Label;
use crate::registry;
use crate::wire::{Tag, Wide};

/// The callers that are kept beyond a call's own site. Codes wrap MPI in a function or two.
const CALLERS: usize = 3;
/// The channels on which one thread's losses are counted while its ring is full.
const MAX_LOST: usize = 4096;

#[derive(Default)]
pub(super) struct Calls {
    /// When the thread's last call ended.
    pub last_end: u64,
    /// What the ring had no room for. Telling the reader keeps later messages with their partners.
    lost: FxHashMap<Transfer, u64>,
}

impl ThreadRecorder {
    /// When the thread's last call ended, or 0.
    #[inline(always)]
    pub(super) fn last_call_end(&self) -> u64 {
        self.calls.last_end
    }

    /// Begins a call. `id` starts as 0 and caches the name. `allowance` is the thread's own, and is
    /// not used once that has ended. `anchor` lies just below `site` on the stack, if its callers matter.
    /// Returns where to put the call's purpose, which is shown if it hangs.
    #[inline(always)]
    pub fn begin_call<'a>(
        &mut self,
        id: &AtomicU32,
        name: impl FnOnce() -> &'a [u8],
        site: u64,
        anchor: Option<&u8>,
        allowance: &'static PollAllowance,
    ) -> &[AtomicU64; 2] {
        let now = ticks();
        if id.load(Relaxed) == 0 {
            id.store(crate::registry::function_name(name()), Relaxed);
        }
        self.count_untimed_polls(now);
        self.polls.allowance = Some(allowance);
        let chain = anchor.and_then(|anchor| self.chain_to(site, anchor));
        self.open_call(id.load(Relaxed), chain.unwrap_or(site), now);
        &self.stack.purpose
    }

    /// Begins a call that has already run, as an untimed poll.
    pub fn begin_call_late(&mut self, id: &AtomicU32, site: u64) {
        let name = id.load(Relaxed);
        let start = self.start_of_untimed_poll(PollAllowance::key(name, site), ticks());
        self.open_call(name, site, start);
    }

    /// The id of the calls that led to `site`, which can stand for it in a context.
    #[inline(always)]
    fn chain_to(&mut self, site: u64, anchor: &u8) -> Option<u64> {
        let callback =
            Callback { function: 0, anchor, skip: 0, keep: 1 + CALLERS, is_runtime: |_| false };
        let id_of = |chain: &[u64]| match chain.first() {
            Some(&first) if first == site && registry::locate(site).is_some() => {
                registry::launch_from(chain)
            }
            _ => 0,
        };
        Some(self.launches.callers().value(callback, id_of).into()).filter(|&id| id > 0)
    }

    #[inline(always)]
    fn open_call(&mut self, name: u32, site: u64, start: u64) {
        let context = self.child(Kind::Mpi, call_subject(name, site));
        self.push_frame(Label::new(Kind::Mpi, 0), context, PollAllowance::key(name, site), start);
    }

    /// The return address of the call that the thread is in, unless that has its callers or ends a run of polls.
    pub fn site_of_call(&self) -> Option<u64> {
        let top = self.stack.top();
        let key = ContextKey::new(ContextId::ROOT, Kind::Mpi, top.value());
        key.address().filter(|_| top.label().kind() == Kind::Mpi && self.polls.is_empty())
    }

    /// Gives that call another place, which is an interpreter's.
    pub fn move_call(&mut self, LaunchSite(place): LaunchSite) {
        if place > 0 && self.site_of_call().is_some() {
            let (top, around) = (self.stack.top(), self.stack.frame(self.stack.depth() - 1));
            let subject = call_subject((top.value() >> 48) as u32, place.into());
            top.set_context(self.contexts.id(ContextKey::new(
                around.context(),
                Kind::Mpi,
                subject,
            )));
        }
    }

    /// Ends the call, with all that it did. A lone [`Operation::Poll`] says that it found nothing.
    #[inline(always)]
    pub fn end_call(&mut self, transfers: &[Transfer]) {
        let now = ticks();
        let transfers = if transfers.is_empty() { &[Transfer([0; 3])] } else { transfers };
        let sent = self.try_end_call(transfers, now);
        if sent < transfers.len() {
            self.end_call_slowly(&transfers[sent..], now);
        }
    }

    /// The commonest call has nothing nested, and nothing else has happened since the one before.
    /// Its last record is also its span. Returns how many transfers were sent: all, if it has ended.
    #[inline(always)]
    fn try_end_call(&mut self, transfers: &[Transfer], now: u64) -> usize {
        let (stack, calls) = (&*self.stack, &mut self.calls);
        let depth = stack.depth();
        let (frame, around) = (stack.frame(depth), stack.frame(depth.wrapping_sub(1)));
        let (context, start) = (frame.context(), frame.start());
        let is_plain = frame.label() == Label::new(Kind::Mpi, 0)
            && frame.nested() == 0
            && now.wrapping_sub(start) < self.narrow_limit;
        let is_alone =
            around.start() <= calls.last_end && self.polls.is_empty() && calls.lost.is_empty();
        if !is_plain || !is_alone {
            return 0;
        }
        let (thread, cpu) = (self.thread, self.cpu.get());
        let span = Wide { thread, context, cpu, start, end: now, ..Wide::default() };
        for (at, transfer) in transfers.iter().enumerate() {
            let tag = if at + 1 == transfers.len() { Tag::WholeCall } else { Tag::PlainRow };
            let record = Wide { tag, ..Wide::of_transfer(&span, around.context(), *transfer) };
            if [Operation::Poll, Operation::Join].map(|it| it as u64).contains(&transfer.0[0])
                || !self.outbox.try_push(record.encode())
            {
                return at;
            }
            self.outbox.prefetch();
        }
        around.add_nested(now - start);
        stack.set_depth(depth - 1);
        calls.last_end = now;
        transfers.len()
    }

    #[inline(never)]
    fn end_call_slowly(&mut self, transfers: &[Transfer], now: u64) {
        if !self.unwind_to(|kind| kind == Kind::Mpi, now) {
            return transfers.iter().for_each(|&transfer| self.lose_transfer(transfer));
        }
        let (span, _, key) = self.take_frame(now);
        if matches!(transfers, [only] if only.operation() == Operation::Poll) {
            return self.add_poll(&span, key);
        }
        self.polls.note_success(&span, key);
        self.end_polls();
        let around = self.close_stretch(span.start);
        self.calls.last_end = span.end;
        for &transfer in transfers {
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
    pub(super) fn close_stretch(&mut self, now: u64) -> ContextId {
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
    pub(super) fn send_transfer(&mut self, span: &Wide, around: ContextId, transfer: Transfer) {
        let record = Wide::of_transfer(span, around, transfer);
        if !(self.report_losses() && self.send(&record, Priority::Structure)) {
            self.lose_transfer(transfer);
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
