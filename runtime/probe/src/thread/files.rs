//! Calls on files.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use laggard_record::Kind;

use super::ThreadRecorder;
use super::outbox::Priority;
use crate::clock::ticks;
use crate::contexts::call_subject;
use crate::frames::Label;
use crate::wire::{FileAccess, Tag, Wide};

/// A name that a context can have.
pub fn name_for_file(path: &str) -> u32 {
    crate::registry::intern(path.as_bytes(), crate::names::Use::Name).0
}

impl ThreadRecorder {
    /// Records a call that has ended, as a span under `name`, which is 0 or from [`name_for_file`].
    #[inline(always)]
    pub fn file_call(&mut self, name: u32, start: u64, end: u64, access: FileAccess) {
        let context = self.child(Kind::Io, call_subject(name, 0));
        self.stack.top().add_nested(end - start);
        let span = Wide { context, start, second: self.task, ..self.record(Tag::Span, end) };
        // One record has no room for the task.
        if self.task == 0 {
            self.send(&access.encode(Tag::WholeIo, &span), Priority::Detail);
        } else {
            self.send(&access.encode(Tag::Io, &span), Priority::Detail);
            self.send(&span, Priority::Detail);
        }
    }

    /// Records what the MPI call that the thread is in has done to a file.
    pub fn file_access(&mut self, start: u64, end: u64, access: FileAccess) {
        let call = Wide { start, ..self.record(Tag::Io, end) };
        self.send(&access.encode(Tag::Io, &call), Priority::Detail);
    }

    /// Begins an MPI-IO call that involves no other rank, and so is part of the computation. The
    /// arguments are those of [`begin_call`](Self::begin_call).
    pub fn begin_independent(&mut self, id: &AtomicU32, name: &[u8], site: u64) {
        if id.load(Relaxed) == 0 {
            id.store(crate::registry::function_name(name), Relaxed);
        }
        let context = self.child(Kind::Io, call_subject(id.load(Relaxed), site));
        self.push_frame(Label::new(Kind::Io, 0), context, 0, ticks());
    }

    /// Ends that call.
    pub fn end_independent(&mut self) {
        let now = ticks();
        if self.unwind_to(|kind| kind == Kind::Io, now) {
            self.pop_frame(now);
        }
    }
}
