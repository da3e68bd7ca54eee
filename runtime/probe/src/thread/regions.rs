//! Annotated regions: the hot path.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use laggard_record::{ContextId, Kind};

use super::ThreadRecorder;
use crate::clock::{counter, ticks};
use crate::contexts::ContextKey;
use crate::cpu::CpuSource;
use crate::frames::{DEEPEST, Label};
use crate::names::NameId;
use crate::{registry, wire};

impl ThreadRecorder {
    /// Begins a region.
    #[inline]
    pub fn begin(&mut self, name: &[u8]) {
        let id = self.names.id(name);
        if !self.try_begin(id.0, ticks) {
            self.begin_slowly(id);
        }
    }

    /// Ends the innermost region of this name.
    #[inline]
    pub fn end(&mut self, name: &[u8]) {
        if self.stack.top().sampling().is_skipped() {
            let id = self.names.id(name);
            return self.end_in_skipped(id);
        }
        let now = ticks();
        let id = self.names.id(name);
        if !self.try_end(id.0, now) {
            self.end_slowly(id, now);
        }
    }

    /// Begins a region whose name never changes. `id` starts as 0 and caches the name.
    #[inline(always)]
    pub(crate) fn begin_cached<'a>(&mut self, id: &AtomicU32, name: impl FnOnce() -> &'a [u8]) {
        if !self.try_begin(id.load(Relaxed), ticks) {
            self.slowly(id, name, |this, id| this.begin_slowly(id));
        }
    }

    /// Ends a region whose name never changes. `id` is as for [`begin_cached`](Self::begin_cached).
    #[inline(always)]
    pub(crate) fn end_cached<'a>(&mut self, id: &AtomicU32, name: impl FnOnce() -> &'a [u8]) {
        if self.stack.top().sampling().is_skipped() {
            return self.slowly(id, name, Self::end_in_skipped);
        }
        let now = ticks();
        if !self.try_end(id.load(Relaxed), now) {
            self.slowly(id, name, move |this, id| this.end_slowly(id, now));
        }
    }

    /// Does what [`begin_cached`](Self::begin_cached) does, or nothing if that would take a call.
    #[inline(always)]
    pub(crate) fn begin_directly(&mut self, id: &AtomicU32) -> bool {
        self.has_counter && self.try_begin(id.load(Relaxed), counter)
    }

    /// The same for [`end_cached`](Self::end_cached).
    #[inline(always)]
    pub(crate) fn end_directly(&mut self, id: &AtomicU32) -> bool {
        self.has_counter && self.try_end_with(id.load(Relaxed), counter, CpuSource::load)
    }

    #[inline(never)]
    fn slowly<'a>(
        &mut self,
        id: &AtomicU32,
        name: impl FnOnce() -> &'a [u8],
        then: impl FnOnce(&mut Self, NameId),
    ) {
        if id.load(Relaxed) == 0 {
            id.store(self.names.id(name()).0, Relaxed);
        }
        then(self, NameId(id.load(Relaxed)));
    }

    /// Id 0 is never in the cache or on the stack, so neither fast path needs to test for it.
    #[inline(always)]
    fn try_begin(&mut self, id: u32, now: impl FnOnce() -> u64) -> bool {
        let stack = &*self.stack;
        let depth = stack.depth();
        let key = ContextKey::new(stack.frame(depth).context(), Kind::Region, id.into());
        let (Some(context), true) =
            (self.contexts.recent(key), depth < DEEPEST && !self.budget.is_thinning)
        else {
            return false;
        };
        let frame = stack.frame(depth + 1);
        frame.open(Label::region(NameId(id)), context);
        frame.set_start(now());
        stack.set_depth(depth + 1);
        true
    }

    #[inline(always)]
    pub(super) fn try_end(&mut self, id: u32, now: u64) -> bool {
        self.try_end_with(id, || now, |cpu| Some(cpu.get()))
    }

    #[inline(always)]
    fn try_end_with(
        &mut self,
        id: u32,
        now: impl FnOnce() -> u64,
        cpu: impl FnOnce(&CpuSource) -> Option<u32>,
    ) -> bool {
        let stack = &*self.stack;
        let depth = stack.depth();
        let frame = stack.frame(depth);
        if frame.label() != Label::region(NameId(id)) || frame.nested() != 0 {
            return false;
        }
        let Some(cpu) = cpu(&self.cpu) else { return false };
        let now = now();
        let duration = now.wrapping_sub(frame.start());
        let record = wire::narrow(now, duration as u32, cpu, frame.context());
        if duration >= self.narrow_limit || !self.outbox.try_push([record]) {
            return false;
        }
        stack.frame(depth.wrapping_sub(1)).add_nested(duration);
        stack.set_depth(depth - 1);
        self.last_tick = now;
        true
    }

    #[inline(never)]
    fn begin_slowly(&mut self, id: NameId) {
        let context = self.child(Kind::Region, id.0.into());
        self.push_region(id, context);
    }

    #[inline(always)]
    pub(super) fn push_region(&mut self, id: NameId, context: ContextId) {
        let sampling = self.choose(context);
        if self.push_chosen(Label::region(id), context, 0, sampling) && !sampling.is_whole() {
            // The quick way to end a region is only for one with nothing nested.
            self.stack.top().add_nested(1);
        }
    }

    /// As [`end`](Self::end), for a name that has been looked up.
    pub(super) fn end_named(&mut self, id: NameId) {
        match self.stack.top().sampling().is_skipped() {
            true => self.end_in_skipped(id),
            false => self.end_slowly(id, ticks()),
        }
    }

    /// Ends a region while the top frame is skipped.
    #[inline(always)]
    fn end_in_skipped(&mut self, id: NameId) {
        if self.stack.top().label() != Label::region(id) {
            self.end_slowly(id, ticks());
        } else if let Some(now) = self.end_skipped(0) {
            self.pop_long(now);
        }
    }

    #[inline(never)]
    pub(super) fn end_slowly(&mut self, id: NameId, now: u64) {
        let label = Label::region(id);
        if self.stack.top().label() == label || self.unwind_to_region(label, now) {
            self.pop_frame(now);
        }
    }

    /// An end may close regions left open inside it, and a `single` whose end GCC does not report,
    /// but never another construct.
    #[cold]
    pub(super) fn unwind_to_region(&mut self, label: Label, now: u64) -> bool {
        if self.end_overflow() {
            return false;
        }
        let label_at = |depth: usize| self.stack.frame(depth).label();
        let found = (1..=self.stack.depth())
            .rev()
            .take_while(|&depth| matches!(label_at(depth).kind(), Kind::Region | Kind::Single))
            .find(|&depth| label_at(depth) == label);
        match found {
            Some(depth) => self.abandon_above(depth, now),
            None => warn_misuse(label, "was ended where it was not open; that end was ignored"),
        }
        found.is_some()
    }

    /// In a forked child, puts the thread back inside the regions that it was in. Those are the
    /// parent's to record.
    pub(crate) fn inherit_regions(&mut self, parent: &Self) {
        for frame in (1..=parent.stack.depth()).map(|depth| parent.stack.frame(depth)) {
            if frame.label().kind() == Kind::Region {
                self.push_frame(frame.label(), frame.context(), 0, 0);
                self.stack.top().disown();
            }
        }
    }
}

pub(crate) fn warn_not_ended(label: Label) {
    warn_misuse(label, "was not ended; it was closed with whatever enclosed it");
}

fn warn_misuse(label: Label, what: &str) {
    let _undisturbed = crate::Undisturbed::default();
    let name = registry::name_text(NameId(label.detail()));
    registry::warn(&format!("region {name}"), || format!("region {name:?} {what}"));
}
