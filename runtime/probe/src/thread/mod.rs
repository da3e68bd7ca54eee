//! One thread's recorder. Each submodule adds the calls for one sort of thing.

mod agreement;
mod attributes;
mod calls;
mod declared;
mod declared_teams;
mod files;
mod interposed;
mod launches;
mod locks;
mod observer;
mod outbox;
mod polls;
mod ranges;
mod regions;
mod rings;
mod singles;
mod skipping;
mod stretches;
mod tasks;
mod teams;
mod thin_tasks;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use laggard_record::{Action, ContextId, Kind, Thread};

pub(crate) use agreement::is_promoted;
pub use attributes::Value;
pub use files::name_for_file;
pub use interposed::Started;
pub use launches::{LaunchSite, Launcher};
pub use observer::{Move, Observer, observe_threads};
pub use ranges::{Name, Range};
pub(crate) use regions::warn_not_ended;
pub(crate) use rings::{Lease, forget_rings};
pub use tasks::{Switch, Task};
pub use teams::{Fork, warn_of_doacross};

use crate::clock::{monotonic_ns, ticks};
use crate::contexts::{ContextCache, ContextKey};
use crate::cpu::CpuSource;
use crate::frames::{DEEPEST, Label, Stack};
use crate::name_cache::NameCache;
use crate::reader::Reader;
use crate::thinning::{Budget, Pace, beat};
use crate::wakeup::announce_thread;
use crate::wire::{Tag, WIDE_SLOTS, Wide};
use crate::{Options, registry};
use outbox::{Outbox, Priority};

/// What a thread has not sent yet, and must before any other record.
#[derive(Clone, Copy, Default, PartialEq)]
struct Held(u8);

impl Held {
    const ATTRIBUTES: Self = Self(1);
    const SHARES: Self = Self(2);
    const ARRIVAL: Self = Self(4);

    #[inline(always)]
    fn has(self, sort: Self) -> bool {
        self.0 & sort.0 != 0
    }

    /// Returns whether there was any.
    #[inline(always)]
    fn take(&mut self, sort: Self) -> bool {
        std::mem::replace(self, Self(self.0 & !sort.0)).has(sort)
    }
}

/// What one thread is doing, and its end of its ring. Reached through
/// [`with_thread`](crate::with_thread).
///
/// A `site` is the return address of the program's call into its runtime, or 0 if unknown.
// The heap puts threads' allocations side by side, and no two may share a line of the cache.
#[repr(align(128))]
pub struct ThreadRecorder {
    stack: Arc<Stack>,
    outbox: Outbox,
    cpu: CpuSource,
    /// Whether ticks are the counter's.
    has_counter: bool,
    /// Durations below this may go in a narrow record. 0 while the reader's idea of the three
    /// fields below is out of date.
    narrow_limit: u64,
    thread: u32,
    team: u64,
    task: u64,
    contexts: ContextCache,
    names: NameCache,
    /// Of attributes' strings, once there is one.
    values: Option<NameCache>,
    teams: Vec<teams::Team>,
    taskloops: Vec<tasks::Taskloop>,
    creating: Option<interposed::Creating>,
    /// The site of a `single` that it has just skipped, and when.
    skipped_single: Option<(u64, u64)>,
    declared: declared::Declared,
    locks: locks::Locks,
    calls: calls::Calls,
    polls: polls::Polls,
    launches: launches::Launches,
    attributes: Vec<attributes::Current>,
    ids: std::ops::Range<u64>,
    observer: Option<Observer>,
    /// What `narrow_limit` is when it is not 0. With an observer it always is.
    narrow_cap: u64,
    held: Held,
    /// Whether a worksharing construct's span may wait for the end of its stretch.
    holds_shares: bool,
    budget: Budget,
    heard: beat::Heard,
    /// The latest time that it has read.
    last_tick: u64,
    /// The time of its last task event that was recorded.
    last_task_tick: u64,
    /// Of the team that it is in, or was in last.
    last_team_size: u32,
    stretch_pace: Pace,
    attribute_pace: Pace,
    thin_tasks: thin_tasks::ThinTasks,
}

