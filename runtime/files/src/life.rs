//! Whether I/O is recorded, and when a call may start the collector.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use laggard_probe::{KeepErrno, Undisturbed, may_be_in_handler};
use laggard_record::IoAction;

use crate::{descriptors, files};

/// The process that the tables describe, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);
static IS_FORKED: AtomicBool = AtomicBool::new(false);
/// Whether it has ever started a child that may run in its memory.
static MAY_SHARE: AtomicBool = AtomicBool::new(false);
static HAS_COLLECTOR: AtomicBool = AtomicBool::new(false);
/// The calls that would have started the collector, had that been safe.
static PUT_OFF: AtomicU32 = AtomicU32::new(0);

/// Turns the recording of I/O on, if anything is recorded.
pub fn start() {
    if laggard_probe::is_enabled() && !is_on() {
        let _undisturbed = Undisturbed::default();
        files::start();
        descriptors::start();
        OWNER.store(std::process::id(), Relaxed);
    }
}

/// Whether [`start`] has done so.
#[inline(always)]
pub fn is_on() -> bool {
    OWNER.load(Relaxed) != 0
}

/// Whether a call that this thread makes now is the application's, and is recorded.
#[inline(always)]
pub(crate) fn is_recording() -> bool {
    is_on() && laggard_probe::is_enabled() && !Undisturbed::is_held()
}

/// A child of `vfork` shares the tables, but has descriptors of its own. This is a system call.
pub(crate) fn is_owner() -> bool {
    OWNER.load(Relaxed) == std::process::id()
}

/// Call before `vfork` or `clone`.
pub fn note_sharing() {
    if is_recording() {
        MAY_SHARE.store(true, Relaxed);
    }
}

/// Whether the table of descriptors is the caller's to change. In most processes this takes no
/// system call.
#[inline(always)]
pub(crate) fn has_own_table() -> bool {
    !MAY_SHARE.load(Relaxed) || is_owner()
}

/// Call once the process has a collector.
pub fn note_collector() {
    HAS_COLLECTOR.store(true, Relaxed);
}

/// In a forked child, which keeps the descriptors and has done nothing to them yet.
pub fn reset_in_child() {
    HAS_COLLECTOR.store(false, Relaxed);
    if is_on() {
        OWNER.store(std::process::id(), Relaxed);
        IS_FORKED.store(true, Relaxed);
        PUT_OFF.store(0, Relaxed);
        files::reset();
        MAY_SHARE.store(false, Relaxed);
    }
}

/// Whether a call may make a record, the first of which starts the collector.
#[inline(always)]
pub(crate) fn may_record(action: IoAction) -> bool {
    HAS_COLLECTOR.load(Relaxed) || may_start(action)
}

/// A shell's child only opens and closes files on its way to `exec`, and should leave nothing.
#[cold]
fn may_start(action: IoAction) -> bool {
    let matters = action.moves_data() || (action == IoAction::Open && !IS_FORKED.load(Relaxed));
    // The test takes many system calls, so a program that always fails it is asked ever more rarely.
    let is_due = || {
        let tries = PUT_OFF.fetch_add(1, Relaxed);
        tries < 8 || tries.is_multiple_of(256)
    };
    matters && is_owner() && is_due() && !may_be_in_handler()
}

/// Whether this process may close the run now, as it ends or replaces itself. If only its sums
/// hold what it did, this starts the collector to write them.
pub fn may_finish() -> bool {
    let _errno = KeepErrno::default();
    if !is_owner() || Undisturbed::is_held() {
        return false;
    }
    if !HAS_COLLECTOR.load(Relaxed) && PUT_OFF.load(Relaxed) > 0 && !may_be_in_handler() {
        laggard_probe::with_thread(|_| {});
    }
    true
}
