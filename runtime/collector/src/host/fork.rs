//! Forks. The child has no collector; it gets its own, and its own files, if it records anything.
//!
//! Locks are `std`'s, and are held across a fork. They are bare futexes, with no global table to go
//! stale in a child.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use laggard_probe::registry::ForkGuard;
use laggard_probe::{Aside, Locked, Undisturbed, contain};

use crate::host::control::Control;
use crate::host::session::{Beginning, IDLE, begin};
use crate::host::{sigterm, threads};

/// What a forking thread holds across the fork, in the order of release.
struct Held {
    registry: ForkGuard,
    aside: Aside,
    idle: Locked<'static, Option<Beginning>>,
    files: Locked<'static, ()>,
    policies: Locked<'static, ()>,
}

struct Forking(Cell<Option<Held>>);

// SAFETY: only the thread that has locked `IDLE` uses it, and takes back what it put there.
unsafe impl Sync for Forking {}

static IS_PYTHON: AtomicBool = AtomicBool::new(false);
static FORKING: Forking = Forking(Cell::new(None));

pub(crate) fn watch() {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if IS_WATCHING.swap(true, Relaxed) {
        return;
    }
    IS_PYTHON.store(crate::host::loader::symbol(c"PyOS_AfterFork_Parent").is_some(), Relaxed);
    // SAFETY: the handlers are sound to call at any time, and the library is never unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(after_in_parent), Some(after_in_child)) };
}

extern "C" fn before() {
    // From 3.12 on, Python counts its threads after a fork, and warns if there are several.
    if IS_PYTHON.load(Relaxed) && !Undisturbed::is_held() {
        contain(crate::host::crew::pause);
    }
    hold();
}

fn hold() {
    let (policies, files, idle) = (laggard_policy::hold(), laggard_files::hold(), IDLE.lock());
    FORKING.0.set(Some(Held {
        aside: Aside::default(),
        registry: ForkGuard::acquire(),
        idle,
        files,
        policies,
    }));
}

extern "C" fn after_in_parent() {
    drop(FORKING.0.take());
}

extern "C" fn after_in_child() {
    threads::forget();
    begin_again();
}

fn begin_again() {
    let Some(Held { registry, aside, mut idle, files, policies }) = FORKING.0.take() else {
        return;
    };
    contain(|| {
        registry.release_in_child();
        drop(aside);
        Control::forget();
        laggard_probe::adopt_process();
        sigterm::uninstall();
        *idle = laggard_probe::is_enabled().then(|| begin(false));
        laggard_probe::reset_in_child();
        laggard_policy::forget_trials();
        laggard_files::reset_in_child();
    });
    drop((idle, files, policies));
}

/// Does what a forked child does, in a process that has closed its run and has one thread.
pub(crate) fn start_afresh() {
    laggard_probe::enable_again();
    hold();
    begin_again();
}