impl ThreadRecorder {
    /// Registers the calling thread. Fails if it can have no ring.
    pub(crate) fn register(options: &Options, rseq_offset: Option<isize>) -> Option<Box<Self>> {
        // SAFETY: neither call has preconditions. Old glibc has no wrapper for `gettid`.
        let (pid, tid) = unsafe { (libc::getpid(), libc::syscall(libc::SYS_gettid)) };
        let (lease, slots, to_be_touched) = rings::lease()?;
        let timeline = registry::new_timeline(i64::from(pid) == tid);
        let stack = Stack::new();
        let (mut outbox, consumer) = Outbox::new(slots, stack.clone(), options.wait_when_full);
        let identity = Thread { timeline, tid: tid as u32, start_ns: monotonic_ns() };
        registry::add_reader(Reader::new(identity, consumer, stack.clone(), lease));
        (options.on_new_thread)();
        // The collector can start meanwhile.
        if to_be_touched {
            outbox.touch();
        }

        announce_thread();
        outbox.look_for_collector();
        let observer = observer::observer_for(identity);
        Some(Box::new(Self {
            stack,
            outbox,
            cpu: CpuSource::for_this_thread(rseq_offset),
            has_counter: crate::clock::uses_counter(),
            narrow_limit: 0,
            thread: timeline.0,
            team: 0,
            task: 0,
            contexts: ContextCache::new(observer.is_none()),
            names: NameCache::new(crate::names::Use::Name),
            values: None,
            teams: Vec::new(),
            taskloops: Vec::new(),
            creating: None,
            skipped_single: None,
            declared: declared::Declared::default(),
            locks: locks::Locks::default(),
            calls: calls::Calls::default(),
            polls: polls::Polls::new(options.budget),
            launches: launches::Launches::default(),
            attributes: Vec::new(),
            ids: 0..0,
            narrow_cap: if observer.is_none() { 1 << 32 } else { 0 },
            observer,
            held: Held::default(),
            holds_shares: !options.joins_samples,
            budget: Budget::new(options.budget, ticks()),
            heard: beat::Heard::default(),
            last_tick: ticks(),
            last_task_tick: 0,
            last_team_size: 1,
            stretch_pace: Pace::default(),
            attribute_pace: Pace::default(),
            thin_tasks: thin_tasks::ThinTasks::default(),
        }))
    }

    /// Whether this is the main thread. Only meaningful outside a team.
    pub fn is_main(&self) -> bool {
        self.thread == 0
    }

    /// Whether it is inside a parallel region.
    pub fn is_in_team(&self) -> bool {
        !self.teams.is_empty()
    }

    /// Makes this thread's next record start the collector, if that has been put off.
    pub fn look_for_collector(&mut self) {
        self.outbox.look_for_collector();
    }

    /// Tells the collector that the thread has ended. It closes whatever is still open.
    pub(crate) fn retire(&mut self) {
        rings::note_ended_thread();
        self.observer = None;
        self.end_polls();
        if self.held.take(Held::ATTRIBUTES) {
            self.send_held_attributes();
        }
        self.leave_declared_graph();
        self.stack.retired.store(true, Ordering::Release);
        announce_thread();
    }

    #[inline(always)]
    fn child(&mut self, kind: Kind, subject: u64) -> ContextId {
        self.contexts.id(ContextKey::new(self.stack.top().context(), kind, subject))
    }

    /// Returns whether there was room. Levels that do not fit are only counted.
    #[inline]
    fn push_frame(&mut self, label: Label, context: ContextId, value: u64, now: u64) -> bool {
        let depth = self.stack.depth();
        if depth >= DEEPEST {
            self.overflow();
            return false;
        }
        let frame = self.stack.frame(depth + 1);
        frame.open(label, context);
        frame.set_value(value);
        frame.set_start(now);
        self.stack.set_depth(depth + 1);
        self.moved(depth + 1);
        true
    }

