//! Starting the collector and its keeper, and doing without them.
//!
//! Some things are only for a process with one thread: entering a user namespace, and forking without
//! a warning from Python. Before those, Laggard's threads write everything and end. The next record
//! starts new ones, which carry on in the same files.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use laggard_config::settings::Evidence;
use laggard_probe::{Undisturbed, registry, start_collector_later, with_thread_to_open};

use crate::host::control::Control;
use crate::host::session::{Config, config};
use crate::host::{keeper, threads};
use crate::pipeline::{watcher, worker};

/// How long a process's first record waits for the run to show that the process exists.
const LONGEST_CLAIM: Duration = Duration::from_millis(100);
/// How long an application's call waits for Laggard's threads to end.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

// The collector's thread is in one of these states.
const ABSENT: u8 = 0;
const RUNNING: u8 = 1;
const ASKED_TO_PAUSE: u8 = 2;

const COLLECTOR_STACK_BYTES: usize = 512 << 10;
/// The keeper may be the thread that runs the application's exit handlers.
const KEEPER_STACK_BYTES: usize = 2 << 20;
const OPENER_STACK_BYTES: usize = 128 << 10;

/// Starts the threads, unless they run. That calls `malloc`, so in a signal handler it is put off.
pub(crate) fn start() {
    let Some((config, control)) = config().zip(Control::get()) else { return };
    if has_collector(control) {
        return;
    }
    let _undisturbed = Undisturbed::default();
    if laggard_probe::is_surely_in_handler() {
        return start_collector_later(start);
    }
    if control.state.compare_exchange(ABSENT, RUNNING, SeqCst, SeqCst).is_err() {
        return;
    }
    match spawn_all(config, control) {
        // Were the process to vanish before that, the run would pass for complete.
        Ok(()) => _ = control.bell.wait(LONGEST_CLAIM, || control.has_claimed.load(SeqCst)),
        Err(error) => registry::warn("threads of our own", || {
            format!(
                "a process could not start Laggard's threads: {error}. What fits in its rings is written as it exits"
            )
        }),
    }
}

/// The application's thread starts them all: one that did so itself would get an arena from `malloc`.
fn spawn_all(config: &'static Config, control: &'static Control) -> std::io::Result<()> {
    let pauses = control.pauses.load(SeqCst);
    let collect = move || worker::run(config, control);
    threads::spawn("laggard", COLLECTOR_STACK_BYTES, collect)
        .inspect_err(|_| control.state.store(ABSENT, SeqCst))?;
    threads::spawn("laggard-keeper", KEEPER_STACK_BYTES, move || {
        keeper::run(config, control, pauses)
    })?;
    control.has_keeper.store(true, SeqCst);
    if config.settings.evidence == Evidence::Auto && !control.has_opened_perf.load(SeqCst) {
        threads::spawn("laggard", OPENER_STACK_BYTES, move || {
            watcher::open_first_event(control, pauses)
        })?;
    }
    Ok(())
}

pub(crate) fn has_collector(control: &Control) -> bool {
    control.state.load(SeqCst) != ABSENT
}

/// Takes the collector's place, if it has no thread.
pub(crate) fn take_collectors_place(control: &Control) -> bool {
    control.state.compare_exchange(ABSENT, RUNNING, SeqCst, SeqCst).is_ok()
}

pub(crate) fn is_asked_to_pause(control: &Control) -> bool {
    control.state.load(SeqCst) == ASKED_TO_PAUSE
}

/// Returns false if the application has stopped waiting, so that the collector must go on.
pub(crate) fn agree_to_pause(control: &Control) -> bool {
    let has_agreed = control.state.compare_exchange(ASKED_TO_PAUSE, ABSENT, SeqCst, SeqCst).is_ok();
    if has_agreed {
        control.has_keeper.store(false, SeqCst);
        control.pauses.fetch_add(1, SeqCst);
        control.bell.ring();
    }
    has_agreed
}

/// If the calling thread is the application's only one, makes it the process's only one until its
/// next record.
pub fn pause() {
    let Some((config, control)) = config().zip(Control::get()) else { return };
    let _undisturbed = Undisturbed::default();
    // A stage and each subscriber have a thread of their own, which cannot end early.
    let has_others = config.settings.staging.is_some() || control.tools.is_used();
    if has_others
        || !laggard_probe::is_enabled()
        || !has_collector(control)
        || threads::of_application() != Some(1)
    {
        return;
    }
    control.state.store(ASKED_TO_PAUSE, SeqCst);
    control.wake_collector();
    control
        .bell
        .wait(LONGEST_PAUSE, || !is_asked_to_pause(control) || control.closed.get().is_some());
    if control.state.compare_exchange(ASKED_TO_PAUSE, RUNNING, SeqCst, SeqCst).is_err() {
        threads::await_end_of_ours(LONGEST_PAUSE);
        start_collector_later(start);
        with_thread_to_open(|thread| thread.look_for_collector());
    }
}
