//! What the application's threads, the keeper and the collector ask of each other.
//!
//! Asking takes no lock and no memory, since a signal handler may flush or exit.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use laggard_memory::Sampler;
use laggard_perf::Refusal;
use laggard_probe::{Lock, monotonic_ns};
use laggard_sensors::Switches;

use crate::host::bell::Bell;
use crate::host::session::Beginning;
use crate::pipeline::worker::Work;

/// What is left of any patience, in case the collector only seems stuck since the process was stopped.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);

static CONTROL: AtomicPtr<Control> = AtomicPtr::new(std::ptr::null_mut());

/// What the keeper needs to know about a closed run.
pub(crate) struct Closed {
    pub directory: PathBuf,
    pub has_sites: bool,
}

#[derive(Default)]
pub(crate) struct Control {
    pid: u32,
    patience: Duration,
    pub inbox: crate::services::machine::Inbox,
    pub tools: crate::services::tools::Tools,
    pub samplers: Lock<Vec<Sampler>>,
    pub checkpoints: Lock<crate::services::checkpoints::Marks>,
    pub triggers: Lock<crate::services::flight::Asked>,
    pub asked_pauses: Lock<crate::pipeline::pauses::Asked>,
    /// Lines for the keeper to print.
    pub messages: Lock<Vec<String>>,
    /// Rung after any change below, or a new message.
    pub bell: Bell,
    /// Whether the collector has a thread. See `crew`.
    pub state: AtomicU8,
    pub has_keeper: AtomicBool,
    /// How often the threads have been told to end for a pause.
    pub pauses: AtomicU64,
    /// The collector's work, while no thread has it.
    pub work: Lock<Option<Work>>,
    /// Whether the run shows that this process exists.
    pub has_claimed: AtomicBool,
    pub has_opened_perf: AtomicBool,
    /// The process's first perf event, until the collector takes it.
    pub first_event: Lock<Option<Result<Switches, Refusal>>>,
    /// Whether this process speaks for the job.
    pub is_first: bool,
    /// When the collector last began a pass.
    seen_ns: AtomicU64,
    flushes_asked: AtomicU64,
    flushes_done: AtomicU64,
    /// The last flush that its caller stopped waiting for.
    flush_abandoned: AtomicU64,
    pub is_exiting: AtomicBool,
    /// Whether the process has had a `SIGTERM`, and must die of it.
    pub is_terminated: AtomicBool,
    pub must_close: AtomicBool,
    /// Set as the collector ends, with `None` inside if there is no run.
    pub closed: OnceLock<Option<Closed>>,
    /// Whether the keeper has done all that it will.
    pub is_done: AtomicBool,
}

impl Control {
    /// Makes this process's, for good.
    pub fn install(patience: Duration, beginning: Beginning) -> &'static Self {
        let (is_first, work) = (beginning.is_first, Lock::new(Some(Work::New(beginning))));
        let control = Self { pid: std::process::id(), patience, is_first, work, ..Self::default() };
        let control = Box::leak(Box::new(control));
        control.note_pass();
        CONTROL.store(control, SeqCst);
        control
    }

    /// In a forked child, whose PID may be its parent's in another namespace.
    pub fn forget() {
        CONTROL.store(std::ptr::null_mut(), SeqCst);
    }

    /// This process's, if it has one. A child made by `vfork` or `clone` ran no fork handler.
    pub fn get() -> Option<&'static Self> {
        // SAFETY: the pointer is null or from `install`, which never frees it.
        unsafe { CONTROL.load(SeqCst).as_ref() }.filter(|control| control.pid == std::process::id())
    }

    pub fn set(&self, flag: &AtomicBool) {
        flag.store(true, SeqCst);
        self.bell.ring();
        self.wake_collector();
    }

    pub fn wake_collector(&self) {
        laggard_probe::wake_collector();
    }

    pub fn note_pass(&self) {
        self.seen_ns.store(monotonic_ns(), SeqCst);
    }

    /// How long to wait for the collector, less the time for which it has been stuck already.
    pub fn patience(&self) -> Duration {
        let stuck = Duration::from_nanos(monotonic_ns().saturating_sub(self.seen_ns.load(SeqCst)));
        (self.patience + LEAST_PATIENCE)
            .saturating_sub(stuck)
            .max(LEAST_PATIENCE)
            .min(self.patience)
    }

    /// Only the first flush in a stall waits: a program may flush in every iteration.
    pub fn flush(&self) {
        if !crate::host::crew::has_collector(self) {
            return;
        }
        let ticket = self.flushes_asked.fetch_add(1, SeqCst) + 1;
        self.wake_collector();
        let is_done = || self.flushes_done.load(SeqCst) >= ticket || self.closed.get().is_some();
        let is_stalled = self.flush_abandoned.load(SeqCst) > self.flushes_done.load(SeqCst);
        if !is_stalled && !self.bell.wait(self.patience(), is_done) {
            self.flush_abandoned.fetch_max(ticket, SeqCst);
        }
    }

    /// The last flush that was asked for, unless it is done.
    pub fn asked_flush(&self) -> Option<u64> {
        Some(self.flushes_asked.load(SeqCst)).filter(|&it| it > self.flushes_done.load(SeqCst))
    }

    pub fn answer_flush(&self, ticket: u64) {
        self.flushes_done.store(ticket, SeqCst);
        self.bell.ring();
    }
}