    #[cold]
    fn overflow(&mut self) {
        if self.stack.depth() == DEEPEST {
            warn_of_depth();
            let counter = self.stack.frame(DEEPEST + 1);
            counter.open(Label::OVERFLOW, self.stack.top().context());
            counter.set_value(0);
            self.stack.set_depth(DEEPEST + 1);
        }
        self.stack.top().set_value(self.stack.top().value() + 1);
        self.stack.count_drop();
    }

    /// If the innermost level did not fit on the stack, ends it and returns true.
    #[inline]
    fn end_overflow(&mut self) -> bool {
        let top = self.stack.top();
        let overflowed = top.label() == Label::OVERFLOW;
        if overflowed {
            top.set_value(top.value() - 1);
            self.stack.set_depth(DEEPEST + usize::from(top.value() > 0));
        }
        overflowed
    }

    /// Brings the innermost wanted construct to the top by closing what was left open in it. The
    /// search stays inside the current team.
    #[inline]
    fn unwind_to(&mut self, wanted: impl Fn(Kind) -> bool, now: u64) -> bool {
        if wanted(self.stack.top().label().kind()) {
            return true;
        }
        if self.end_overflow() {
            return false;
        }
        let kind_at = |depth: usize| self.stack.frame(depth).label().kind();
        let stop = (1..=self.stack.depth())
            .rfind(|&at| wanted(kind_at(at)) || kind_at(at) == Kind::Parallel);
        let Some(depth) = stop.filter(|&at| wanted(kind_at(at))) else { return false };
        self.abandon_above(depth, now);
        true
    }

    /// Closes the frames above `depth`, whose own ends never came.
    #[cold]
    fn abandon_above(&mut self, depth: usize, now: u64) {
        while self.stack.depth() > depth {
            let label = self.stack.top().label();
            if label.kind() == Kind::Region && !self.stack.top().is_disowned() {
                regions::warn_not_ended(label);
            }
            self.pop_frame(now);
        }
    }

    /// Records the top frame as a span.
    #[inline]
    fn pop_frame(&mut self, now: u64) {
        if self.stack.top().is_disowned() {
            let depth = self.stack.depth();
            self.stack.set_depth(depth - 1);
            return self.moved(depth);
        }
        if self.stack.top().sampling().is_skipped() {
            return self.pop_skipped();
        }
        let (mut record, kind, value) = self.take_frame(now);
        let priority = match kind {
            Kind::Barrier | Kind::Task | Kind::Taskwait => Priority::Structure,
            _ => Priority::Detail,
        };
        if kind == Kind::Loop {
            (record.tag, record.second) = (Tag::Loop, value);
        }
        self.send_span(&record, priority);
        if kind == Kind::Task {
            self.leave_task(Action::Switch, now);
        }
    }

    /// Ends the top frame, which is skipped.
    #[inline]
    fn pop_skipped(&mut self) {
        let top = self.stack.top();
        let iterations = match top.label().kind() {
            Kind::Task | Kind::Taskwait => return self.pop_thin_task(),
            Kind::Loop if self.thread == 0 => top.value(),
            _ => 0,
        };
        if let Some(now) = self.end_skipped(iterations) {
            self.pop_long(now);
        }
    }

    #[cold]
    #[inline(never)]
    fn pop_long(&mut self, now: u64) {
        self.pop_frame(now);
    }

    /// Pops the top frame. Returns it as a span to send, with its kind and value.
    #[inline(always)]
    fn take_frame(&mut self, now: u64) -> (Wide, Kind, u64) {
        let depth = self.stack.depth();
        let frame = self.stack.frame(depth);
        // Counters on two CPUs may differ by a few ticks.
        let (start, end) = (frame.start(), now.max(frame.start()));
        self.stack.frame(depth - 1).add_nested(end - start);
        self.stack.set_depth(depth - 1);
        let (context, first, second) = (frame.context(), frame.nested(), self.task);
        let mut record = Wide { context, start, first, second, ..self.record(Tag::Span, end) };
        if !frame.sampling().is_whole() {
            self.weigh(&mut record, frame.label().kind(), frame.sampling());
        }
        let taken = (record, frame.label().kind(), frame.value());
        self.moved(depth);
        taken
    }

    /// A record of an instant, here.
    #[inline(always)]
    fn record(&self, tag: Tag, now: u64) -> Wide {
        Wide {
            tag,
            thread: self.thread,
            context: self.stack.top().context(),
            cpu: self.cpu.get(),
            start: now,
            end: now,
            first: 0,
            second: 0,
            team: self.team,
        }
    }

    /// Returns whether the record got into the ring.
    #[inline(always)]
    fn send(&mut self, record: &Wide, priority: Priority) -> bool {
        self.release_held();
        self.last_tick = self.last_tick.max(record.end);
        self.outbox.prefetch();
        if !self.outbox.try_push::<WIDE_SLOTS>(record.encode()) {
            return self.send_slowly(record, priority);
        }
        self.note_sent(record);
        true
    }

    #[cold]
    fn send_slowly(&mut self, record: &Wide, priority: Priority) -> bool {
        let _errno = crate::KeepErrno::default();
        self.review_budget(self.last_tick);
        let sent = self.outbox.make_room(record, priority) && self.outbox.try_push(record.encode());
        if sent {
            self.note_sent(record);
            self.resend_attributes();
        }
        sent
    }

    /// Narrow records do not pass through [`send`](Self::send), so there are none meanwhile.
    #[inline(always)]
    fn hold(&mut self, sort: Held) {
        (self.held.0, self.narrow_limit) = (self.held.0 | sort.0, 0);
    }

    /// Sends what has been held back.
    #[inline(always)]
    pub fn release_held(&mut self) {
        if self.held != Held::default() {
            self.send_held();
        }
    }

    #[inline(never)]
    fn send_held(&mut self) {
        let held = std::mem::take(&mut self.held);
        if held.has(Held::ATTRIBUTES) {
            self.quietly(Self::send_held_attributes);
        }
        if held.has(Held::SHARES) {
            self.send_held_shares();
        }
        if held.has(Held::ARRIVAL) {
            self.send_held_arrival();
        }
    }

    #[inline(always)]
    fn note_sent(&mut self, record: &Wide) {
        if record.tag == Tag::Span {
            self.narrow_limit = self.narrow_cap;
        }
    }

    #[inline]
    fn set_place(&mut self, thread: u32, team: u64, task: u64) {
        (self.thread, self.team, self.task, self.narrow_limit) = (thread, team, task, 0);
    }

    /// An id for a team or task.
    #[inline]
    fn new_id(&mut self) -> u64 {
        self.new_ids(1)
    }

    /// The first of `count` consecutive ones. Threads take them in blocks, so as not to contend.
    #[inline]
    fn new_ids(&mut self, count: u64) -> u64 {
        const BLOCK: u64 = 4096;
        static NEXT: AtomicU64 = AtomicU64::new(1);
        if self.ids.end - self.ids.start < count {
            let first = NEXT.fetch_add(BLOCK.max(count), Ordering::Relaxed);
            self.ids = first..first + BLOCK.max(count);
        }
        self.ids.start += count;
        self.ids.start - count
    }
}

#[cold]
fn warn_of_depth() {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if !HAS_WARNED.load(Ordering::Relaxed) {
        HAS_WARNED.store(true, Ordering::Relaxed);
        registry::warn("depth", || {
            format!(
                "regions or tasks were nested more than {DEEPEST} deep; the deeper ones are counted as dropped (unless the program recurses so deep, an end is missing)"
            )
        });
    }
}
